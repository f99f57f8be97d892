//! The web view: a page over the routes of `api`, served on loopback or by `team`. The report is the same page in one file.

mod files;
mod presentation;
mod report;
mod server;
mod session;
pub mod sign_in_pages;

pub use presentation::Present;
pub use report::report_page;
pub use server::{WebServer, loopback_address, presenting, with_headers, with_page};
pub use session::{Secret, cookies, is_from_own_page};
