//! Errors that come from a file's rights or its disk, and say nothing about what it holds.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use wherefore_model::{Error, Result};

const DENIED: &str = "run this as the state folder's owner; if some of its files are another user's, give them back with `chown -R`";
const READ_ONLY: &str =
    "only queries work on a read-only disk; restore or copy the folder to one that can be written";
const FULL: &str = "make room on that disk; or run `wherefore compact --before AGE`, and then move the state folder's archive/ to another disk";

pub trait Access<T> {
    /// As `Context::cannot`, with what to do.
    fn cannot_access(self, task: impl Display) -> Result<T>;
}

impl<T> Access<T> for io::Result<T> {
    fn cannot_access(self, task: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let error = Error::failed(format!("cannot {task}: {cause}"));
            match cause.kind() {
                ErrorKind::PermissionDenied => error.hint(DENIED),
                ErrorKind::ReadOnlyFilesystem => error.hint(READ_ONLY),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error.hint(FULL),
                _ => error,
            }
        })
    }
}

pub fn is_denied(error: &Error) -> bool {
    error.hints.iter().any(|hint| hint == DENIED)
}

pub fn is_full(error: &Error) -> bool {
    error.hints.iter().any(|hint| hint == FULL)
}
