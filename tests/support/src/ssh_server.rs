//! OpenSSH's server on loopback, which lets one key in.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use crate::command::{installed, isolated, output_of, tool};
use crate::process::{Process, SERVER_POLL, ServerFolder, free_port, start_with_retries};

pub struct SshServer {
    _process: Process,
    folder: ServerFolder,
    port: u16,
}

/// Writes a key with no passphrase, and returns its public half.
pub fn make_key(file: &Path) -> String {
    let mut keygen = tool("ssh-keygen", file.parent().unwrap());
    output_of(keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(file)).unwrap();
    fs::read_to_string(file.with_extension("pub")).unwrap().trim().into()
}

impl SshServer {
    pub fn start() -> Self {
        start_with_retries("sshd", || {
            let (folder, port) = (ServerFolder::new("sshd"), free_port());
            let home = folder.path();
            let host_key = make_key(&home.join("host"));
            make_key(&home.join("client"));
            fs::write(home.join("known_hosts"), format!("[127.0.0.1]:{port} {host_key}\n")).unwrap();
            fs::write(home.join("passwd"), format!("git:x:1000:1000::{}:/bin/sh\n", home.display())).unwrap();
            // As a user of its own namespace, it needs no account of the machine, and no folder to confine itself to.
            let mut sshd = isolated("unshare", home);
            sshd.args(["--map-user=1000", "--map-group=1000", "--keep-caps", "--mount", "sh", "-c"]);
            sshd.args([r#"mount --bind passwd /etc/passwd && exec "$@""#, "sh"]).arg(installed("bin/sshd"));
            sshd.args(["-D", "-e", "-f", "/dev/null", "-p", &port.to_string(), "-h"]).arg(home.join("host"));
            sshd.args(["-oListenAddress=127.0.0.1", "-oPidFile=none", "-oAuthorizedKeysFile=client.pub"]);
            sshd.args(["-oStrictModes=no", "-oPerSourcePenalties=no"]);
            let mut process = Process::spawn_logged(&mut sshd, &home.join("log"));
            process.wait_until(SERVER_POLL, || TcpStream::connect(("127.0.0.1", port)).is_ok())?;
            Ok(Self { _process: process, folder, port })
        })
    }

    pub fn url_of(&self, repository: &Path) -> String {
        format!("ssh://git@127.0.0.1:{}{}", self.port, repository.display())
    }

    pub fn client_key(&self) -> PathBuf {
        self.folder.path().join("client")
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.folder.path().join("known_hosts")
    }
}
