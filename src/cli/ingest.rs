//! `ingest`: from the named files to a history.

use std::fs::File;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use walkdir::WalkDir;
use wherefore_audit::ingest::{Ingest, Ingestion};
use wherefore_model::{Error, Result};
use wherefore_store::{OpenFolder, StateLock};

use super::{Invocation, logging, render};

/// Without a terminal, a line tells of each file this large, and of each step of this many writes.
const BYTES_WORTH_A_LINE: u64 = 16 << 20;
const WRITES_WORTH_A_LINE: usize = 50_000;

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot read {}: {cause}", path.display())).hint("nothing was ingested")
}

/// Each with its size. A pipe has none, and is not opened before its turn.
fn files_in(paths: &[PathBuf], state: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let (state, mut files) = (state.canonicalize().ok(), Vec::new());
    for path in paths {
        if path == "-" {
            files.push((path.clone(), 0));
            continue;
        }
        let count = files.len();
        let is_wanted = |found: &walkdir::DirEntry| {
            found.depth() == 0
                || !(found.file_name().as_encoded_bytes().starts_with(b".")
                    || (state.is_some() && found.path().canonicalize().ok() == state))
        };
        for found in
            WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            let found = found.map_err(|cause| match cause.io_error() {
                Some(inner) => unreadable(cause.path().unwrap_or(path), inner),
                None => unreadable(path, &cause),
            })?;
            if found.file_type().is_file() || (found.depth() == 0 && !found.file_type().is_dir()) {
                files.push((found.path().into(), found.metadata().map_or(0, |metadata| metadata.len())));
            }
        }
        if files.len() == count {
            return Err(unreadable(path, "the folder has no files"));
        }
    }
    Ok(files)
}

fn progress_bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
}

impl Invocation {
    pub(super) fn ingest(&self, paths: &[PathBuf]) -> Result<()> {
        let ingestion = self.ingest_quietly(paths)?;
        self.out.print(&ingestion, |page| render::ingest::ingestion(page, &ingestion));
        Ok(())
    }

    pub(super) fn ingest_quietly(&self, paths: &[PathBuf]) -> Result<Ingestion> {
        let files = files_in(paths, &self.folder)?;
        let lock = self
            .lock_alone(StateLock::try_take)
            .map_err(|error| error.hint("or pass --state with an empty folder"))?;
        let OpenFolder { storage, state, lock: _lock, .. } = OpenFolder::for_writing(&self.folder, lock)?;
        let mut ingest = Ingest::begin(&self.folder, storage, state)?;
        let say = |line: String| {
            logging::write(format!("{}\n", wherefore_model::text::printable(&line)).as_bytes())
        };
        let bar = progress_bar(
            files.iter().map(|(_, size)| size).sum(),
            "reading [{bar:30}] {bytes}/{total_bytes}, {elapsed}",
        );
        for (path, size) in &files {
            if bar.is_hidden() && *size >= BYTES_WORTH_A_LINE {
                say(format!("reading {}", path.display()));
            }
            if path == "-" {
                ingest.read("standard input", bar.wrap_read(std::io::stdin()))?;
            } else {
                let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
                ingest.read(&path.display().to_string(), bar.wrap_read(file))?;
            }
        }
        drop(bar);
        let (bar, mut said) = (progress_bar(0, "recording [{bar:30}] {pos}/{len} writes, {elapsed}"), 0);
        let ingestion = ingest.finish(&mut |done, all| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
            if bar.is_hidden() && done - said >= WRITES_WORTH_A_LINE {
                said = done;
                say(format!("recorded {done} of {all} writes"));
            }
        })?;
        drop(bar);
        ingestion.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        Ok(ingestion)
    }
}
