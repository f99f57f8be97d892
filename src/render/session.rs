//! Renders with one set of settings. What it decrypts and downloads, it keeps for the next tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use wherefore_kinds::eksctl;
use wherefore_manifest::{TreeFile, read_in_tree};
use wherefore_model::request::SecondRender;
use wherefore_model::sources::{Capabilities, Renderer};
use wherefore_model::{Digest, Document, Error, Manifest, RawManifest, Result};

use crate::confinement::Confinement;
use crate::helm::downloads::Downloads;
use crate::helm::{self, Chart};
use crate::inputs::Inputs;
use crate::sops::{self, Decryption, sealing};
use crate::tree::{self, Content, Entry, Tree};
use crate::{ChartAccess, kustomize, objects, plain, scratch};

#[derive(Clone)]
pub struct RenderSettings {
    pub renderer: Renderer,
    /// The folder, from the top of the tree.
    pub path: PathBuf,
    pub values: Vec<ValuesFile>,
    pub release: String,
    pub namespace: String,
    /// Without a cluster, Helm makes them up.
    pub capabilities: Option<Capabilities>,
    pub skip_schema_validation: bool,
    pub is_trusted: bool,
    /// The renderer yields the processor to an apply.
    pub is_background: bool,
    pub sops_key: Option<PathBuf>,
    pub charts: ChartAccess,
}

impl RenderSettings {
    pub(crate) fn confinement(&self) -> Confinement {
        Confinement { is_trusted: self.is_trusted, is_background: self.is_background }
    }
}

#[derive(Clone)]
pub enum ValuesFile {
    /// Named from the chart's folder.
    InTree(String),
    /// By the user who runs the command, from anywhere.
    Given { name: String, content: Content },
}

/// What takes the place of an encrypted value.
#[derive(Clone, Copy, PartialEq)]
pub enum Plaintext {
    Real,
    StandIn,
    OtherStandIn,
}

/// One render.
#[derive(Default)]
pub struct Rendered {
    pub manifests: Vec<Manifest>,
    /// Of a chart's second render, if one was asked for.
    pub again: Vec<Manifest>,
    pub empty_files: Vec<String>,
    /// The files and folders that it depends on.
    pub inputs: BTreeSet<PathBuf>,
    /// The names of those that are encrypted.
    pub encrypted: BTreeSet<String>,
    pub archives: BTreeMap<String, Digest>,
    pub notes: Vec<String>,
}

/// What can be applied.
pub struct Output {
    pub manifests: Vec<RawManifest>,
    /// It differs in what the chart generates.
    pub second_render: Vec<SecondRender>,
    /// With stand-ins: a render with other ones.
    pub with_other_stand_ins: Vec<SecondRender>,
    /// The values that come from encrypted files, for keeping them out of errors.
    pub secrets: Vec<Value>,
    /// Without its manifests.
    pub rendered: Rendered,
}

/// By the files in the folder.
pub fn choose_renderer(tree: &dyn Tree, path: &Path) -> Result<Renderer> {
    let folder = folder_at(tree, tree::resolve(tree, Path::new(""), path)?)?;
    let has = |name: &str| Ok(tree.entry(&folder.join(name))?.is_some());
    let is_kustomization =
        kustomize::NAMES.iter().map(|name| has(name)).collect::<Result<Vec<_>>>()?.contains(&true);
    Ok(match (has(helm::CHART)?, is_kustomization) {
        (true, _) => Renderer::Helm,
        (_, true) => Renderer::Kustomize,
        _ => Renderer::Plain,
    })
}

fn folder_at(tree: &dyn Tree, found: tree::Resolved) -> Result<PathBuf> {
    if found.entry == Some(Entry::Folder) {
        return Ok(found.path);
    }
    Err(Error::input(format!("there is no folder {}", tree.name(&found.path))).hint("check --path"))
}

pub struct Session {
    pub settings: RenderSettings,
    decryption: Arc<Decryption>,
    downloads: Downloads,
}

impl Session {
    pub fn new(settings: RenderSettings) -> Self {
        let decryption = Arc::new(Decryption::new(settings.sops_key.clone(), settings.confinement()));
        Self { decryption, downloads: Downloads::new(settings.charts.clone()), settings }
    }

    pub fn is_encrypted(name: &str, content: &[u8]) -> bool {
        sops::is_encrypted(name, content)
    }

    /// `None` for plain files.
    pub fn renderer_version(&self) -> Result<Option<String>> {
        let arguments: &[&str] = match self.settings.renderer {
            Renderer::Plain => return Ok(None),
            Renderer::Kustomize => &["version"],
            Renderer::Helm => &["version", "--template={{.Version}}"],
        };
        let (name, folder) = (self.settings.renderer.to_string(), scratch::create(false)?);
        Ok(Some(
            self.settings.confinement().run(&name, folder.path(), &[], |it| _ = it.args(arguments))?.text(),
        ))
    }

    /// Renders a chart twice, and marks each field that depends on an encrypted value as sensitive.
    pub fn output(
        &mut self,
        tree: &Arc<dyn Tree>,
        plaintext: Plaintext,
        is_selected: &dyn Fn(&str) -> bool,
    ) -> Result<Output> {
        let mut rendered = self.render_without_leak(tree, plaintext)?;
        if self.learn_kinds(&rendered.manifests) {
            rendered = self.render_without_leak(tree, plaintext)?;
        }
        let (mut secrets, mut others) = (Vec::new(), Vec::new());
        if !rendered.encrypted.is_empty() {
            others = self.render(tree, Plaintext::OtherStandIn, false, None).map_err(cannot_tell)?.manifests;
            secrets = sealing::mark(&mut rendered.manifests, &mut rendered.again, &mut others)?;
        }
        let prepare = |manifests: Vec<Manifest>| {
            let prepared = manifests.into_iter().map(|manifest| eksctl::prepare(manifest, is_selected));
            prepared.collect::<Result<Vec<_>>>().map(|all| Vec::from_iter(all.into_iter().flatten()))
        };
        let prepare_real = |manifests| prepare(manifests).map_err(|error| without_values(error, &secrets));
        let manifests = prepare_real(std::mem::take(&mut rendered.manifests))?;
        let second_render = differing(&manifests, &prepare_real(std::mem::take(&mut rendered.again))?);
        let with_other_stand_ins =
            if plaintext == Plaintext::Real { Vec::new() } else { differing(&manifests, &prepare(others)?) };
        let manifests = manifests.into_iter().map(Manifest::into_raw).collect::<Result<_>>()?;
        Ok(Output { manifests, second_render, with_other_stand_ins, secrets, rendered })
    }

    /// Helm installs a chart's `crds/` before it asks what the cluster serves. Returns whether that is more now.
    fn learn_kinds(&mut self, manifests: &[Manifest]) -> bool {
        let Some(Capabilities { api_versions, .. }) = &mut self.settings.capabilities else { return false };
        let known = api_versions.len();
        for crd in manifests.iter().filter(|it| Path::new(&it.source.file).iter().any(|part| part == "crds"))
        {
            let (spec, text) = (&crd.object["spec"], wherefore_model::object::text);
            for version in
                wherefore_model::object::items(spec, "/versions").iter().filter(|it| it["served"] == true)
            {
                let api_version = format!("{}/{}", text(spec, "/group"), text(version, "/name"));
                api_versions.extend([format!("{api_version}/{}", text(spec, "/names/kind")), api_version]);
            }
        }
        api_versions.len() > known
    }

    /// A renderer's error can quote a value in any form, so the one that is told is of a render with stand-ins.
    fn render_without_leak(&self, tree: &Arc<dyn Tree>, plaintext: Plaintext) -> Result<Rendered> {
        let inputs = self.inputs(tree, plaintext);
        let mut has_run = false;
        let error = match self.render_with(&inputs, true, None, &mut has_run) {
            Err(error)
                if has_run && plaintext == Plaintext::Real && !inputs.so_far().decrypted.is_empty() =>
            {
                error
            }
            outcome => return outcome,
        };
        let withheld = Error::new(
            error.class,
            "it fails to render with its decrypted values, and the reason may quote one",
        )
        .hint("it renders with stand-ins for them; to see the reason, decrypt and render it by hand");
        Err(self.render(tree, Plaintext::StandIn, false, None).err().unwrap_or(withheld))
    }

    /// Its error may quote a decrypted value. Of plain files, it reads `only` those.
    pub fn render(
        &self,
        tree: &Arc<dyn Tree>,
        plaintext: Plaintext,
        is_repeated: bool,
        only: Option<&BTreeSet<PathBuf>>,
    ) -> Result<Rendered> {
        self.render_with(&self.inputs(tree, plaintext), is_repeated, only, &mut false)
    }

    fn inputs(&self, tree: &Arc<dyn Tree>, plaintext: Plaintext) -> Arc<Inputs> {
        Arc::new(Inputs::new(tree.clone(), self.decryption.clone(), plaintext))
    }

    fn render_with(
        &self,
        inputs: &Arc<Inputs>,
        is_repeated: bool,
        only: Option<&BTreeSet<PathBuf>>,
        has_run: &mut bool,
    ) -> Result<Rendered> {
        let folder = folder_at(&*inputs.tree, inputs.resolve(Path::new(""), &self.settings.path)?)?;
        let rendered = match self.settings.renderer {
            Renderer::Plain => {
                let input = plain::read(inputs, &folder, only)?;
                Rendered { manifests: input.manifests, empty_files: input.empty_files, ..Rendered::default() }
            }
            Renderer::Kustomize => {
                let file = kustomize::gather(inputs, &folder)?;
                *has_run = true;
                let mut manifests = parse("kustomize", inputs, &folder, self.kustomize(inputs, &folder)?)?;
                for manifest in &mut manifests {
                    manifest.source.file = inputs.tree.name(&file);
                }
                Rendered { manifests: without_lines(manifests), ..Rendered::default() }
            }
            Renderer::Helm => {
                let chart = Chart::gather(inputs, &folder, &self.settings, &self.downloads)?;
                *has_run = true;
                self.helm(inputs, &folder, chart, is_repeated)?
            }
        };
        let read = inputs.so_far();
        Ok(Rendered { inputs: read.paths, encrypted: read.decrypted, ..rendered })
    }

    fn kustomize(&self, inputs: &Inputs, path: &Path) -> Result<Content> {
        let read = inputs.so_far();
        let folder = scratch::create(!read.decrypted.is_empty())?;
        scratch::fill(folder.path(), &read.files, &read.links)?;
        let build =
            |command: &mut std::process::Command| _ = command.arg("build").arg(Path::new(".").join(path));
        let finished = self.settings.confinement().run("kustomize", folder.path(), &[], build)?;
        if finished.succeeded() {
            return Ok(finished.stdout.into());
        }
        let top = folder.path().display().to_string();
        let complaint = finished.complaint().replace(&format!("{top}/"), "").replace(&top, ".");
        Err(Error::input(format!("kustomize cannot build {}: {complaint}", inputs.tree.name(path))))
    }

    fn helm(&self, inputs: &Arc<Inputs>, folder: &Path, chart: Chart, is_repeated: bool) -> Result<Rendered> {
        let run = |is_later| {
            let output = chart.run(inputs, &self.settings, is_later)?;
            let mut manifests = parse("helm", inputs, folder, output.clone())?;
            chart.locate(inputs, &output, &mut manifests);
            Ok(without_lines(manifests))
        };
        let (manifests, again) = match (is_repeated, chart.reads_clock()) {
            (false, _) => (run(false)?, Vec::new()),
            (true, true) => (run(false)?, run(true)?),
            (true, false) => std::thread::scope(|scope| {
                let again = scope.spawn(|| run(true));
                Ok((run(false)?, again.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
            })?,
        };
        Ok(Rendered {
            manifests,
            again,
            notes: chart.notes(),
            archives: chart.archives.clone(),
            ..Rendered::default()
        })
    }
}

fn parse(program: &str, inputs: &Arc<Inputs>, folder: &Path, output: Content) -> Result<Vec<Manifest>> {
    let name = format!("the output of {program} for {}", inputs.tree.name(folder));
    let file =
        TreeFile { tree: inputs.clone(), name, folder: folder.into(), real: None, content: Ok(output) };
    Ok(read_in_tree(vec![file], false)?.manifests)
}

/// They are lines of the output, and of no file.
fn without_lines(mut manifests: Vec<Manifest>) -> Vec<Manifest> {
    manifests
        .iter_mut()
        .for_each(|manifest| (manifest.source.line, manifest.field_lines) = Default::default());
    manifests
}

fn differing(manifests: &[Manifest], others: &[Manifest]) -> Vec<SecondRender> {
    let pairs = objects::pair(manifests, others).into_iter().enumerate();
    let pairs = pairs.filter_map(|(index, other)| Some((index, &others[other?].object)));
    let differing = pairs.filter(|(index, other)| manifests[*index].object != **other);
    differing.map(|(index, other)| SecondRender { index, object: Document::new(other) }).collect()
}

fn cannot_tell(error: Error) -> Error {
    error
        .at("cannot tell where the decrypted values land, since it fails with stand-ins for them")
        .hint("leave the value that it checks unencrypted, as with sops' encrypted_regex")
}

/// A check of a nodegroup's config may quote any of its values.
fn without_values(mut error: Error, secrets: &[Value]) -> Error {
    for secret in secrets.iter().filter_map(Value::as_str).filter(|secret| secret.len() >= 4) {
        error
            .hints
            .iter_mut()
            .chain([&mut error.message])
            .for_each(|text| *text = text.replace(secret, "<secret>"));
    }
    error
}
