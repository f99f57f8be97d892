//! Follows a log file through rotation and restarts. A file is known by how it starts, since its name changes when it
//! is rotated, and its inode when it is copied or compressed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wherefore_model::Digest;

use crate::formats::stream::{read_line, unpacked};
use crate::formats::{LONGEST_LINE, Record, read_record};

/// Enough to have the first entry's id.
const START_BYTES: u64 = 1024;
const BYTES_AT_ONCE: usize = 8 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FilePosition {
    /// Of the file's first bytes.
    start: Option<Digest>,
    /// The end of the last whole line.
    offset: u64,
}

pub struct AuditFile {
    path: PathBuf,
    position: FilePosition,
    /// If the file of `position` is lost, reading goes on with those that have entries after this.
    since: Timestamp,
    reader: Option<Box<dyn BufRead + Send>>,
    inode: Option<u64>,
    /// Its end has not been written yet.
    line: Vec<u8>,
    has_lost_entries: bool,
}

struct Candidate {
    path: PathBuf,
    start: Digest,
    first_entry: Option<Timestamp>,
    modified: Timestamp,
}

/// `None` until it has a whole line.
fn start_of(path: &Path) -> io::Result<Option<Digest>> {
    let mut start = Vec::new();
    unpacked(File::open(path)?)?.take(START_BYTES).read_until(b'\n', &mut start)?;
    Ok((start.ends_with(b"\n") || start.len() as u64 == START_BYTES).then(|| Digest::of(&start)))
}

fn candidate(path: PathBuf) -> Option<Candidate> {
    let (start, modified) =
        (start_of(&path).ok()??, fs::metadata(&path).ok()?.modified().ok()?.try_into().ok()?);
    let (mut line, mut first_entry) = (Vec::new(), None);
    read_line(&mut unpacked(File::open(&path).ok()?).ok()?, &mut line).ok()?;
    read_record(&line, &mut |record| first_entry = first_entry.or(record.time()));
    Some(Candidate { path, start, first_entry, modified })
}

/// As the API server names them, `audit-2026-03-02T03-12-07.349.log`, or as logrotate does, `audit.log.1`.
fn is_rotated(name: &str, own: &Path) -> bool {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let [file, stem] =
        [own.file_name(), own.file_stem()].map(|part| part.unwrap_or_default().to_string_lossy());
    let is_numbered = |rest: &str| {
        rest.starts_with(['.', '-'])
            && rest.len() > 1
            && rest.chars().all(|c| c.is_ascii_digit() || "._-".contains(c))
    };
    let time = name.strip_prefix(&format!("{stem}-")).and_then(|rest| rest.strip_suffix(&file[stem.len()..]));
    name.strip_prefix(&*file).is_some_and(is_numbered)
        || time.is_some_and(|time| jiff::civil::DateTime::strptime("%Y-%m-%dT%H-%M-%S%.f", time).is_ok())
}

impl AuditFile {
    pub fn new(path: PathBuf, position: FilePosition, since: Timestamp) -> Self {
        Self { path, position, since, reader: None, inode: None, line: Vec::new(), has_lost_entries: false }
    }

    pub fn position(&self) -> FilePosition {
        self.position.clone()
    }

    /// Whether a file has gone, unfinished, since the last call.
    pub fn take_loss(&mut self) -> bool {
        std::mem::take(&mut self.has_lost_entries)
    }

    /// Returns whether there is more to read now.
    pub fn read(&mut self, visit: &mut dyn FnMut(Record)) -> io::Result<bool> {
        // Asked first: what was rotated by then is whole once it has been read to its end.
        let current = match start_of(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound && self.reader.is_some() => None,
            current => current?,
        };
        let is_current = current.is_some() && current == self.position.start;
        if self.reader.is_none() || (!is_current && current.is_some() && self.is_truncated()) {
            return self.reopen(visit);
        }
        match self.read_lines(visit) {
            Ok(true) => return Ok(true),
            Ok(false) if is_current || current.is_none() => return Ok(false),
            // A compressed file can be cut off.
            Err(error) if is_current => return Err(error),
            Ok(false) | Err(_) => {}
        }
        self.open_next(self.candidates(), visit)
    }

    /// Whether the open file is the one at the path, which has begun anew.
    fn is_truncated(&self) -> bool {
        self.inode.is_some() && fs::metadata(&self.path).is_ok_and(|now| Some(now.ino()) == self.inode)
    }

    fn read_lines(&mut self, visit: &mut dyn FnMut(Record)) -> io::Result<bool> {
        let (Some(reader), mut bytes) = (&mut self.reader, 0) else { return Ok(false) };
        while bytes < BYTES_AT_ONCE {
            bytes += read_line(reader, &mut self.line)?;
            if !self.line.ends_with(b"\n") && self.line.len() < LONGEST_LINE {
                return Ok(false);
            }
            read_record(&self.line, &mut |record| {
                self.since = self.since.max(record.time().unwrap_or(self.since));
                visit(record)
            });
            self.position.offset += std::mem::take(&mut self.line).len() as u64;
        }
        Ok(true)
    }

    /// Oldest first, and each once: a file and its compressed copy both exist for a while.
    fn candidates(&self) -> Vec<Candidate> {
        let folder =
            self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let siblings = fs::read_dir(folder).into_iter().flatten().flatten();
        let rotated = siblings.filter(|file| is_rotated(&file.file_name().to_string_lossy(), &self.path));
        let mut found = Vec::from_iter(rotated.filter_map(|file| candidate(file.path())));
        found.sort_by_key(|file| (file.first_entry.unwrap_or(file.modified), file.path.as_os_str().len()));
        found.dedup_by_key(|file| file.start);
        if let Some(current) = candidate(self.path.clone()) {
            found.retain(|file| file.start != current.start);
            found.push(current);
        }
        found
    }

    fn reopen(&mut self, visit: &mut dyn FnMut(Record)) -> io::Result<bool> {
        let candidates = self.candidates();
        match candidates.iter().find(|file| Some(file.start) == self.position.start) {
            Some(own) => self.open(own, self.position.offset).map(|()| true),
            None => {
                self.has_lost_entries |= self.position.start.is_some();
                self.open_next(candidates, visit)
            }
        }
    }

    fn open_next(&mut self, candidates: Vec<Candidate>, visit: &mut dyn FnMut(Record)) -> io::Result<bool> {
        let is_later = |file: &Candidate| match self.position.start {
            Some(_) => file.first_entry.unwrap_or(file.modified) >= self.since,
            None => file.modified >= self.since,
        };
        let next = match candidates.iter().position(|file| Some(file.start) == self.position.start) {
            Some(own) => candidates.get(own + 1),
            None => candidates.iter().find(|file| file.path == self.path || is_later(file)),
        };
        let Some(next) = next else { return Ok(false) };
        read_record(&std::mem::take(&mut self.line), visit);
        self.open(next, 0).map(|()| true)
    }

    fn open(&mut self, candidate: &Candidate, offset: u64) -> io::Result<()> {
        let mut file = File::open(&candidate.path)?;
        let inode = file.metadata()?.ino();
        self.reader = Some(if candidate.path.extension().is_some_and(|extension| extension == "gz") {
            let mut reader = unpacked(file)?;
            io::copy(&mut reader.by_ref().take(offset), &mut io::sink())?;
            reader
        } else {
            file.seek(SeekFrom::Start(offset))?;
            Box::new(BufReader::new(file))
        });
        (self.position, self.inode) = (FilePosition { start: Some(candidate.start), offset }, Some(inode));
        self.line.clear();
        Ok(())
    }
}
