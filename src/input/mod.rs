//! Reads manifests from files, folders and standard input, and notes where each came from.
//!
//! No error made here quotes a value from the input, since any value may be a secret.

mod files;
mod git;
mod lists;
pub(crate) mod yaml;

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::model::{Manifest, Source};

/// Reads every object under `paths`, in order. A path is a file, a folder or `-`.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut repositories = git::Repositories::default();
    let mut manifests = Vec::new();
    for file in files::find(paths)? {
        let name = file.name();
        let objects = yaml::parse_documents(&file.read()?).and_then(lists::flatten).map_err(|error| {
            Error::input(format!("{name}:{}: {}", error.line, error.message)).hint(error.hint)
        })?;
        let commit = file.real_path().and_then(|path| repositories.commit_of(path));
        manifests.extend(objects.into_iter().map(|(line, object)| Manifest {
            object,
            source: Source { file: name.clone(), line, commit: commit.clone() },
        }));
    }
    Ok(manifests)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_manifest_has_its_file_as_spelt_and_its_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("./app.yaml");
        fs::write(&path, "# header\nkind: A\n---\n\nkind: B\n").unwrap();

        let manifests = read(std::slice::from_ref(&path)).unwrap();

        let sources: Vec<_> = manifests.iter().map(|manifest| manifest.source.to_string()).collect();
        assert_eq!(sources, [format!("{}:2", path.display()), format!("{}:5", path.display())]);
    }

    #[test]
    fn an_error_starts_with_the_file_and_line_and_has_a_hint() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app.yaml");
        fs::write(&path, "kind: A\nkind: B\n").unwrap();

        let error = read(std::slice::from_ref(&path)).err().unwrap();

        assert_eq!(error.message, format!("{}:2: the key \"kind\" appears twice", path.display()));
        assert_eq!(error.hints.len(), 1);
    }
}
