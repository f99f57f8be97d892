//! Verifies that the followed commit or tag is signed by one of a source's signers, and by nobody else's word.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use wherefore_model::sources::SourceSettings;
use wherefore_model::{Context, Error, Result};
use wherefore_render::program;

use super::Repository;
use super::repository::local_git;

const LONGEST_CHECK: Duration = Duration::from_secs(60);

/// Returns the signer. `object` is what the tag names, if one is followed.
pub fn verify(
    repository: &Repository,
    settings: &SourceSettings,
    object: &str,
    tag: Option<&str>,
) -> Result<String> {
    let what = tag.map_or_else(|| format!("commit {object:.7}"), |tag| format!("tag {tag}"));
    let refusal = |why: &str| {
        Error::failed(format!("{what} {why}"))
            .hint("sign it with a key of --signers or --gpg-keyring, or add its key there")
    };
    if let Some(tag) = tag {
        let shown = repository.try_run(&["cat-file", "tag", object])?.text();
        match shown.lines().take_while(|line| !line.is_empty()).find_map(|line| line.strip_prefix("tag ")) {
            None => return Err(refusal("is not signed")),
            // Or an old release could be passed off as the newest.
            Some(own) if own != tag => return Err(refusal(&format!("was made as {own}"))),
            Some(_) => {}
        }
    }
    let home = tempfile::tempdir().cannot("make a keyring")?;
    std::fs::write(home.path().join("gpg.conf"), "no-autostart\nno-auto-key-retrieve\n")
        .cannot("make a keyring")?;
    if let Some(keyring) = &settings.gpg_keyring {
        let mut import = Command::new(program::find("gpg")?);
        import.env("GNUPGHOME", home.path()).args(["--batch", "--import", "--"]).arg(keyring);
        let imported = program::run("gpg", &mut import, LONGEST_CHECK)?;
        if !imported.succeeded() {
            return Err(Error::failed(format!(
                "cannot read the keys in {}: {}",
                keyring.display(),
                imported.complaint()
            )));
        }
    }
    settings.signers.as_ref().map(|_| program::find("ssh-keygen")).transpose()?;
    let mut signers = OsString::from("gpg.ssh.allowedSignersFile=");
    signers.push(settings.signers.as_deref().unwrap_or("/dev/null".as_ref()));
    let mut command = local_git(&repository.path)?;
    command.env("GNUPGHOME", home.path()).arg("-c").arg(signers).args(["-c", "gpg.x509.program=false"]);
    command.args([if tag.is_some() { "verify-tag" } else { "verify-commit" }, "--raw", object]);
    let verified = program::run("git", &mut command, LONGEST_CHECK)?;
    // It calls the signature of a key that is not listed good, too.
    if !verified.succeeded() {
        let is_unsigned = verified.stderr.is_empty() || verified.stderr.contains("no signature found");
        return Err(refusal(if is_unsigned {
            "is not signed"
        } else {
            "has no valid signature of an allowed signer"
        }));
    }
    let signer = verified.stderr.lines().find_map(|line| match line.strip_prefix("[GNUPG:] GOODSIG ") {
        Some(rest) => Some(rest.split_once(' ')?.1),
        None => Some(line.strip_prefix("Good \"git\" signature for ")?.rsplit_once(" with ")?.0),
    });
    Ok(signer.unwrap_or("an allowed signer").into())
}
