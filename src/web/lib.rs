//! The web view: a page over the routes of `api`, served on loopback. The report is the same page in one file.

mod files;
mod presentation;
mod report;
mod server;
mod session;

pub use presentation::Present;
pub use report::report_page;
pub use server::{WebServer, loopback_address};
