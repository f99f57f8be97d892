//! HTTP and JSON under `/v1/`, on a Unix socket in the state folder.

mod client;
mod routes;
#[cfg(test)]
mod schemas;
mod server;

pub use client::Client;
pub use routes::{Question, Sets};
pub use server::{Server, actor};
