//! Reads the kubeconfig as leniently as kubectl does, and turns one context into kube's settings.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use wherefore_model::{ClusterIdentity, Error, Result};

use super::identity::identity_of;

static CHOSEN_FILE: OnceLock<PathBuf> = OnceLock::new();

/// From now on only this file is read, whatever `KUBECONFIG` says.
pub fn use_kubeconfig(file: &Path) -> Result<()> {
    let file = std::fs::File::open(file)
        .and_then(|_| std::path::absolute(file))
        .map_err(|cause| Error::input(format!("cannot read the kubeconfig {}: {cause}", file.display())))?;
    CHOSEN_FILE.get_or_init(|| file);
    Ok(())
}

/// What the kubeconfig says of a context.
pub struct KubeContext {
    /// Absent inside a pod.
    pub name: Option<String>,
    pub namespace: String,
    /// As far as it is known without asking the cluster.
    pub identity: ClusterIdentity,
}

/// The named context, or else the current one, if there is such a context. Contacts nothing.
pub fn read_context(name: Option<&str>) -> Option<KubeContext> {
    if let Ok((config, name)) = configure(name) {
        return Some(KubeContext {
            name,
            identity: identity_of(&config),
            namespace: config.default_namespace,
        });
    }
    let kubeconfig = read().ok()?;
    let name = name.map(str::to_owned).or(kubeconfig.current_context)?;
    let context = kubeconfig.contexts.into_iter().find(|context| context.name == name)?.context?;
    Some(KubeContext {
        name: Some(name),
        namespace: context.namespace.unwrap_or_else(|| "default".into()),
        identity: ClusterIdentity::new(None, ClusterIdentity::no_endpoint()),
    })
}

pub fn has_context(name: &str) -> bool {
    read().is_ok_and(|kubeconfig| kubeconfig.contexts.iter().any(|context| context.name == name))
}

/// Whether the user tried to choose a cluster, in a file that can't be read or with a context that it lacks.
pub fn is_kubeconfig_broken() -> bool {
    match read() {
        Ok(kubeconfig) => kubeconfig.current_context.is_some_and(|name| !has_context(&name)),
        Err(KubeconfigError::FindPath) => false,
        Err(error) if is_missing(&error) => !named_files().is_empty(),
        Err(_) => true,
    }
}

/// The settings of the named context or else the current one, with its name. In a pod there may be no name.
pub fn configure(context: Option<&str>) -> Result<(Config, Option<String>)> {
    let kubeconfig = read();
    if context.is_none()
        && chooses_nothing(&kubeconfig, !named_files().is_empty())
        && let Ok(config) = Config::incluster()
    {
        return Ok((config, None));
    }
    let kubeconfig = kubeconfig.map_err(unusable)?;
    let name = context.or(kubeconfig.current_context.as_deref());
    let Some(named) = kubeconfig.contexts.iter().find(|known| Some(known.name.as_str()) == name) else {
        let known: Vec<_> = kubeconfig.contexts.iter().map(|known| known.name.as_str()).collect();
        let problem = name.map_or("no current context".into(), |name| format!("no context named {name}"));
        return Err(Error::input(format!("the kubeconfig has {problem}")).hint(format!(
            "pass --target dir:PATH, or --target kube:CONTEXT with one of: {}",
            known.join(", ")
        )));
    };
    let context = named.context.clone().unwrap_or_default();
    let cluster = kubeconfig.clusters.iter().find(|known| known.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster.as_ref()).ok_or_else(|| {
        unusable(format!("context {} names the cluster `{}`, which it lacks", named.name, context.cluster))
    })?;
    let user = kubeconfig.auth_infos.iter().find(|known| Some(&known.name) == context.user.as_ref());
    let mut config = config_for(cluster, user.and_then(|named| named.auth_info.clone()).unwrap_or_default())?;
    if let Some(namespace) = context.namespace {
        config.default_namespace = namespace;
    }
    Ok((config, Some(named.name.clone())))
}

/// Only the first line: a parser's further lines quote the file, and its tokens with it.
pub fn unusable(cause: impl ToString) -> Error {
    Error::input(format!(
        "cannot use the kubeconfig: {}",
        cause.to_string().lines().next().unwrap_or_default()
    ))
    .hint("set KUBECONFIG, or pass --target dir:PATH to work without a cluster")
}

/// kube's own loader would also choose a proxy, and fails on a `NO_PROXY` that kubectl takes.
fn config_for(cluster: &Cluster, mut user: AuthInfo) -> Result<Config> {
    let cluster = ExecAuthCluster::try_from(cluster).map_err(unusable)?;
    let mut server = cluster.server.clone().ok_or_else(|| unusable(KubeconfigError::MissingClusterUrl))?;
    if !server.contains("://") {
        server.insert_str(0, "https://");
    }
    let mut config = Config::new(server.parse().map_err(|cause| unusable(format!("server: {cause}")))?);
    if let Some(bundle) = &cluster.certificate_authority_data {
        let certificates = CertificateDer::pem_slice_iter(bundle).map(|der| der.map(|der| der.to_vec()));
        let certificates = certificates.collect::<std::result::Result<_, _>>();
        config.root_cert = Some(certificates.map_err(|_| unusable("certificate-authority is not PEM"))?);
    }
    let proxy = cluster.proxy_url.as_deref().map(str::parse).transpose();
    config.proxy_url = proxy.map_err(|cause| unusable(format!("proxy-url: {cause}")))?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster);
    }
    config.auth_info = user;
    Ok(config)
}

/// Whether a pod's service account may stand in. Not for a file that was asked for and can't be had.
fn chooses_nothing(kubeconfig: &std::result::Result<Kubeconfig, KubeconfigError>, is_named: bool) -> bool {
    match kubeconfig {
        Ok(kubeconfig) => kubeconfig.contexts.is_empty() && kubeconfig.current_context.is_none(),
        Err(KubeconfigError::FindPath | KubeconfigError::ReadConfig(..)) => !is_named,
        Err(_) => false,
    }
}

fn named_files() -> Vec<PathBuf> {
    if let Some(file) = CHOSEN_FILE.get() {
        return vec![file.clone()];
    }
    let paths = std::env::var_os("KUBECONFIG").unwrap_or_default();
    std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// Files that are missing are skipped, unless all are.
fn read() -> std::result::Result<Kubeconfig, KubeconfigError> {
    let mut files = named_files();
    if files.is_empty() {
        files.extend(std::env::home_dir().map(|home| home.join(".kube/config")));
    }
    let mut merged = Err(KubeconfigError::FindPath);
    for file in files {
        merged = match (merged, Kubeconfig::read_from(&file).map(|next| normalized(next, &file))) {
            (Ok(merged), Ok(next)) => Ok(Kubeconfig::merge(merged, next)?),
            (_, Err(error)) if !is_missing(&error) => return Err(error),
            (Ok(merged), Err(_)) => Ok(merged),
            (Err(_), next) => next,
        };
    }
    merged
}

fn is_missing(error: &KubeconfigError) -> bool {
    matches!(error, KubeconfigError::ReadConfig(cause, _) if cause.kind() == ErrorKind::NotFound)
}

/// To kubectl an empty string is no value, and it writes some itself.
fn normalized(mut kubeconfig: Kubeconfig, file: &Path) -> Kubeconfig {
    // kube has put the file's folder before each relative path, and so before an empty one.
    let path = |path: &mut Option<String>| drop(path.take_if(|path| Some(Path::new(path)) == file.parent()));
    let text = |text: &mut Option<String>| drop(text.take_if(|text| text.is_empty()));
    let data = |data: &mut Option<String>| *data = data.as_deref().and_then(without_whitespace);
    let secret = |secret: &mut Option<SecretString>, clean: fn(&str) -> Option<String>| {
        *secret = secret.as_ref().and_then(|secret| clean(secret.expose_secret())).map(Into::into);
    };
    (kubeconfig.kind, kubeconfig.api_version) = (None, None);
    text(&mut kubeconfig.current_context);
    for context in kubeconfig.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
        text(&mut context.namespace);
    }
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        [&mut cluster.server, &mut cluster.proxy_url, &mut cluster.tls_server_name]
            .into_iter()
            .for_each(text);
        path(&mut cluster.certificate_authority);
        data(&mut cluster.certificate_authority_data);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        [&mut user.username, &mut user.impersonate, &mut user.impersonate_uid].into_iter().for_each(text);
        [&mut user.token_file, &mut user.client_certificate, &mut user.client_key].into_iter().for_each(path);
        data(&mut user.client_certificate_data);
        secret(&mut user.client_key_data, without_whitespace);
        secret(&mut user.token, |token| (!token.trim().is_empty()).then(|| token.trim().into()));
    }
    kubeconfig
}

/// Base64 may be broken into lines.
fn without_whitespace(data: &str) -> Option<String> {
    Some(data.split_whitespace().collect::<String>()).filter(|data| !data.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_service_account_stands_in_only_if_no_cluster_was_chosen() {
        let file = |text| Kubeconfig::from_yaml(text).map(|read| normalized(read, Path::new("config")));
        let missing = || Err(KubeconfigError::ReadConfig(ErrorKind::NotFound.into(), "config".into()));
        assert!(chooses_nothing(&missing(), false) && !chooses_nothing(&missing(), true));
        for empty in ["", "{kind: Config, current-context: '', contexts: null}"] {
            assert!(chooses_nothing(&file(empty), false) && chooses_nothing(&file(empty), true));
        }
        for chosen in ["current-context: typo", "contexts: [{name: a}]", "contexts: ["] {
            assert!(!chooses_nothing(&file(chosen), false), "{chosen}");
        }
    }
}
