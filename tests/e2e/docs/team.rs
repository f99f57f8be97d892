//! Follows the pages for a team and for approvals. With no kubelet, a shell function does what the pod and the way to it would.

use std::os::unix::fs::symlink;

use super::{follow_text, read};
use crate::support::team::TeamServer;
use crate::support::{Cluster, Project, in_repository};

/// It takes the settings, the certificate and the account from what the page has put into the cluster.
const STAND_IN: &str = r#"
in_pod() { env -u WHEREFORE_SERVER KUBECONFIG="$HOME/pod-kubeconfig" "$@"; }
start_pod() {
    local get=(command kubectl get -n wherefore) account settings key
    account=$("${get[@]}" statefulset/wherefore -o 'jsonpath={.spec.template.spec.serviceAccountName}')
    settings=$("${get[@]}" statefulset/wherefore -o 'jsonpath={..configMap.name}')
    mkdir pod && cp kubeconfig pod-kubeconfig
    in_pod kubectl config set-credentials test --token "$(command kubectl create token "$account" -n wherefore)" >/dev/null
    for key in crt key; do "${get[@]}" secret/wherefore-tls -o "jsonpath={.data.tls\.$key}" | base64 -d >"pod/tls.$key"; done
    "${get[@]}" "configmap/$settings" -o 'jsonpath={.data.settings\.toml}' |
        sed -e 's,/etc/wherefore/tls,pod,; s,0.0.0.0:8443,127.0.0.1:PORT,; s,0.0.0.0:9464,127.0.0.1:0,' >pod/settings.toml
    KUBECONFIG="$HOME/pod-kubeconfig" wherefore daemon --settings pod/settings.toml 2>pod/log &
    until grep -qs 'listening in' pod/log; do kill -0 $! && sleep 0.1 || { cat pod/log; return 1; }; done
}
waiting() { wherefore proposals -o json | python3 -c "import json, sys; print(json.load(sys.stdin)['proposals'][0]['$1'])"; }
kubectl() {
    case "$1" in
    wait) start_pod && echo "pod/wherefore-0 condition met" ;;
    exec) in_pod "${@:6}" ;;
    port-forward) ;;
    *) command kubectl "$@" ;;
    esac
}
"#;

#[test]
fn the_pages_take_a_team_from_nothing_to_a_first_change_and_a_first_approved_one() {
    let cluster = Cluster::start();
    let project = Project::as_user(&cluster, &cluster.admin(), "default");
    symlink(in_repository("deploy"), project.path("deploy")).unwrap();
    let port = TeamServer::of(&project).url().rsplit(':').next().unwrap().to_owned();
    project.write("stand-in.sh", &STAND_IN.replace("PORT", &port));
    let of_proposal = regex_lite::Regex::new(r"(?m)^(\$ wherefore \w+) \d+( --digest \w+)?").unwrap();
    let approvals = read("docs/approvals.md");
    let approvals = of_proposal.replace_all(&approvals, |found: &regex_lite::Captures| {
        format!("{} $(waiting id){}", &found[1], found.get(2).map_or("", |_| " --digest $(waiting digest)"))
    });
    let page = (read("docs/team.md") + &approvals).replace("localhost:8443", &format!("localhost:{port}"));
    // Only in a pod does a cluster have no context.
    let page = page.replace("Target: kube\n", "Target: kube:test\n");
    follow_text("docs/team.md", &format!("```console\n$ . stand-in.sh\n```\n{page}"), &project);
}
