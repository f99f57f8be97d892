//! Reads a chart's files, and adds the charts that it depends on and does not have.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use wherefore_manifest::{read_text, yaml};
use wherefore_model::object::{items, text};
use wherefore_model::{Digest, Error, Result};

use super::CHART;
use super::downloads::Downloads;
use super::templates::Templates;
use crate::inputs::Inputs;
use crate::tree::{Content, Entry};
use crate::versions::{self, Range};

pub struct Dependencies<'a> {
    inputs: &'a Inputs,
    downloads: &'a Downloads,
    /// The charts that are being read, outermost first.
    open: Vec<PathBuf>,
    /// With the next, what is added to the tree.
    pub files: BTreeMap<PathBuf, Content>,
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub archives: BTreeMap<String, Digest>,
    pub templates: Templates,
}

impl<'a> Dependencies<'a> {
    pub fn new(inputs: &'a Inputs, downloads: &'a Downloads) -> Self {
        let (open, files, links, archives, templates) = Default::default();
        Self { inputs, downloads, open, files, links, archives, templates }
    }

    pub fn gather(&mut self, chart: &Path) -> Result<()> {
        if self.open.iter().any(|open| open == chart) {
            return Err(Error::input(format!(
                "the chart {} depends on itself",
                self.inputs.tree.name(chart)
            )));
        }
        self.open.push(chart.into());
        self.read_files(chart)?;
        let [own, old] = [CHART, "requirements.yaml"].map(|name| self.document(chart, name));
        let (own, old) = (own?, old?);
        for dependency in items(&own, "/dependencies").iter().chain(items(&old, "/dependencies")) {
            let place = format!(
                "{}: the dependency {}",
                self.inputs.tree.name(&chart.join(CHART)),
                text(dependency, "/name")
            );
            self.add(chart, dependency).map_err(|error| error.at(place))?;
        }
        self.open.pop();
        Ok(())
    }

    /// A file that cannot be had is left out, unless Helm could read it.
    fn read_files(&mut self, chart: &Path) -> Result<()> {
        let (inputs, mut left_out, mut reads_files) = (self.inputs, None, false);
        inputs.walk(chart, &|_| true, &mut |reached, real| {
            let own = reached.strip_prefix(chart).unwrap_or(reached);
            let is_always_read = ["templates", "charts", "crds", CHART, "values.yaml", "values.schema.json"]
                .iter()
                .any(|it| own.starts_with(it));
            match real.and_then(|real| inputs.read(&real)) {
                Ok(content) => {
                    reads_files |=
                        own.starts_with("templates") && String::from_utf8_lossy(&content).contains(".Files");
                    self.templates.note(own, &content);
                }
                Err(error) if is_always_read => return Err(error),
                Err(error) => drop(left_out.get_or_insert(error)),
            }
            Ok(())
        })?;
        let left_out = left_out.filter(|_| reads_files);
        left_out.map_or(Ok(()), |error| {
            Err(error.hint(
                "the chart's templates read .Files, so move it out of the chart if they do not need it",
            ))
        })
    }

    /// Null if there is none.
    fn document(&self, chart: &Path, name: &str) -> Result<Value> {
        let Some((path, content)) = self.inputs.file_in(chart, name)? else { return Ok(Value::Null) };
        let name = self.inputs.tree.name(&path);
        let parsed = yaml::parse(&read_text(&name, &*content)?).map_err(|error| {
            Error::input(format!("{name}:{}: {}", error.line, error.message)).hint(error.hint)
        })?;
        Ok(parsed.into_iter().next().map(|(_, document)| document).unwrap_or_default())
    }

    fn add(&mut self, chart: &Path, dependency: &Value) -> Result<()> {
        let (name, repository) = (text(dependency, "/name"), text(dependency, "/repository"));
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        {
            return Err(Error::input("that is no name of a chart"));
        }
        let charts = self.inputs.resolve(chart, "charts")?;
        if charts.entry == Some(Entry::Folder) && self.is_vendored(&charts.path, name, dependency)? {
            return Ok(());
        }
        if let Some(path) = repository.strip_prefix("file://") {
            let found = self.inputs.resolve(chart, path)?;
            if found.entry != Some(Entry::Folder) {
                return Err(Error::input(format!(
                    "there is no folder {}",
                    self.inputs.tree.name(&found.path)
                )));
            }
            let to_top = PathBuf::from_iter(charts.path.iter().map(|_| ".."));
            let is_new = self.links.insert(charts.path.join(name), to_top.join(&found.path)).is_none();
            return if is_new || self.open.contains(&found.path) { self.gather(&found.path) } else { Ok(()) };
        }
        let version = self.pinned_version(chart, dependency)?;
        let (key, archive) = self.downloads.get(repository, name, &version)?;
        let file = charts.path.join(format!("{name}-{version}.tgz"));
        self.archives.insert(key, Digest::of(&archive));
        self.templates.note(&file, &archive);
        self.files.insert(file, archive);
        Ok(())
    }

    /// Helm would render a copy of another version in silence, and ignore the dependency's alias and condition.
    fn is_vendored(&mut self, charts: &Path, name: &str, dependency: &Value) -> Result<bool> {
        let (range, mut found) = (Range::parse(&version_of(dependency)).ok(), Vec::new());
        for child in self.inputs.tree.children(charts)? {
            let (child, path) = (child.to_string_lossy(), self.inputs.resolve(charts, &child)?);
            if path.entry == Some(Entry::Folder) {
                let own = self.document(&path.path, CHART)?;
                if own["name"] == name {
                    self.gather(&path.path)?;
                    found.push(versions::version(&version_of(&own)));
                }
            } else if let Some(rest) =
                child.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".tgz"))
            {
                found.extend(versions::version(rest).map(Some));
            }
        }
        let fits = |version: &Option<_>| {
            range.as_ref().zip(version.as_ref()).is_none_or(|(range, it)| range.has(it))
        };
        if found.is_empty() || found.iter().any(fits) {
            return Ok(!found.is_empty());
        }
        Err(Error::input(format!(
            "{} has it in another version than {}",
            self.inputs.tree.name(charts),
            version_of(dependency)
        ))
        .hint("run `helm dependency update`, or remove that copy"))
    }

    fn pinned_version(&self, chart: &Path, dependency: &Value) -> Result<String> {
        let wanted = version_of(dependency);
        if versions::version(&wanted).is_some() {
            return Ok(wanted);
        }
        let (range, locks) = (
            Range::parse(&wanted)?,
            [self.document(chart, "Chart.lock")?, self.document(chart, "requirements.lock")?],
        );
        let locked = locks.iter().flat_map(|lock| items(lock, "/dependencies"));
        let mut versions = locked.filter(|it| it["name"] == dependency["name"]).map(version_of);
        versions.find(|version| versions::version(version).is_some_and(|it| range.has(&it))).ok_or_else(
            || {
                Error::input(format!("{wanted} is a range, and Chart.lock pins no version in it"))
                    .hint("name one version, or commit the Chart.lock that `helm dependency update` writes")
            },
        )
    }
}

/// Unquoted, `1.2` is a number.
fn version_of(document: &Value) -> String {
    match &document["version"] {
        Value::Number(number) => number.to_string(),
        other => other.as_str().unwrap_or("*").into(),
    }
}
