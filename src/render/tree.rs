//! The files of a commit or a folder, and the paths that stay among them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use wherefore_model::{Error, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub type Content = Arc<[u8]>;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File,
    Folder,
    Link(PathBuf),
    Submodule,
}

/// Paths start at its top, and lead through no link.
pub trait Tree: Send + Sync {
    fn entry(&self, path: &Path) -> Result<Option<Entry>>;

    fn children(&self, folder: &Path) -> Result<BTreeSet<OsString>>;

    fn read(&self, file: &Path) -> Result<Content>;

    /// What people call it.
    fn name(&self, path: &Path) -> String {
        if path.as_os_str().is_empty() { ".".into() } else { path.display().to_string() }
    }

    fn allows_link_to(&self, _target: &Path) -> bool {
        true
    }
}

/// Where a path leads.
pub struct Resolved {
    pub path: PathBuf,
    pub entry: Option<Entry>,
    /// Those that were followed on the way, each with its text.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Follows `path` from `folder` as the kernel would, and refuses it where it leaves the tree.
pub fn resolve(tree: &dyn Tree, folder: &Path, path: &Path) -> Result<Resolved> {
    let mut resolved = Resolved { path: folder.into(), entry: Some(Entry::Folder), links: Vec::new() };
    let is_inside = follow(tree, path, &mut resolved)?;
    if is_inside && (resolved.links.is_empty() || tree.allows_link_to(&resolved.path)) {
        return Ok(resolved);
    }
    let what = match resolved.links.last() {
        Some((link, _)) => format!("the link {}", tree.name(link)),
        None => format!("the path {}", path.display()),
    };
    Err(Error::input(format!("{what} leads outside the repository, and is not followed"))
        .hint("put the file in the repository, and name it by a relative path"))
}

fn follow(tree: &dyn Tree, path: &Path, at: &mut Resolved) -> Result<bool> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if at.path.pop() => at.entry = at.entry.take().map(|_| Entry::Folder),
            Component::Normal(name) => {
                at.path.push(name);
                at.entry = if at.entry == Some(Entry::Folder) { tree.entry(&at.path)? } else { None };
            }
            _ => return Ok(false),
        }
        match at.entry.clone() {
            Some(Entry::Link(_)) if at.links.len() == MOST_LINKS => {
                return Err(Error::input(format!("{}: its links form a loop", tree.name(&at.path))));
            }
            Some(Entry::Link(target)) => {
                at.links.push((at.path.clone(), target.clone()));
                at.path.pop();
                at.entry = Some(Entry::Folder);
                if !follow(tree, &target, at)? {
                    return Ok(false);
                }
            }
            Some(Entry::Submodule) => {
                return Err(Error::input(format!(
                    "{} is a submodule, and those are not supported",
                    tree.name(&at.path)
                ))
                .hint("copy its files into the repository, or make it a source of its own"));
            }
            _ => {}
        }
    }
    Ok(true)
}

/// A file or a link with its content, or `None` for one that is deleted.
pub type Replacement = Option<(Entry, Content)>;

/// A tree in which some files are added, replaced or deleted.
pub struct Edited {
    pub base: Arc<dyn Tree>,
    pub files: BTreeMap<PathBuf, Replacement>,
}

impl Edited {
    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a Path, bool)> {
        let from_there = self.files.range(folder.to_owned()..);
        let below =
            from_there.map_while(move |(path, file)| Some((path.strip_prefix(folder).ok()?, file.is_some())));
        below.filter(|(rest, _)| !rest.as_os_str().is_empty())
    }
}

impl Tree for Edited {
    fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        match self.files.get(path) {
            Some(Some((entry, _))) => Ok(Some(entry.clone())),
            _ if self.below(path).any(|(_, exists)| exists) => Ok(Some(Entry::Folder)),
            Some(None) => Ok(None),
            None => self.base.entry(path),
        }
    }

    fn children(&self, folder: &Path) -> Result<BTreeSet<OsString>> {
        let was_folder = self.base.entry(folder)? == Some(Entry::Folder);
        let mut names = if was_folder { self.base.children(folder)? } else { BTreeSet::new() };
        for name in self.below(folder).filter_map(|(rest, _)| rest.iter().next()) {
            match self.entry(&folder.join(name))? {
                Some(_) => names.insert(name.into()),
                None => names.remove(name),
            };
        }
        Ok(names)
    }

    fn read(&self, file: &Path) -> Result<Content> {
        match self.files.get(file) {
            Some(Some((_, content))) => Ok(content.clone()),
            _ => self.base.read(file),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    struct Empty;

    impl Tree for Empty {
        fn entry(&self, _: &Path) -> Result<Option<Entry>> {
            Ok(None)
        }

        fn children(&self, _: &Path) -> Result<BTreeSet<OsString>> {
            Ok(BTreeSet::new())
        }

        fn read(&self, file: &Path) -> Result<Content> {
            Err(Error::input(format!("no {}", file.display())))
        }
    }

    /// A text that starts with `-> ` makes a link.
    pub fn tree(files: &[(&str, &str)]) -> Arc<dyn Tree> {
        let file = |(path, text): &(&str, &str)| {
            let entry = text.strip_prefix("-> ").map_or(Entry::File, |target| Entry::Link(target.into()));
            (PathBuf::from(path), Some((entry, text.as_bytes().into())))
        };
        Arc::new(Edited { base: Arc::new(Empty), files: files.iter().map(file).collect() })
    }

    #[test]
    fn no_chain_of_links_and_parents_leaves_the_tree() {
        let tree = tree(&[
            ("app/a.yaml", ""),
            ("app/top", "-> .."),
            ("app/sly", "-> top/.."),
            ("app/absolute", "-> /etc"),
            ("app/loop", "-> loop"),
            ("alias", "-> app/top/app"),
        ]);
        let found = |path: &str| match resolve(&*tree, Path::new("app"), Path::new(path)) {
            Ok(found) => format!("{} {:?}", found.path.display(), found.entry),
            Err(error) => error.message,
        };
        assert_eq!(found("../alias/./a.yaml"), "app/a.yaml Some(File)");
        assert_eq!(found("none/../a.yaml"), "app/a.yaml None");
        for path in ["../../x", "/etc/passwd", "top/../x", "sly", "absolute/passwd", "none/../../.."] {
            assert!(found(path).ends_with("leads outside the repository, and is not followed"), "{path}");
        }
        assert_eq!(found("loop"), "app/loop: its links form a loop");
    }
}
