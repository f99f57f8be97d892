//! HTTP and JSON under `/v1/`, on a Unix socket in the state folder; metrics and health there, and on TCP.

mod caller;
mod client;
mod connections;
mod error;
mod holder;
mod monitor;
mod remote;
mod request;
mod routes;
mod server;
mod turn;
mod warning;

pub use client::{Client, StartEngine};
pub use monitor::{Monitor, Readiness};
pub use routes::{ConfirmNodegroups, QueryParameters, Sets};
pub use server::{LockedEngine, Server, actor};
