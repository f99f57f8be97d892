//! Renders a chart, as the first revision of an install.

mod dependencies;
pub mod downloads;
mod templates;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tempfile::TempDir;
use wherefore_kinds::kubernetes::definitions::CRD;
use wherefore_model::sources::Capabilities;
use wherefore_model::{Digest, Error, Manifest, Result};

use self::dependencies::Dependencies;
use self::downloads::Downloads;
use self::templates::Templates;
use crate::inputs::Inputs;
use crate::program::Finished;
use crate::tree::Content;
use crate::{RenderSettings, ValuesFile, scratch};

pub const CHART: &str = "Chart.yaml";
/// In the renderer's folder.
pub const TREE: &str = "tree";
/// Linux limits the length of one argument.
const API_VERSIONS_PER_FLAG: usize = 200;

/// A chart with its dependencies and values, written out for Helm.
pub struct Chart {
    folder: TempDir,
    /// From the top of the tree.
    path: PathBuf,
    /// The names of the values files.
    values: Vec<String>,
    templates: Templates,
    pub archives: BTreeMap<String, Digest>,
}

impl Chart {
    pub fn gather(
        inputs: &Inputs,
        path: &Path,
        settings: &RenderSettings,
        downloads: &Downloads,
    ) -> Result<Self> {
        let mut dependencies = Dependencies::new(inputs, downloads);
        dependencies.gather(path)?;
        let Dependencies { mut files, mut links, archives, mut templates, .. } = dependencies;
        let values: Vec<_> =
            settings.values.iter().map(|it| read_values(inputs, path, it)).collect::<Result<_>>()?;
        values.iter().for_each(|(_, content)| templates.note_values(content));
        templates.refuse_failed_discovery(settings.capabilities.as_ref())?;
        let read = inputs.so_far();
        files.extend(read.files);
        links.extend(read.links);
        let (holds_secrets, names) =
            (!read.decrypted.is_empty(), values.iter().map(|(name, _)| name.clone()).collect());
        let folder = scratch::create(holds_secrets)?;
        scratch::fill(&folder.path().join(TREE), &files, &links)?;
        let values =
            values.into_iter().enumerate().map(|(at, (_, content))| (values_name(at).into(), content));
        scratch::fill(folder.path(), &values.collect(), &BTreeMap::new())?;
        Ok(Self { folder, path: path.into(), values: names, templates, archives })
    }

    pub fn reads_clock(&self) -> bool {
        self.templates.reads_clock
    }

    pub fn notes(&self) -> Vec<String> {
        let note = "the chart calls `lookup`, which finds nothing here; a value that it would keep stays as first applied, if it is generated";
        Vec::from_iter(self.templates.looks_up.then(|| note.into()))
    }

    /// With `is_later`, whatever it makes of the time differs from what an earlier run made.
    pub fn run(&self, inputs: &Inputs, settings: &RenderSettings, is_later: bool) -> Result<Content> {
        let zone = (is_later && self.reads_clock()).then(|| {
            std::thread::sleep(
                Duration::from_secs(1)
                    - Duration::from_nanos(Timestamp::now().subsec_nanosecond().unsigned_abs().into()),
            );
            // There it is another day.
            if Timestamp::now().as_second().rem_euclid(86_400) < 11 * 3600 {
                "Etc/GMT+12"
            } else {
                "Etc/GMT-14"
            }
        });
        let finished = settings.confinement().run("helm", self.folder.path(), &[], |command| {
            command
                .args(["template", "--include-crds", "--skip-tests"])
                .arg(format!("--namespace={}", settings.namespace));
            command.args((0..self.values.len()).map(|at| format!("--values={}", values_name(at))));
            command.args(settings.skip_schema_validation.then_some("--skip-schema-validation"));
            if let Some(Capabilities { kube_version, api_versions, .. }) = &settings.capabilities {
                let api_versions = Vec::from_iter(api_versions.iter().map(String::as_str));
                command.arg(format!("--kube-version={kube_version}"));
                command.args(
                    api_versions
                        .chunks(API_VERSIONS_PER_FLAG)
                        .map(|some| format!("--api-versions={}", some.join(","))),
                );
            }
            command.arg("--").arg(&settings.release).arg(Path::new(".").join(TREE).join(&self.path));
            command.env("TZ", zone.unwrap_or("UTC"));
        })?;
        if finished.succeeded() { Ok(finished.stdout.into()) } else { Err(self.failure(inputs, &finished)) }
    }

    fn failure(&self, inputs: &Inputs, finished: &Finished) -> Error {
        let mut complaint =
            finished.complaint().replace(&format!("{}/{TREE}/", self.folder.path().display()), "");
        for (at, name) in self.values.iter().enumerate() {
            complaint = complaint.replace(&values_name(at), name);
        }
        let error = Error::input(format!("helm cannot render {}: {complaint}", inputs.tree.name(&self.path)));
        match complaint.contains("failing loading") {
            true => error
                .hint("its schema refers to another, which is not fetched; pass --skip-schema-validation"),
            false => error,
        }
    }

    /// Gives each manifest the file that Helm's comment above it names. A CRD from `crds/` is never pruned.
    pub fn locate(&self, inputs: &Inputs, output: &[u8], manifests: &mut [Manifest]) {
        let text = String::from_utf8_lossy(output);
        let lines = (1..).zip(text.lines()).zip([""].into_iter().chain(text.lines()));
        let comments = lines.filter(|(_, above)| *above == "---");
        let comments = Vec::from_iter(
            comments.filter_map(|((at, line), _)| Some((at, line.strip_prefix("# Source: ")?))),
        );
        for manifest in manifests {
            let above = &comments[..comments.partition_point(|(at, _)| *at < manifest.source.line)];
            let file =
                above.last().and_then(|(_, file)| file.split_once('/')).map_or(CHART, |(_, file)| file);
            manifest.source.file = inputs.tree.name(&self.path.join(file));
            let folder = file.split('/').step_by(2).find(|folder| *folder != "charts");
            if folder == Some("crds")
                && (manifest.group(), manifest.kind()) == CRD
                && manifest.object["metadata"].is_object()
            {
                let annotations = &mut manifest.object["metadata"]["annotations"];
                if annotations.is_object() || annotations.is_null() {
                    annotations["wherefore.dev/prune"] = "never".into();
                }
            }
        }
    }
}

fn values_name(at: usize) -> String {
    format!("values-{at}.yaml")
}

fn read_values(inputs: &Inputs, chart: &Path, file: &ValuesFile) -> Result<(String, Content)> {
    match file {
        ValuesFile::Given { name, content } => Ok((name.clone(), inputs.decode(name, content.clone())?)),
        ValuesFile::InTree(name) => match inputs.file_in(chart, name)? {
            Some((path, content)) => Ok((inputs.tree.name(&path), content)),
            None => {
                Err(Error::input(format!("there is no values file {}", inputs.tree.name(&chart.join(name))))
                    .hint("a values file is named from --path"))
            }
        },
    }
}
