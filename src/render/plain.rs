//! A folder of manifests, read as `apply -f` reads one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wherefore_manifest::{Input, TreeFile, is_manifest_name, read_in_tree};
use wherefore_model::{Error, Manifest, Result};

use crate::inputs::Inputs;
use crate::tree::Entry;

/// With `only`, no other file is read, unless one of those names it.
pub fn read(
    inputs: &Arc<Inputs>,
    folder: &Path,
    only: Option<&BTreeSet<PathBuf>>,
) -> Result<Input<Manifest>> {
    let mut paths = Vec::new();
    match only {
        Some(only) => {
            for path in only {
                let found = inputs.resolve(Path::new(""), path)?;
                paths.extend((found.entry == Some(Entry::File)).then_some(found.path));
            }
        }
        None => {
            let is_visible =
                |path: &Path| path.file_name().is_some_and(|it| !it.as_encoded_bytes().starts_with(b"."));
            let mut seen = BTreeSet::new();
            inputs.walk(folder, &is_visible, &mut |reached, real| {
                let real = real?;
                refuse_unrendered(inputs, reached)?;
                paths.extend((is_manifest_name(reached) && seen.insert(real.clone())).then_some(real));
                Ok(())
            })?;
        }
    }
    let file = |path: PathBuf| TreeFile {
        tree: inputs.clone(),
        name: inputs.tree.name(&path),
        folder: path.parent().unwrap_or(folder).into(),
        content: inputs.read(&path),
        real: Some(path),
    };
    let mut input = read_in_tree(paths.into_iter().map(file).collect(), only.is_none())?;
    // sops lays a file out anew.
    let decrypted = inputs.so_far().decrypted;
    for manifest in input.manifests.iter_mut().filter(|manifest| decrypted.contains(&manifest.source.file)) {
        (manifest.source.line, manifest.field_lines) = Default::default();
    }
    Ok(input)
}

/// Its templates would fail as YAML, and its patches be taken for objects.
fn refuse_unrendered(inputs: &Inputs, file: &Path) -> Result<()> {
    let (what, renderer) = match file.file_name().and_then(|name| name.to_str()) {
        Some(crate::helm::CHART) => ("a chart", "helm"),
        Some(name) if crate::kustomize::NAMES.contains(&name) => ("a kustomization", "kustomize"),
        _ => return Ok(()),
    };
    Err(Error::input(format!(
        "{} makes {what}, among files that are read as plain manifests",
        inputs.tree.name(file)
    ))
    .hint(format!("name its folder with --path and --renderer {renderer}, or move it out of this one")))
}
