//! News that other servers bring, each with a credential of its own.

use serde_json::json;

use super::Team;
use crate::support::manifests::*;
use crate::support::receiver::hmac_sha256;
use crate::support::team::TeamServer;
use crate::support::{Cluster, Project, Repository, eventually, in_repository, linger};

#[test]
fn a_real_api_server_sends_its_audit_events_and_why_names_the_person() {
    let cluster = Cluster::with_full_audit_log();
    let (owner, oncall) =
        (Project::on(&cluster, "shop"), Project::as_user(&cluster, &cluster.admin(), "shop"));
    let server = TeamServer::of(&owner);
    owner.write("audit-token", "\u{feff}for-the-api-server\r\n");
    owner.run("daemon --audit-log webhook:audit-token").exits(2).says("needs https");
    let page = std::fs::read_to_string(in_repository("docs/hooks.md")).unwrap();
    let kubeconfig = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let kubeconfig = kubeconfig
        .replace("https://wherefore.example.com", &server.url())
        .replace("TOKEN", "for-the-api-server");
    cluster.send_audit_events(
        &kubeconfig.replace("/etc/kubernetes/wherefore-ca.crt", server.authority.to_str().unwrap()),
    );
    owner.apply(&[config_map("a", "red")], "").exits(0);
    let _daemon = owner.daemon_with(&format!("{} --audit-log webhook:audit-token", server.flags()));
    eventually("all is listed", || crate::socket::http(&owner, "GET /readyz", "").0 == 200);

    oncall.tool("kubectl", "kubeconfig", r#"patch cm/a -p {"data":{"colour":"pink"}}"#);
    owner.comes_to_say("why cm/a", &format!(" by {} (kubectl-patch)", oncall.user));
    owner.run("status").says("audit log webhook:").says("lag");

    let member = server.member(&cluster, "shop", "member");
    let send = |line: &str, token: &str, body: &str| {
        server.connect().ask(line, &[&format!("authorization: Bearer {token}")], body).status
    };
    assert_eq!(send("POST /hooks/audit", &member.token, "{}"), 401);
    assert_eq!(send("POST /hooks/audit", "for-the-api-server", "nonsense"), 400);
    assert_eq!(send("GET /v1/status", "for-the-api-server", ""), 401);
}

#[test]
fn a_push_makes_its_source_poll_and_its_credential_opens_nothing_else() {
    let secrets = |project: &mut Project| {
        project.write("github", "for-github\n");
        project.write("gitlab", "for-gitlab\n");
    };
    let flags = "--github-secret-file github --gitlab-token-file gitlab";
    let team = Team::start_with(Cluster::shared(), "team-pushes", secrets, flags);
    let repository = Repository::init(team.path("deploy"));
    repository.write("a.yaml", &config_map("a", "red")).commit("First");
    team.ok("source add team-pushes --git deploy --interval 1h");
    eventually("it is synced", || team.colour_of("a").is_some());
    let post = |path: &str, header: &str, body: &str| {
        team.server.connect().ask(&format!("POST {path}"), &[header], body).status
    };
    let signed = |key, body: &str| format!("x-hub-signature-256: sha256={}", hmac_sha256(key, body));
    let of_github = json!({"repository": {"full_name": "shop/Deploy", "clone_url": "https://git.example.com/shop/Deploy.git"}});
    let of_github = of_github.to_string();
    let of_another = of_github.replace("Deploy", "other");

    repository.edit("a.yaml", "red", "blue").commit("Blue");
    for (path, header) in [
        ("/hooks/github", signed("for-gitlab", &of_github)),
        ("/hooks/github", signed("for-github", &of_another)),
        ("/hooks/github", team.deployer().authorization()),
        ("/hooks/gitlab", "x-gitlab-token: for-github".into()),
        ("/hooks/audit", "authorization: Bearer for-gitlab".into()),
        ("/v1/sync-source", "authorization: Bearer for-gitlab".into()),
        ("/v1/sync-source", signed("for-github", &of_github)),
    ] {
        assert_eq!(post(path, &header, &of_github), 401, "{path} {header}");
    }
    assert_eq!(post("/hooks/github", &signed("for-github", &of_another), &of_another), 202);
    linger();
    assert_eq!(team.colour_of("a").unwrap(), "red");
    assert_eq!(post("/hooks/github", &signed("for-github", &of_github), &of_github), 202);
    eventually("it is blue", || team.colour_of("a").unwrap() == "blue");

    repository.edit("a.yaml", "blue", "green").commit("Green");
    let form = format!("payload={}", String::from_iter(of_github.bytes().map(|byte| format!("%{byte:02X}"))));
    assert_eq!(post("/hooks/github", &signed("for-github", &form), &form), 202);
    eventually("it is green", || team.colour_of("a").unwrap() == "green");

    repository.edit("a.yaml", "green", "pink").commit("Pink");
    let project = json!({"path_with_namespace": "shop/deploy", "git_http_url": "https://git.example.com/shop/deploy.git"});
    assert_eq!(
        post("/hooks/gitlab", "x-gitlab-token: for-gitlab", &json!({"project": project}).to_string()),
        202
    );
    eventually("it is pink", || team.colour_of("a").unwrap() == "pink");
}
