//! A copy of the audit log as a managed cluster gives it: late, without Events, and with no bodies for ConfigMaps,
//! Secrets and custom resources.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

const DELAY: SignedDuration = SignedDuration::from_secs(6);

/// Stops on drop.
pub struct PoorerLog {
    _running: Sender<()>,
}

impl PoorerLog {
    pub fn start(from: PathBuf, to: PathBuf) -> Self {
        let (mut full, mut copy) = (BufReader::new(File::open(from).unwrap()), File::create(to).unwrap());
        let (running, stopped) = mpsc::channel();
        let waits =
            move || stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout);
        thread::spawn(move || {
            let mut line = String::new();
            while full.read_line(&mut line).is_ok() && (line.ends_with('\n') || waits()) {
                if !line.ends_with('\n') {
                    continue;
                }
                let mut entry: Value = std::mem::take(&mut line).parse().unwrap();
                let written: Timestamp = entry["stageTimestamp"].as_str().unwrap().parse().unwrap();
                while Timestamp::now() < written + DELAY && waits() {}
                if ["configmaps", "secrets", "widgets"]
                    .iter()
                    .any(|kind| entry["objectRef"]["resource"] == *kind)
                {
                    entry["level"] = "Metadata".into();
                    entry.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object"));
                }
                if entry["objectRef"]["resource"] != "events" {
                    copy.write_all(format!("{entry}\n").as_bytes()).unwrap();
                }
            }
        });
        Self { _running: running }
    }
}
