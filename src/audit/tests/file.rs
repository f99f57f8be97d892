use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use tempfile::TempDir;

use super::{gzipped, patch};
use crate::{AuditFile, FilePosition, Record};

struct Log {
    folder: TempDir,
    file: AuditFile,
}

impl Log {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let file =
            AuditFile::new(folder.path().join("audit.log"), FilePosition::default(), Timestamp::UNIX_EPOCH);
        Self { folder, file }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, text: &str) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path("audit.log")).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn write(&self, second: u32) {
        self.append(&format!("{}\n", patch(&second.to_string(), second)));
    }

    fn rotate(&self, name: &str) {
        fs::rename(self.path("audit.log"), self.path(name)).unwrap();
    }

    fn restart(&mut self) {
        self.file = AuditFile::new(self.path("audit.log"), self.file.position(), Timestamp::UNIX_EPOCH);
    }

    fn read(&mut self) -> String {
        let mut read = Vec::new();
        let mut visit =
            |record| read.push(if let Record::Write(entry) = record { entry.name } else { "?".into() });
        while self.file.read(&mut visit).unwrap() {}
        read.join(" ")
    }
}

#[test]
fn a_line_is_read_once_it_is_whole() {
    let (mut log, line) = (Log::new(), format!("{}\n", patch("2", 2)));
    log.write(1);
    log.append(&line[..50]);
    assert_eq!(log.read(), "1");
    log.append(&line[50..]);
    assert_eq!([log.read(), log.read()], ["2", ""]);
}

#[test]
fn rotated_files_are_finished_first_also_after_a_restart() {
    for is_restarted in [false, true] {
        let mut log = Log::new();
        log.write(1);
        assert_eq!(log.read(), "1");
        log.write(2);
        log.rotate("first");
        fs::write(
            log.path("audit-2026-03-02T03-00-02.000.log.gz"),
            gzipped(&fs::read(log.path("first")).unwrap()),
        )
        .unwrap();
        fs::remove_file(log.path("first")).unwrap();
        log.write(3);
        log.rotate("audit-2026-03-02T03-00-03.000.log");
        log.write(4);
        if is_restarted {
            log.restart();
        }
        assert_eq!((log.read().as_str(), log.file.take_loss()), ("2 3 4", false));
    }
}

#[test]
fn a_file_that_is_truncated_in_place_goes_on_in_its_copy_or_is_known_to_have_lost_entries() {
    for (is_copied, expected) in [(true, "2 3 4 5"), (false, "3 4 5")] {
        let mut log = Log::new();
        log.write(1);
        assert_eq!(log.read(), "1");
        log.write(2);
        if is_copied {
            fs::copy(log.path("audit.log"), log.path("audit.log.1")).unwrap();
        }
        fs::write(log.path("audit.log"), "").unwrap();
        (3..=5).for_each(|second| log.write(second));
        assert_eq!((log.read().as_str(), log.file.take_loss()), (expected, !is_copied));
    }
}
