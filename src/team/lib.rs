//! One daemon for a team: the routes and the web view over HTTPS. A cluster says who a caller is, and what they may do.

mod admission;
mod certificate;
mod changes;
mod clusters;
mod expiring;
mod forwarding;
mod hooks;
mod limits;
mod oidc;
mod rights;
mod routes;
mod server;
mod tokens;

pub use forwarding::Forwarding;
pub use hooks::{AuditHook, Hooks};
pub use oidc::{ClaimMapping, OidcSettings};
pub use server::{HttpsServer, HttpsSettings};
