//! HTTP and JSON under `/v1/`, on a Unix socket in the state folder; metrics and health there, and on TCP.

pub mod caller;
mod client;
mod connections;
mod error;
mod holder;
mod https;
mod log_stream;
mod monitor;
mod openapi;
mod operations;
mod queries;
mod reader;
mod relay;
mod remote;
pub mod request;
mod routes;
mod secret_file;
mod server;
mod sources;
mod team_server;
mod turn;
pub mod warning;

pub use client::{Client, StartEngine};
pub use connections::{serve, serve_with};
pub use error::{ErrorResponse, Handled, Refusal};
pub use https::{HttpsClient, certificates_in, is_loopback, is_loopback_host, tls_trusting};
pub use monitor::{Monitor, Readiness};
pub use openapi::document as openapi_document;
pub use queries::QueryParameters;
pub use reader::{AnyAnswer, Question, ReadFilter, Reader};
pub use relay::{FolderAccess, Relay};
pub use routes::{ConfirmNodegroups, Redactions, VerifyFolder, redaction_route, unknown as unknown_route};
pub use secret_file::read_secret;
pub use server::{About, DaemonRoutes, LockedEngine, Server, actor};
pub use sources::SourceCommands;
pub use team_server::{TOKEN_HINT, TeamServer, Token, https_origin};
