//! Finds the files that the given paths stand for, and reads them as text.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;
use wherefore_model::{Error, Result};

use crate::yaml;

pub const MAX_FILE_BYTES: u64 = 64 << 20;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub enum InputFile {
    Stdin,
    /// `real` has its links resolved. A pipe, as in `-f <(helm template)`, has no such path.
    Named {
        spelt: PathBuf,
        real: Option<PathBuf>,
    },
    InTree(TreeFile),
}

/// Files among which a document may name others, and beyond which it may name none.
pub trait FileTree: Send + Sync {
    /// Where `path` leads from `folder`, both from the top of the tree. `None` if there is no such file.
    fn resolve(&self, folder: &Path, path: &str) -> Result<Option<PathBuf>>;

    fn read(&self, path: &Path) -> Result<Arc<[u8]>>;
}

pub struct TreeFile {
    pub tree: Arc<dyn FileTree>,
    pub name: String,
    /// From where its documents name other files.
    pub folder: PathBuf,
    /// `None` for a renderer's output, and for a file that is not there.
    pub real: Option<PathBuf>,
    pub content: Result<Arc<[u8]>>,
}

impl TreeFile {
    fn neighbour(&self, path: &str) -> Self {
        let (tree, real) = (self.tree.clone(), self.tree.resolve(&self.folder, path));
        let content = real.clone().and_then(|real| {
            tree.read(&real.ok_or_else(|| unreadable(path, &io::ErrorKind::NotFound.into()))?)
        });
        let real = real.ok().flatten();
        let name = real.as_ref().map_or(path.into(), |real| real.display().to_string());
        Self { tree, name, folder: self.folder.clone(), real, content }
    }
}

/// Whether a folder's file of this name is read.
pub fn is_manifest_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Lists each file once, in the order given, with the contents of a folder sorted by name.
pub fn find(paths: &[PathBuf]) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            files.push(InputFile::Stdin);
        } else if let Some(url) = path.to_str().filter(|text| text.contains("://") && !path.exists()) {
            let scheme = url.split("://").next().unwrap_or_default();
            // The rest may hold a token.
            return Err(Error::input(format!("{scheme}://…: wherefore reads files, and fetches no URL"))
                .hint("pipe it in: curl -fsSL URL | wherefore apply -f -"));
        } else if path.is_dir() {
            files.extend(manifests_in(path)?.into_iter().map(InputFile::named));
        } else {
            files.push(InputFile::named(path.clone()));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.real_path().map_or_else(|| file.name().into(), Path::to_owned)));
    Ok(files)
}

/// Skips nothing that it fails to read: a prune would take the missing objects for withdrawn.
fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden = |path: &Path| {
        path != folder && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut paths = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry.path())) {
        let entry = match entry {
            Ok(entry) => entry,
            // Links are followed before the filter runs, and Emacs locks a file with a hidden dangling link.
            Err(error) if error.path().is_some_and(is_hidden) => continue,
            Err(error) => {
                let name = error.path().unwrap_or(folder).display().to_string();
                let cause =
                    error.into_io_error().unwrap_or_else(|| io::Error::other("its links form a loop"));
                return Err(unreadable(&name, &cause));
            }
        };
        if entry.file_type().is_dir() {
            refuse_unrendered(entry.path())?;
        }
        if entry.file_type().is_dir() || !is_manifest_name(entry.path()) {
            continue;
        }
        if !entry.file_type().is_file() {
            let name = entry.path().display().to_string();
            return Err(unreadable(&name, &io::Error::other("it is not a regular file")));
        }
        paths.push(entry.into_path());
    }
    if paths.is_empty() {
        return Err(Error::input(format!("{}: the folder holds no manifests", folder.display()))
            .hint("only .yaml, .yml and .json files are read, and hidden entries are skipped"));
    }
    Ok(paths)
}

/// Its templates would fail as YAML, with an error that leads astray.
fn refuse_unrendered(folder: &Path) -> Result<()> {
    if !folder.join("Chart.yaml").is_file() {
        return Ok(());
    }
    Err(Error::input(format!(
        "{}: the folder is a Helm chart, which must be rendered first",
        folder.display()
    ))
    .hint(format!("`apply`, `plan` and `render` do that if it is named by itself: -f {}", folder.display())))
}

impl InputFile {
    fn named(spelt: PathBuf) -> Self {
        Self::Named { real: fs::canonicalize(&spelt).ok(), spelt }
    }

    /// The file that this one means by `path`. Standard input and pipes start from the working directory.
    pub fn neighbour(&self, path: &str) -> Self {
        match self {
            Self::Named { spelt, real: Some(_) } => Self::named(spelt.parent().unwrap_or(spelt).join(path)),
            Self::InTree(file) => Self::InTree(file.neighbour(path)),
            _ => Self::named(path.into()),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "<stdin>".into(),
            Self::Named { spelt, .. } => spelt.display().to_string(),
            Self::InTree(file) => file.name.clone(),
        }
    }

    pub fn real_path(&self) -> Option<&Path> {
        match self {
            Self::Stdin => None,
            Self::Named { real, .. } | Self::InTree(TreeFile { real, .. }) => real.as_deref(),
        }
    }

    pub fn read(&self) -> Result<String> {
        let name = self.name();
        match self {
            Self::Stdin => read_text(&name, io::stdin().lock()),
            Self::InTree(file) => read_text(&name, &*file.content.clone()?),
            Self::Named { spelt, .. } => {
                read_text(&name, File::open(spelt).map_err(|error| unreadable(&name, &error))?)
            }
        }
    }
}

pub fn read_text(name: &str, reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(name, &error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::input(format!("{name}: the file is larger than {} MiB", MAX_FILE_BYTES >> 20))
            .hint("split it into several files"));
    }
    // As in kubectl, a byte order mark overrides UTF-8.
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = 1 + yaml::count_lines(valid);
        return Err(Error::input(format!("{name}:{line}: the file is not {} text", encoding.name()))
            .hint("save it as UTF-8; Windows tools often write Windows-1252"));
    }
    Ok(text.into_owned())
}

fn unreadable(name: &str, cause: &io::Error) -> Error {
    Error::input(format!("{name}: cannot be read: {cause}"))
        .hint("check the path, its permissions and, if it is a link, where it leads")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    fn folder_with(files: &[&str]) -> TempDir {
        let folder = tempfile::Builder::new().prefix(".hidden-root").tempdir().unwrap();
        for file in files {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        folder
    }

    /// The names found, or the error's message, without the folder's own path.
    fn found(folder: &TempDir, paths: &[&str]) -> String {
        let paths: Vec<_> = paths.iter().map(|path| folder.path().join(path)).collect();
        let text = match find(&paths) {
            Ok(files) => files.iter().map(InputFile::name).collect::<Vec<_>>().join(" "),
            Err(error) => error.message,
        };
        text.replace(&format!("{}/", folder.path().display()), "")
    }

    #[test]
    fn folders_are_walked_in_order_without_hidden_or_other_files() {
        let folder = folder_with(&["z.json", "b.yaml/c.yml", "a.yaml", "notes.md", ".x.yaml", ".git/y.yaml"]);
        symlink("nowhere", folder.path().join(".#a.yaml")).unwrap();
        assert_eq!(found(&folder, &[""]), "a.yaml b.yaml/c.yml z.json");
    }

    #[test]
    fn a_file_given_by_name_may_be_called_anything() {
        assert_eq!(found(&folder_with(&[".manifest"]), &[".manifest"]), ".manifest");
    }

    #[test]
    fn a_file_reached_in_several_ways_is_listed_once() {
        let folder = folder_with(&["a.yaml", "b.yaml"]);
        symlink("a.yaml", folder.path().join("link.yaml")).unwrap();
        assert_eq!(found(&folder, &["./b.yaml", "", "a.yaml"]), "./b.yaml a.yaml");
        assert_eq!(find(&["-".into(), "-".into()]).unwrap().len(), 1);
    }

    #[test]
    fn dangling_and_looping_links_are_errors() {
        for target in ["nowhere", "."] {
            let folder = folder_with(&["a.yaml"]);
            symlink(target, folder.path().join("link")).unwrap();
            assert!(found(&folder, &[""]).starts_with("link: cannot be read"), "{target}");
        }
    }

    #[test]
    fn a_folder_without_manifests_is_an_error() {
        assert_eq!(found(&folder_with(&["docs/notes.md"]), &["docs"]), "docs: the folder holds no manifests");
    }

    #[test]
    fn a_byte_order_mark_says_the_encoding() {
        for bytes in [&b"\xff\xfe\xe9\0\n\0"[..], b"\xfe\xff\0\xe9\0\n", b"\xef\xbb\xbf\xc3\xa9\n"] {
            assert_eq!(read_text("f", bytes).unwrap(), "é\n");
        }
    }

    #[test]
    fn other_encodings_are_refused_at_their_first_bad_line() {
        let message = |bytes: &[u8]| read_text("f", bytes).unwrap_err().message;
        assert_eq!(message(b"\xff\xfea\0\n\0:"), "f:2: the file is not UTF-16LE text");
        assert_eq!(message(b"a: 1\nb: caf\xe9\n"), "f:2: the file is not UTF-8 text");
    }

    #[test]
    fn endless_input_is_refused() {
        assert_eq!(
            read_text("f", io::repeat(b' ')).unwrap_err().message,
            "f: the file is larger than 64 MiB"
        );
    }
}
