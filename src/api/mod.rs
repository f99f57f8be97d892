//! HTTP and JSON under `/v1/`, on a Unix socket in the state folder; metrics and health there, and on TCP.

mod client;
mod connections;
mod monitor;
mod routes;
#[cfg(test)]
mod schemas;
mod server;

pub use client::Client;
pub use monitor::Monitor;
pub use routes::{Question, Sets};
pub use server::{Server, actor};
