//! HTTP and JSON under `/v1/`, on a Unix socket in the state folder; metrics and health there, and on TCP.

mod caller;
mod client;
mod connections;
mod error;
mod holder;
mod log_stream;
mod monitor;
mod openapi;
mod operations;
mod relay;
mod remote;
mod request;
mod routes;
mod server;
mod sources;
mod turn;
mod warning;

pub use client::{Client, StartEngine};
pub use connections::serve;
pub use error::{ErrorResponse, Refusal};
pub use monitor::{Monitor, Readiness};
pub use openapi::document as openapi_document;
pub use relay::{FolderAccess, Relay};
pub use routes::{ConfirmNodegroups, QueryParameters, VerifyFolder};
pub use server::{About, LockedEngine, Server, actor};
pub use sources::SourceCommands;
