//! A history of two teams. All that is the other team's has the marker in it, and much of ours leads there.

use std::sync::OnceLock;

use crate::support::identity_provider::IdentityProvider;
use crate::support::manifests::*;
use crate::support::stacks::stack;
use crate::support::team::{Account, Member, TeamServer};
use crate::support::{Cluster, Daemon, FakeAws, Kubelet, Project, Repository, eventually};

pub const MARKER: &str = "zebra";
const KINDS: &str = "configmaps,deployments,replicasets,pods";

pub struct TwoTeams {
    _daemon: Daemon,
    pub owner: Project,
    pub server: TeamServer,
    pub identity_provider: Option<IdentityProvider>,
    /// May get the usual kinds in `shop`, as the group `shop` may, and has every verb on the set `shop`.
    pub member: Member,
    _kubelet: Kubelet,
    _aws: FakeAws,
    pub cluster: Cluster,
}

impl TwoTeams {
    /// For the tests that only ask.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<TwoTeams> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(false))
    }

    pub fn start(signs_browsers_in: bool) -> Self {
        let (cluster, aws) = (Cluster::with_full_audit_log(), FakeAws::start());
        let (owner, kubelet) = (aws.serving(Project::on(&cluster, "shop")), Kubelet::start(&cluster));
        cluster.kubectl(&["create", "namespace", MARKER]);
        let server = TeamServer::of(&owner);
        let identity_provider = signs_browsers_in.then(|| IdentityProvider::start(&server, 3600));
        let sign_in = identity_provider.as_ref().map(IdentityProvider::flags).unwrap_or_default();
        let log = cluster.audit_log();
        let daemon = owner.daemon_with(&format!(
            "{} {sign_in} --observe deploy,rs,pods,cm,hpa,namespaces --audit-log {}",
            server.flags(),
            log.display()
        ));
        eventually("all is listed", || crate::socket::http(&owner, "GET /readyz", "").0 == 200);
        Account::create(&cluster, "shop", "deploy").allow(
            &cluster,
            "shop",
            "*",
            "configmaps,secrets,deployments",
        );
        let member = server.member(&cluster, "shop", "member");
        let bindings = [
            ("rolebinding", member.account.allow(&cluster, "shop", "get", KINDS)),
            (
                "clusterrolebinding",
                member.account.allow(&cluster, "", "get,plan,apply,admin,approve", "sets/shop"),
            ),
        ];
        let add_group =
            r#"[{"op": "add", "path": "/subjects/-", "value": {"kind": "Group", "name": "shop"}}]"#;
        for (kind, name) in bindings {
            cluster.kubectl(&["patch", kind, &name, "-n", "shop", "--type=json", "-p", add_group]);
        }
        make_theirs(&owner, &cluster);
        make_ours(&owner, &cluster);
        Self {
            _daemon: daemon,
            owner,
            server,
            identity_provider,
            member,
            _kubelet: kubelet,
            _aws: aws,
            cluster,
        }
    }

    pub fn pod(&self) -> String {
        self.cluster.kubectl(&["get", "pods", "-n", "shop", "-o", "name"]).lines().next().unwrap().into()
    }
}

fn make_theirs(owner: &Project, cluster: &Cluster) {
    let web = deployment("web").replace("nginx:1", "zebra:1");
    let documents =
        [config_map("settings", "zebra-1"), config_map("zebra-gone", "x"), secret("login", "x"), web];
    owner.write("zebra.yaml", &documents.concat());
    owner.ok("apply -f zebra.yaml --set zebra -n zebra -m zebra-first --actor zebra-person --wait");
    owner.ok("delete cm/zebra-gone -n zebra -m zebra-tidy");
    cluster.kubectl(&["patch", "cm/settings", "-n", MARKER, "-p", r#"{"data": {"colour": "zebra-drift"}}"#]);
    owner.comes_to_say("why cm/settings -n zebra", "a repair of drift");
    owner.ok("configure --set zebra --rule cm/zebra-*:on-drift=report");
    owner.ok("pause --set zebra -m zebra-pause");
    owner.write("zebra.yaml", &stack("zebra-stack", "zebra"));
    owner.ok("apply -f zebra.yaml --set zebra-stacks");
    owner.write("zebra.yaml", &config_map("settings", "zebra"));
    owner.ok("apply -f zebra.yaml --set zebra-files --target dir:zebra-folder");
    let repository = Repository::init(owner.path("zebra-repository"));
    repository.write("zebra.yaml", &config_map("zebra-synced", "zebra-1")).commit("zebra-first");
    owner.ok("source add zebra-source --git zebra-repository -n zebra");
    owner.ok("source sync zebra-source");
    repository.edit("zebra.yaml", "zebra-1", "zebra-2").commit("zebra-second");
    owner.ok("source sync zebra-source");
    owner.ok("configure --set zebra-stacks --approval always");
    owner.run("forget --set zebra-stacks -m zebra-proposal").exits(1).says("waits for approval");
}

fn make_ours(owner: &Project, cluster: &Cluster) {
    // The Secret is in our set and our namespace, and not ours to get.
    let ours = |colour, key: &str| {
        let settings = immutable(config_map("settings", colour));
        [
            settings,
            secret("login", "x").replace("password", key),
            secret("zebra-token", "x"),
            deployment("web"),
        ]
    };
    owner.apply(&ours("red", "zebra-key"), "--set shop -m first --wait").exits(0);
    owner.apply(&ours("blue", "zebra-other-key"), "--set shop -m second --wait").exits(0);
    owner.ok("configure --set shop --service-account shop/deploy");
    owner.ok("configure --set shop --approval always");
    owner.apply(&[secret("zebra-token", "proposed"), config_map("proposed", "red")], "--set shop").exits(1);
    owner.ok("configure --set shop --unset approval");
    let autoscaler =
        ["autoscale", "deployment/web", "-n", "shop", "--name=zebra-autoscaler", "--min=3", "--max=3"];
    cluster.kubectl(&autoscaler);
    owner.comes_to_say("why deploy/web spec.replicas -n shop", "zebra-autoscaler");

    // Our object waits for one of theirs, which its own manifest does not name.
    let hook = with_annotations(
        in_namespace(workload("Job", "zebra-hook", "slow"), MARKER),
        "helm.sh/hook: pre-install",
    );
    owner.apply(&[hook, config_map("waiting", "red")], "--set both -m both --timeout 2s").exits(1);
    owner.run("status cm/waiting").says("zebra-hook");
}
