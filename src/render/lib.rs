//! Turns a folder of plain files, a kustomization or a chart into manifests. The folder is not trusted: nothing outside
//! its tree is read, and nothing is fetched but the dependencies of a chart from allowed hosts.

mod confinement;
mod folder;
mod helm;
mod inputs;
mod kustomize;
pub mod objects;
mod plain;
pub mod program;
mod scratch;
mod session;
mod sops;
pub mod tree;
pub mod versions;

pub use folder::LocalFolder;
pub use helm::downloads::ChartAccess;
pub use session::{Output, Plaintext, RenderSettings, Rendered, Session, ValuesFile, choose_renderer};

/// Ends the programs that still run, and removes what they were given. To be called before the process exits.
pub fn clean_up() {
    program::kill_all();
    scratch::remove_own();
}
