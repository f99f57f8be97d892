//! `wherefore ui`, running in the background.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::Daemon;

pub struct WebView {
    /// With its one-time token.
    pub link: String,
    /// Such as `127.0.0.1:8080`.
    pub address: String,
    pub process: Daemon,
}

impl WebView {
    /// Returns when it has printed its link.
    #[track_caller]
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let process = Daemon::spawn(command.stdin(Stdio::null()).stdout(writer));
        drop(command);
        let link = BufReader::new(reader).lines().next().expect("it has ended without a link").unwrap();
        Self { address: link.split('/').nth(2).unwrap().into(), link, process }
    }
}
