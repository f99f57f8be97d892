//! A chart or a kustomization among the paths of `-f`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use wherefore_manifest::Repositories;
use wherefore_model::sources::{Capabilities, Renderer};
use wherefore_model::{Context, Error, Result};
use wherefore_render::tree::Tree;
use wherefore_render::{
    ChartAccess, LocalFolder, Output, Plaintext, RenderSettings, Session, ValuesFile, choose_renderer,
};

#[derive(Args, Default)]
#[command(next_help_heading = "Charts and kustomizations")]
pub struct RenderArgs {
    /// A values file for the chart. Later ones win
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// The release's name [default: the set's, or else the folder's]
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// Allow the chart's dependencies to be downloaded from this HOST or HOST:PORT
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    chart_host: Vec<String>,
    /// Do not check values against the chart's schema, as when that refers to a URL
    #[arg(long)]
    skip_schema_validation: bool,
    /// The age key for the folder's files that sops has encrypted
    #[arg(long, value_name = "FILE")]
    sops_key: Option<PathBuf>,
    /// Render even where the kernel cannot confine the renderer
    #[arg(long)]
    trusted: bool,
}

pub struct FolderToRender {
    folder: LocalFolder,
    spelt: PathBuf,
    pub renderer: Renderer,
}

impl RenderArgs {
    /// Takes the folder that needs rendering out of the paths. `for_chart` is a further flag that needs a chart.
    pub fn take_folder(
        &self,
        paths: &mut Vec<PathBuf>,
        for_chart: Option<&str>,
    ) -> Result<Option<FolderToRender>> {
        let mut found = Vec::new();
        for spelt in paths.iter().filter(|path| path.is_dir()) {
            let folder = LocalFolder::at(spelt)?;
            let renderer = choose_renderer(&folder, &folder.path)?;
            if renderer != Renderer::Plain || self.sops_key.is_some() {
                found.push(FolderToRender { folder, spelt: spelt.clone(), renderer });
            }
        }
        if let [one, other, ..] = &found[..] {
            let problem =
                format!("{} and {} both need rendering", one.spelt.display(), other.spelt.display());
            return Err(Error::input(problem).hint("apply each to a set of its own"));
        }
        let found = found.pop();
        paths.retain(|path| found.as_ref().is_none_or(|found| found.spelt != *path));
        let renderer = found.as_ref().map(|found| found.renderer);
        let for_charts = [
            ("--values", !self.values.is_empty()),
            ("--release", self.release.is_some()),
            ("--chart-host", !self.chart_host.is_empty()),
            ("--skip-schema-validation", self.skip_schema_validation),
        ];
        let for_chart =
            for_charts.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag).or(for_chart);
        let (flag, needed) = match for_chart {
            Some(flag) if renderer != Some(Renderer::Helm) => (flag, "a folder with a Chart.yaml"),
            _ if self.sops_key.is_some() && (renderer.is_none() || !paths.is_empty()) => {
                ("--sops-key", "one folder, and nothing else")
            }
            _ if self.trusted && renderer.is_none() => ("--trusted", "a folder to render"),
            _ => return Ok(found),
        };
        Err(Error::input(format!("{flag} needs -f to name {needed}"))
            .hint("check the path, or leave the flag out"))
    }

    /// With the release's name.
    pub fn render(
        &self,
        FolderToRender { folder, spelt, renderer }: FolderToRender,
        (capabilities, namespace): (Option<Capabilities>, &str),
        set: Option<&str>,
        is_selected: &dyn Fn(&str) -> bool,
    ) -> Result<(Output, String)> {
        let real = spelt.canonicalize().cannot(format_args!("resolve {}", spelt.display()))?;
        let release = self.release.clone().or(set.map(Into::into));
        let release =
            release.unwrap_or_else(|| real.file_name().unwrap_or_default().to_string_lossy().into());
        if renderer == Renderer::Helm {
            wherefore_source::check_release(&release)?;
        }
        let mut session = Session::new(RenderSettings {
            renderer,
            path: folder.path.clone(),
            values: self.values.iter().map(|path| values_file(path)).collect::<Result<_>>()?,
            release: release.clone(),
            namespace: namespace.into(),
            capabilities,
            skip_schema_validation: self.skip_schema_validation,
            is_trusted: self.trusted,
            is_background: false,
            sops_key: self
                .sops_key
                .as_ref()
                .map(std::path::absolute)
                .transpose()
                .cannot("find the sops key")?,
            charts: ChartAccess { hosts: self.chart_host.clone(), ..ChartAccess::default() },
        });
        let tree: Arc<dyn Tree> = Arc::new(folder);
        let mut output = tokio::task::block_in_place(|| session.output(&tree, Plaintext::Real, is_selected))?;
        let commit = Repositories::default().commit_of(&real.join("any file"));
        output.manifests.iter_mut().for_each(|manifest| manifest.source.commit.clone_from(&commit));
        if output.manifests.is_empty() {
            return Err(Error::input(format!("{} renders no objects", spelt.display()))
                .hint("an empty input never prunes"));
        }
        output.rendered.notes.iter().for_each(|note| tracing::warn!("{note}"));
        Ok((output, release))
    }
}

fn values_file(path: &Path) -> Result<ValuesFile> {
    let name = path.display().to_string();
    let file = std::fs::File::open(path).map_err(|cause| {
        Error::input(format!("{name}: cannot be read: {cause}"))
            .hint("a values file is named from the working folder")
    })?;
    Ok(ValuesFile::Given { content: wherefore_manifest::read_text(&name, file)?.into_bytes().into(), name })
}
