//! The files that an eksctl ClusterConfig names.

#[cfg(test)]
mod tests;

use std::path::Path;

use serde_json::{Map, Value};

use super::files::InputFile;

pub(crate) const EKSCTL_API_VERSION: &str = "eksctl.io/v1alpha5";
const DEFAULT_KEY_PATH: &str = "~/.ssh/id_rsa.pub";

/// Replaces each group's `ssh.publicKeyPath` by what it stands for. One that leads to no public key stays, and is
/// refused if its group is selected.
pub(super) fn inline_public_keys(config: &mut Value, file: &InputFile, home: Option<&Path>) {
    if config["kind"] != "ClusterConfig" || config["apiVersion"] != EKSCTL_API_VERSION {
        return;
    }
    let groups = config.get_mut("managedNodeGroups").and_then(Value::as_array_mut).into_iter().flatten();
    for ssh in groups.filter_map(|group| group.get_mut("ssh")?.as_object_mut()) {
        if let Some((field, value)) = key_path(ssh).and_then(|path| key_at(path, file, home)) {
            ssh.remove("publicKeyPath");
            ssh.insert(field.into(), value.into());
        }
    }
}

fn key_path(ssh: &Map<String, Value>) -> Option<&str> {
    let set = |field: &str| ssh.get(field).filter(|value| !value.is_null() && *value != "");
    if set("publicKey").or(set("publicKeyName")).is_some() {
        return None;
    }
    match (set("allow").and_then(Value::as_bool), set("publicKeyPath")) {
        (Some(false), _) | (None, None) => None,
        (Some(true), None) => Some(DEFAULT_KEY_PATH),
        (_, Some(path)) => path.as_str(),
    }
}

/// The field that takes the path's place, and its value.
fn key_at(path: &str, config: &InputFile, home: Option<&Path>) -> Option<(&'static str, String)> {
    let file = match path.strip_prefix("~/") {
        Some(_) if matches!(config, InputFile::InTree(_)) => return None,
        Some(below) => config.neighbour(home?.join(below).to_str()?),
        None => config.neighbour(path),
    };
    // eksctl takes any path that does not exist for a key pair's name. Here a missing file is told as such.
    if file.real_path().is_none() {
        let is_name = !path.contains(['/', '\n']) && !path.ends_with(".pub");
        return is_name.then(|| ("publicKeyName", path.into()));
    }
    let text = file.read().ok()?;
    let key = text.trim();
    (key.starts_with("ssh-") && !key.contains('\n')).then(|| ("publicKey", key.into()))
}
