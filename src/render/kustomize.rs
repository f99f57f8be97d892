//! Finds the files that a kustomization names. Kustomize gets no others, and fails if it lacks one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use wherefore_manifest::{read_text, yaml};
use wherefore_model::{Error, Result};

use crate::inputs::Inputs;
use crate::tree::{Content, Entry};

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Kustomize reads keys in any case.
const NAME_FILES: [&str; 14] = [
    "resources",
    "bases",
    "components",
    "generators",
    "transformers",
    "validators",
    "crds",
    "configurations",
    "patchesstrategicmerge",
    "path",
    "paths",
    "files",
    "envs",
    "env",
];

/// Returns the kustomization's own file.
pub fn gather(inputs: &Inputs, top: &Path) -> Result<PathBuf> {
    let (mut pending, mut folders, mut own) = (vec![top.to_owned()], BTreeSet::new(), None);
    let mut named_by_plugins = Vec::new();
    while let Some(folder) = pending.pop() {
        if !folders.insert(folder.clone()) {
            continue;
        }
        let found: Vec<_> = NAMES.iter().map(|name| inputs.file_in(&folder, name)).collect::<Result<_>>()?;
        let Some((file, content)) = found.into_iter().flatten().next() else {
            return Err(Error::input(format!("{} has no {}", inputs.tree.name(&folder), NAMES[0])));
        };
        let name = inputs.tree.name(&file);
        own.get_or_insert(file);
        for kustomization in documents(&name, &content)? {
            refuse_charts(&kustomization).map_err(|error| error.at(&name))?;
            for path in paths_in(&kustomization, false) {
                // A patch or a plugin's configuration can stand in the place of its file.
                if path.contains('\n') {
                    named_by_plugins.extend(paths_in_plugins(path.as_bytes()));
                    continue;
                }
                let found = inputs.resolve(&folder, &path).map_err(|error| error.at(&name))?;
                match found.entry {
                    Some(Entry::Folder) => pending.push(found.path),
                    Some(_) => named_by_plugins.extend(paths_in_plugins(&inputs.read(&found.path)?)),
                    None => refuse_remote(&path).map_err(|error| error.at(&name))?,
                }
            }
        }
    }
    // Those are named from whichever kustomization uses the plugin, and a `path` there may be a field's.
    for (folder, path) in
        folders.iter().flat_map(|folder| named_by_plugins.iter().map(move |path| (folder, path)))
    {
        if let Some(found) =
            inputs.resolve(folder, path).ok().filter(|found| found.entry == Some(Entry::File))
        {
            inputs.read(&found.path)?;
        }
    }
    Ok(own.unwrap_or_default())
}

fn documents(name: &str, content: &Content) -> Result<Vec<Value>> {
    let parsed = yaml::parse(&read_text(name, &**content)?).map_err(|error| {
        Error::input(format!("{name}:{}: {}", error.line, error.message)).hint(error.hint)
    })?;
    Ok(parsed.into_iter().map(|(_, document)| document).collect())
}

fn paths_in(value: &Value, is_named: bool) -> Vec<String> {
    match value {
        Value::String(path) if is_named => vec![path.clone()],
        Value::Array(items) => items.iter().flat_map(|item| paths_in(item, is_named)).collect(),
        Value::Object(members) => {
            let mut paths = Vec::new();
            for (key, member) in members {
                let key = key.to_lowercase();
                // In these, the user chooses the keys.
                if key.ends_with("labels") || key.ends_with("annotations") || key == "pairs" {
                    continue;
                }
                let found = paths_in(member, NAME_FILES.contains(&&*key)).into_iter();
                paths.extend(found.map(|path| match path.split_once('=') {
                    Some((_, file)) if key == "files" => file.into(),
                    _ => path,
                }));
            }
            paths
        }
        _ => Vec::new(),
    }
}

/// Of the configurations of built-in generators and transformers.
fn paths_in_plugins(content: &[u8]) -> Vec<String> {
    let text = str::from_utf8(content).ok().filter(|text| text.contains("builtin"));
    let documents = text.and_then(|text| yaml::parse(text).ok()).into_iter().flatten();
    let plugins = documents.filter(|(_, document)| document["apiVersion"] == "builtin");
    plugins.flat_map(|(_, plugin)| paths_in(&plugin, false)).collect()
}

fn refuse_charts(kustomization: &Value) -> Result<()> {
    let is_for_helm = |key: &&String| key.to_lowercase().starts_with("helmchart");
    let Some(key) = kustomization.as_object().and_then(|members| members.keys().find(is_for_helm)) else {
        return Ok(());
    };
    Err(Error::input(format!("{key} is not supported")).hint("make the chart a source of its own"))
}

fn refuse_remote(path: &str) -> Result<()> {
    let lowercase = path.to_lowercase();
    let is_remote =
        path.contains("://") || ["git@", "git::", "github.com"].iter().any(|it| lowercase.starts_with(it));
    if !is_remote {
        return Ok(());
    }
    // It may hold a token.
    let (scheme, rest) = path.split_at(path.find("://").map_or(0, |at| at + 3));
    let rest = if scheme.is_empty() { rest } else { rest.rsplit_once('@').map_or(rest, |(_, after)| after) };
    Err(Error::input(format!(
        "{scheme}{} is a remote base, and those are not fetched",
        rest.split('?').next().unwrap_or_default()
    ))
    .hint("copy it into the repository, as `kustomize localize` does"))
}
