//! Reads manifests from files, folders and standard input, and notes where each came from.
//!
//! No error made here quotes a value from the input, since any value may be a secret.

mod files;
mod git;
mod lists;
pub(crate) mod template;
pub(crate) mod yaml;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::{Manifest, Source};
use files::InputFile;
use yaml::SyntaxError;

/// Enough to show the habit, without burying what the command has to say.
const MAX_WARNINGS_PER_FILE: usize = 10;

/// Reads every object under `paths`, in order. A path is a file, a folder or `-`.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let files = files::find(paths)?;
    let mut template_paths = HashSet::new();
    let mut contents = Vec::with_capacity(files.len());
    for file in &files {
        let mut objects = objects_in(file)?;
        for (line, object) in objects.iter_mut().flatten() {
            template_paths.extend(template::inline_file(object, file, line.first)?);
        }
        contents.push((file, objects));
    }

    let mut repositories = git::Repositories::default();
    let mut manifests = Vec::new();
    for (file, objects) in contents {
        if file.real_path().is_some_and(|path| template_paths.contains(path)) {
            continue;
        }
        let name = file.name();
        let objects = objects.ok_or_else(|| {
            Error::input(format!("{name}: this is a CloudFormation template that no Stack names"))
                .hint("give it as a Stack's spec.templateFile, or leave it out of the input")
        })?;
        let commit = file.real_path().and_then(|path| repositories.commit_of(path));
        manifests.extend(objects.into_iter().map(|(lines, object)| Manifest {
            object,
            source: Source { file: name.clone(), line: lines.first, commit: commit.clone() },
            field_lines: lines.fields,
        }));
    }
    Ok(manifests)
}

/// Each object with its line, or `None` if the file is a template. A Stack read later may yet name it.
fn objects_in(file: &InputFile) -> Result<Option<Vec<(yaml::Lines, Value)>>> {
    let text = file.read()?;
    let documents = yaml::parse_documents(&text);
    let lossy: BTreeSet<_> = documents.iter().flatten().flat_map(|(lines, _)| lines.lossy.clone()).collect();
    let objects = documents.and_then(lists::flatten);
    if objects.as_ref().is_ok_and(|objects| !objects.iter().any(|(_, object)| template::is_one(object))) {
        warn_of_lossy_scalars(file, &lossy);
        return Ok(objects.ok());
    }
    match (template::parse(&text), objects) {
        (Ok(document), _) if template::is_one(&document) => Ok(None),
        // Read as a manifest, a broken template would be blamed for its first short tag.
        (Err(error), Err(_)) if text.lines().any(|line| line.starts_with("Resources:")) => {
            Err(located(file, error))
        }
        (_, objects) => objects.map(Some).map_err(|error| located(file, error)),
    }
}

fn warn_of_lossy_scalars(file: &InputFile, lossy: &BTreeSet<(u32, &str)>) {
    let name = file.name();
    let name = crate::text::printable(&name);
    for (line, reading) in lossy.iter().take(MAX_WARNINGS_PER_FILE) {
        tracing::warn!(
            "{name}:{line}: unquoted text is read as {reading} and loses its spelling; put it in quotes if it is meant as text"
        );
    }
    if lossy.len() > MAX_WARNINGS_PER_FILE {
        tracing::warn!("{name}: and {} more like these", lossy.len() - MAX_WARNINGS_PER_FILE);
    }
}

fn located(file: &InputFile, error: SyntaxError) -> Error {
    Error::input(format!("{}:{}: {}", file.name(), error.line, error.message)).hint(error.hint)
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
