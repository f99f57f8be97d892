//! The number and hash of the last acknowledged event, kept apart so that a shortened journal is noticed.

use std::path::Path;
use std::{fs, io};

use wherefore_model::Head;

use crate::files::OpenFile;

pub const FILE: &str = "head";

/// Always of one length and within one sector, so that it is replaced in place and atomically.
pub fn line(head: Head) -> String {
    format!("{:020} {}\n", head.seq, head.hash)
}

pub fn read(folder: &Path) -> io::Result<Head> {
    let line = fs::read_to_string(folder.join(FILE))?;
    let parsed = line
        .trim_end()
        .split_once(' ')
        .and_then(|(seq, hash)| Some(Head { seq: seq.parse().ok()?, hash: hash.parse().ok()? }));
    parsed.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not a number and a hash"))
}

pub fn write(head: Head, file: &mut OpenFile) -> io::Result<()> {
    file.write_at(0, line(head).as_bytes())?;
    file.sync()
}
