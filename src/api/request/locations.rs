//! Checks that a location is spelled as a command resolves it. A second spelling would be a second target.

use std::path::{Component, Path, PathBuf};

use wherefore_model::{ClusterIdentity, Error, Location, Result, is_aws_account_id};

use super::check_optional;

const MOST_ALIASES: usize = 64;

pub fn check_cluster_or_folder(location: &Location) -> Result<()> {
    match location {
        Location::Kubernetes { context, identity } => {
            check_optional("context", context.as_deref())?;
            check_optional("identity.uid", identity.uid.as_deref())?;
            if identity.aliases.len() > MOST_ALIASES {
                return Err(Error::input(format!("identity.aliases has more than {MOST_ALIASES} items")));
            }
            if identity.endpoint == ClusterIdentity::no_endpoint() {
                return Err(Error::input("identity.endpoint is that of no cluster"));
            }
            Ok(())
        }
        Location::Directory { path } => check_folder(path),
        Location::AuditLog => Err(Error::input("nothing can be applied to an audit log")),
        Location::Aws { .. } => Err(Error::input("only stacks go to AWS, each to its own region")
            .hint("give the account in `accounts`")),
    }
}

/// Returns its region.
pub fn check_account(location: &Location) -> Result<&str> {
    let Location::Aws { account, region, credentials } = location else {
        return Err(Error::input("its kind must be aws"));
    };
    if !is_aws_account_id(account) {
        return Err(Error::input("account is not the id of an AWS account").hint("it has 12 digits"));
    }
    credentials.check()?;
    check_region(region).map(|()| region.as_str())
}

pub fn check_region(region: &str) -> Result<()> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
    if region.contains('-')
        && region.split('-').all(is_word)
        && region.ends_with(|c: char| c.is_ascii_digit())
    {
        return Ok(());
    }
    Err(Error::input("region is not the name of a region").hint("it looks like eu-west-1"))
}

fn check_folder(path: &Path) -> Result<()> {
    let text = path.to_string_lossy();
    let refusal = |problem| Error::input(format!("the path {path:?} {problem}"));
    if !path.is_absolute() {
        return Err(refusal("is not absolute").hint("the daemon does not know your working folder"));
    }
    if text.contains('\0') || path.is_file() {
        return Err(refusal("cannot be a target folder"));
    }
    let plain: PathBuf = path.components().filter(|part| *part != Component::ParentDir).collect();
    if plain.as_os_str() != path.as_os_str() {
        return Err(refusal("is not normalised").hint("write it without `.`, `..`, `//` or a `/` at the end"));
    }
    match path.ancestors().find_map(|existing| Some((existing, existing.canonicalize().ok()?))) {
        Some((existing, real)) if existing != real => Err(refusal("leads through a symbolic link")
            .hint(format!("for {}, write {}", existing.display(), real.display()))),
        _ => Ok(()),
    }
}
