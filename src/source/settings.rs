//! Refuses settings that could not work, or would put a secret on record.

use std::path::{Component, Path};

use url::Url;
use wherefore_model::manifest::check_name;
use wherefore_model::sources::{Reference, Renderer, SourceSettings};
use wherefore_model::{Error, Location, Result};
use wherefore_query::without_credentials;
use wherefore_render::versions::Range;

/// A longer user name is a token.
const LONGEST_USER: usize = 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Https,
    Ssh,
    Local,
}

/// If git would take the URL for one on this machine.
pub fn local_path_of(url: &str) -> Option<&str> {
    let has_host = url.split('/').next().is_some_and(|start| start.contains(':'));
    url.strip_prefix("file://").or((!has_host).then_some(url))
}

/// No error quotes the URL.
pub fn transport_of(url: &str) -> Result<Transport> {
    let unsupported = || {
        Error::input("the repository's URL is not supported")
            .hint("use https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or a local path")
    };
    let has_secret = || {
        Error::input("the repository's URL has a password or a token, which would be recorded")
            .hint("put https://USER:PASSWORD@HOST in a file, and pass --credentials FILE")
    };
    if url.contains(char::is_control) || url.starts_with('-') {
        return Err(unsupported());
    }
    if url.starts_with('/') {
        return Ok(Transport::Local);
    }
    let spelled_out = match url.split_once(':') {
        _ if url.contains("://") => url.to_owned(),
        Some((_, path)) if path.split('/').next().is_some_and(|start| start.contains('@')) => {
            return Err(has_secret());
        }
        Some((host, path)) if !path.starts_with(':') && !host.contains('/') => format!("ssh://{host}/{path}"),
        _ => return Err(unsupported()),
    };
    let parsed = Url::parse(&spelled_out).map_err(|_| unsupported())?;
    let is_token = parsed.scheme() != "ssh" && parsed.username().len() > LONGEST_USER;
    if parsed.password().is_some()
        || parsed.query().is_some()
        || is_token
        || without_credentials(url.into()) != url
    {
        return Err(has_secret());
    }
    match (parsed.scheme(), parsed.host_str()) {
        (_, Some(host)) if host.starts_with('-') || parsed.username().starts_with('-') => Err(unsupported()),
        ("https", Some(_)) if url.starts_with("https://") => Ok(Transport::Https),
        ("ssh", Some(_)) => Ok(Transport::Ssh),
        _ => Err(unsupported()),
    }
}

/// As `git check-ref-format` has it.
pub fn check_ref_name(name: &str) -> Result<()> {
    let is_bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    if name.split('/').any(is_bad_part)
        || name.starts_with('-')
        || name.ends_with('.')
        || ["..", "@{"].iter().any(|bad| name.contains(bad))
        || name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
    {
        return Err(Error::input(format!("`{name}` is not the name of a branch or a tag")));
    }
    Ok(())
}

pub fn is_commit_id(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn check_release(name: &str) -> Result<()> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    if name.len() <= 53 && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(Error::input(format!("`{name}` is not a name that Helm takes for a release"))
        .hint("pass --release with up to 53 lowercase letters, digits and `-`"))
}

pub fn check(settings: &SourceSettings) -> Result<()> {
    let transport = transport_of(&settings.git)?;
    match &settings.reference {
        Reference::Head => {}
        Reference::Branch(name) | Reference::Tag(name) => check_ref_name(name)?,
        Reference::Semver(range) => drop(Range::parse(range)?),
        Reference::Commit(id) if is_commit_id(id) => {}
        Reference::Commit(id) => {
            return Err(
                Error::input(format!("`{id}` is not a commit's id")).hint("give at least its first 7 digits")
            );
        }
    }
    for path in
        [String::new()].iter().chain(&settings.values).map(|file| Path::new(&settings.path).join(file))
    {
        check_inside(&path)?;
    }
    check_name("the namespace", &settings.namespace)?;
    settings.release.as_deref().map(check_release).transpose()?;
    settings.aws.check()?;
    if settings.location.is_none() && settings.aws.is_default() {
        return Err(
            Error::input("the source has neither a cluster nor AWS credentials").hint("pass --target")
        );
    }
    if settings.reveal_secrets && !settings.location.as_ref().is_some_and(Location::is_directory) {
        return Err(Error::input("--reveal-secrets needs a directory target").hint("leave it out"));
    }
    if transport != Transport::Ssh && (settings.ssh_key.is_some() || settings.known_hosts.is_some()) {
        return Err(Error::input("--ssh-key and --known-hosts need a URL for ssh").hint("leave them out"));
    }
    if settings.interval_seconds == Some(0) {
        return Err(Error::input("the interval is shorter than a second"));
    }
    if let Some(host) =
        settings.chart_hosts.iter().find(|host| host.is_empty() || host.contains(['/', '@', '*']))
    {
        let shown = if host.contains('@') { "--chart-host".into() } else { format!("`{host}`") };
        return Err(
            Error::input(format!("{shown} is not a host")).hint("write HOST or HOST:PORT, as in ghcr.io")
        );
    }
    settings.renderer.map(|renderer| refuse_chart_settings(settings, renderer)).transpose()?;
    check_files(settings)
}

pub fn refuse_chart_settings(settings: &SourceSettings, renderer: Renderer) -> Result<()> {
    let given = [
        ("values", !settings.values.is_empty()),
        ("release", settings.release.is_some()),
        ("chart-host", !settings.chart_hosts.is_empty()),
        ("skip-schema-validation", settings.skip_schema_validation),
    ];
    match given.into_iter().find(|(_, is_given)| *is_given && renderer != Renderer::Helm) {
        Some((flag, _)) => {
            Err(Error::input(format!("--{flag} is for a chart, and the source's folder has no Chart.yaml"))
                .hint(format!("check --path, or take it away: wherefore source add NAME --unset {flag}")))
        }
        None => Ok(()),
    }
}

fn check_inside(path: &Path) -> Result<()> {
    let deeper = |depth: usize, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        _ => None,
    };
    path.components().try_fold(0, deeper).map(drop).ok_or_else(|| {
        Error::input(format!("{} is outside the repository", path.display()))
            .hint("--path is named from its top, and a values file from --path")
    })
}

fn check_files(settings: &SourceSettings) -> Result<()> {
    let SourceSettings { signers, gpg_keyring, sops_key, ssh_key, known_hosts, credentials, ca_file, .. } =
        settings;
    let flags = ["signers", "gpg-keyring", "sops-key", "ssh-key", "known-hosts", "credentials", "ca-file"];
    for (flag, path) in
        flags.iter().zip([signers, gpg_keyring, sops_key, ssh_key, known_hosts, credentials, ca_file])
    {
        // It may be the key itself, typed in the place of its file.
        if path
            .as_ref()
            .is_some_and(|path| !path.is_absolute() || !path.is_file() || std::fs::File::open(path).is_err())
        {
            return Err(Error::input(format!("--{flag} names no file that can be read"))
                .hint("a daemon reads it with its own rights, at every sync"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_ssh_and_paths_pass_and_no_refusal_quotes_a_secret() {
        for (url, transport) in [
            ("https://org@example.com/a/b.git", Transport::Https),
            ("ssh://git@example.com:2222/a", Transport::Ssh),
            ("git@example.com:a/b.git", Transport::Ssh),
            ("/srv/git/a:b", Transport::Local),
        ] {
            assert_eq!(transport_of(url).unwrap(), transport);
        }
        let token = "hunter2".repeat(6);
        for url in [
            "http://example.com/a",
            "git://example.com/a",
            "ext::sh -c id",
            "fd::3",
            "-oProxyCommand=id:a",
            "ssh://-oProxyCommand=id/a",
            "relative/path",
            "https://me:hunter2@example.com/a",
            "https://example.com/a?key=hunter2",
            "me:hunter2@example.com:a",
            &format!("https://{token}@example.com/a"),
        ] {
            assert!(!format!("{:?}", transport_of(url).unwrap_err()).contains("hunter2"), "{url}");
        }
    }
}
