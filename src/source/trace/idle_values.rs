//! The edits of a chart's values that change nothing. Helm takes a misspelt key in silence.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use wherefore_manifest::{read_text, yaml};
use wherefore_model::diff::diff;
use wherefore_model::sources::Renderer;
use wherefore_model::{FieldPath, Manifest, Result, Segment, Source};
use wherefore_render::tree::{Edited, Entry, Tree, resolve};
use wherefore_render::{Session, ValuesFile};

use super::Tracer;

/// `None` unless it is one plain document.
fn values_in(tree: &dyn Tree, file: &Path) -> Option<Manifest> {
    let (name, content) = (tree.name(file), tree.read(file).ok()?);
    let text = read_text(&name, &*content).ok().filter(|_| !Session::is_encrypted(&name, &content))?;
    let mut documents = yaml::parse_documents(&text).ok().filter(|documents| documents.len() < 2)?;
    let (lines, object) = documents.pop().unwrap_or((Default::default(), Value::Object(Default::default())));
    Some(Manifest { object, source: Source { file: name, line: 0, commit: None }, field_lines: lines.fields })
}

impl Tracer<'_> {
    /// To be called after `trace`. Each is `file:line: key`. With whether all could be tried.
    pub fn idle_values(&mut self, from: &str, to: &str) -> Result<(Vec<String>, bool)> {
        let (settings, mut idle) = (&self.renders.session.settings, Vec::new());
        let Some(whole) =
            self.renders.last.as_ref().filter(|_| settings.renderer == Renderer::Helm).map(|it| it.whole)
        else {
            return Ok((idle, true));
        };
        let (before, after) = (self.repository.tree(from)?, self.repository.tree(to)?);
        let named = settings
            .values
            .iter()
            .filter_map(|file| if let ValuesFile::InTree(name) = file { Some(&**name) } else { None });
        let files = ["values.yaml"]
            .into_iter()
            .chain(named)
            .map(|name| resolve(&*after, Path::new(""), &settings.path.join(name)));
        let mut seen = HashSet::<(PathBuf, FieldPath)>::new();
        for file in files.flatten().map(|found| found.path) {
            let Some((old, new)) = values_in(&*before, &file).zip(values_in(&*after, &file)) else {
                continue;
            };
            for change in diff(&old.object, &new.object) {
                // Helm replaces a list whole.
                let key = FieldPath(
                    change.path.0.into_iter().take_while(|it| matches!(it, Segment::Key(_))).collect(),
                );
                if key.0.is_empty() || !seen.insert((file.clone(), key.clone())) {
                    continue;
                }
                let content =
                    with_old_value(&key, &old.object, new.object.clone()).to_string().into_bytes().into();
                let files = [(file.clone(), Some((Entry::File, content)))].into();
                let reverted: Arc<dyn Tree> = Arc::new(Edited { base: after.clone(), files });
                let Ok(rendered) = self.renders.of(&reverted, None) else { return Ok((idle, false)) };
                if rendered.is_some_and(|rendered| rendered.whole == whole) {
                    let (side, remark) =
                        if key.get(&new.object).is_some() { (&new, "") } else { (&old, " was removed") };
                    idle.push(format!(
                        "{}: {key}{remark}",
                        Source { line: side.line_of(&key), ..side.source.clone() }
                    ));
                }
            }
        }
        Ok((idle, true))
    }
}

fn with_old_value(key: &FieldPath, old: &Value, mut values: Value) -> Value {
    let Some(value) = key.get(old) else {
        key.remove(&mut values);
        return values;
    };
    let mut place = &mut values;
    for segment in &key.0 {
        if !place.is_object() {
            *place = Value::Null;
        }
        if let Segment::Key(name) = segment {
            place = &mut place[name];
        }
    }
    place.clone_from(value);
    values
}
