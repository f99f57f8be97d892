//! A file with a token and a sealed text on each line. Only where each line stands is kept in memory.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wherefore_model::token::TOKEN_PREFIX;

use crate::files::{self, OpenFile};

/// Stands in the place of a token, on the line that has the key's fingerprint.
pub const FINGERPRINT: &str = "fingerprint";

pub struct Line {
    pub name: String,
    pub text: String,
    /// Of the text.
    offset: u64,
}

impl Line {
    pub fn has_value(&self) -> bool {
        self.name.starts_with(TOKEN_PREFIX)
    }

    pub fn is_fingerprint(&self) -> bool {
        self.name == FINGERPRINT
    }
}

/// With a break on both sides, what a torn write leaves can spoil neither the line before nor the next.
pub fn line(name: &str, text: &str) -> String {
    format!("\n{name} {text}\n")
}

/// Those from `offset` on that have a name and a text. Other damage shows when a value is opened.
pub fn lines(mut file: &File, mut offset: u64) -> impl Iterator<Item = io::Result<Line>> {
    let failure = file.seek(SeekFrom::Start(offset)).err().map(Err);
    let mut parse = move |bytes: Vec<u8>| {
        let start = offset;
        offset += bytes.len() as u64 + 1;
        let (name, text) = str::from_utf8(&bytes).ok()?.split_once(' ')?;
        Some(Line { name: name.into(), text: text.trim_end().into(), offset: start + name.len() as u64 + 1 })
    };
    let read = BufReader::new(file).split(b'\n').filter_map(move |bytes| bytes.map(&mut parse).transpose());
    failure.into_iter().chain(read)
}

pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A copy goes on reading the same file, also after another has taken its place.
#[derive(Clone, Default)]
pub struct SealedFile {
    path: PathBuf,
    file: Option<Arc<File>>,
    /// Its inode and length, when it was last read.
    version: Option<(u64, u64)>,
    /// The offset and length of each token's text.
    places: Arc<HashMap<String, (u64, usize)>>,
    fingerprint: Option<String>,
}

impl SealedFile {
    /// It need not exist.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = if_present(File::open(path))?.map(Arc::new);
        let mut opened = Self { path: path.into(), file, ..Self::default() };
        opened.read_on().map(|()| opened)
    }

    fn read_on(&mut self) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let metadata = file.metadata()?;
        for line in lines(file, self.version.map_or(0, |(_, length)| length)) {
            let line = line?;
            if line.has_value() {
                Arc::make_mut(&mut self.places).insert(line.name, (line.offset, line.text.len()));
            } else if line.is_fingerprint() {
                self.fingerprint = Some(line.text);
            }
        }
        self.version = Some((metadata.ino(), metadata.len()));
        Ok(())
    }

    /// Whether nobody else has written, replaced or removed it since it was read.
    pub fn is_current(&self) -> bool {
        fs::metadata(&self.path).ok().map(|metadata| (metadata.ino(), metadata.len())) == self.version
    }

    pub fn fingerprint(&self) -> Option<&str> {
        self.fingerprint.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn has(&self, token: &str) -> bool {
        self.places.contains_key(token)
    }

    /// The oldest first.
    pub fn tokens(&self) -> Vec<&str> {
        let mut tokens = Vec::from_iter(self.places.keys().map(String::as_str));
        tokens.sort_by_cached_key(|token| self.places[*token]);
        tokens
    }

    pub fn read(&self, token: &str) -> io::Result<String> {
        let (file, &(offset, length)) =
            self.file.as_ref().zip(self.places.get(token)).ok_or(ErrorKind::NotFound)?;
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }

    /// The whole file is on disk when this returns.
    pub fn append(&mut self, lines: impl Iterator<Item = String>) -> io::Result<()> {
        if self.file.is_none() {
            files::write_durably(&self.path, b"")?;
            *self = Self::open(&self.path)?;
        }
        let mut file = OpenFile::open(&self.path)?;
        file.append(String::from_iter(lines).as_bytes())?;
        file.sync()?;
        self.read_on()
    }
}
