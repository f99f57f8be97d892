//! Git over SSH and HTTPS, and signatures.

use super::Followed;
use crate::support::Repository;
use crate::support::https_server::{HttpsServer, PASSWORD};
use crate::support::manifests::config_map;
use crate::support::ssh_server::{SshServer, make_key};

#[test]
fn ssh_needs_a_known_host_and_an_authorized_key() {
    let (app, server) = (Followed::painted("src-ssh"), SshServer::start());
    app.write("no-hosts", "");
    make_key(&app.path("stranger"));
    let url = server.url_of(app.repo.path());
    app.ok(&format!("source add app --git {url} --branch main --known-hosts no-hosts --ssh-key stranger"));
    app.sync("").exits(1).says("Host key verification failed").says("--known-hosts");
    app.ok(&format!("source add app --known-hosts {}", server.known_hosts().display()));
    app.sync("").exits(1).says("Permission denied");
    app.ok(&format!("source add app --ssh-key {}", server.client_key().display()));
    app.sync("").exits(0);
    app.repo.edit("app/paint.yaml", "red", "blue");
    app.push("Paint it blue").exits(0);
    assert_eq!(app.colour("cm/paint"), "blue");
}

#[test]
fn https_needs_a_trusted_certificate_and_a_password_that_is_never_recorded() {
    let (app, server) = (Followed::new("src-https"), HttpsServer::start());
    let (repo, host) = (Repository::init(server.served("app")), server.host());
    repo.write("paint.yaml", &config_map("paint", "red")).commit("Begin");
    app.run(&format!("source add app --git https://reader:{PASSWORD}@{host}/app"))
        .exits(2)
        .never_says(PASSWORD);
    for url in [format!("http://{host}/app"), format!("git://{host}/app"), "ext::true".into()] {
        app.run(&format!("source add app --git {url}")).exits(2);
    }
    app.ok(&format!("source add app --git https://{host}/app --branch main"));
    app.sync("").exits(1).says("--ca-file");
    app.ok(&format!("source add app --ca-file {}", server.ca_file().display()));
    app.sync("").exits(1).says("--credentials");
    app.ok(&format!("source add app --credentials {}", server.credentials().display()));
    app.sync("").exits(0);
    assert_eq!(app.colour("cm/paint"), "red");
    app.run("log -o json").exits(0).never_says(PASSWORD);
}

#[test]
fn only_a_commit_of_an_allowed_signer_is_applied_and_its_author_is_shown_apart() {
    let app = Followed::painted("src-signed");
    app.write("signers", &format!("release@example.com {}\n", make_key(&app.path("release"))));
    make_key(&app.path("stranger"));
    app.add("--branch main --signers signers");
    app.sync("").exits(1).says("is not signed");

    let sign_with = |key| app.repo.git(&format!("config user.signingKey {}", app.path(key).display()));
    app.repo.git("config gpg.format ssh");
    app.repo.git("config commit.gpgSign true");
    sign_with("stranger");
    app.push("Sign it").exits(1).says("has no valid signature of an allowed signer");
    assert!(!app.exists("cm/paint"));
    sign_with("release");
    app.push("Sign it again").exits(0);
    app.repo.edit("app/paint.yaml", "red", "blue").commit_by("anybody", "Paint it blue");
    app.sync("").exits(0);
    app.run("why cm/paint data.colour").exits(0).says("anybody").says("signed by release@example.com");
}
