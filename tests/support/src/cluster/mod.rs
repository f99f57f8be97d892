//! A real etcd and kube-apiserver on loopback, with an audit log that says what each user asked of them.

mod audit;
mod etcd_backup;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::command::{input, output_of, tool};
use crate::process::{Process, SERVER_POLL, ServerFolder, free_port, read_log, start_with_retries};

const NO_FSYNC: &str = "--unsafe-no-fsync";
const TOKEN_WEBHOOK: &str = "token-webhook";
const AUDIT_WEBHOOK: &str = "audit-webhook";
const USERS_PER_ROLE: usize = 1000;
/// The user behind [`Cluster::kubectl`] and the controllers, left out of the audit log.
const HARNESS: &str = "harness";
/// What rolls workloads out and clears them away. A Pod is refused until its namespace has a ServiceAccount.
const WORKLOAD_CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,job,ttl-after-finished,\
    serviceaccount,garbagecollector,namespace,pvc-protection,pv-protection";

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub token: String,
}

pub struct Cluster {
    // Fields drop in this order: clients before their servers, and the folder last.
    controllers: Mutex<Vec<Process>>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Option<Process>>,
    folder: ServerFolder,
    etcd_url: String,
    port: u16,
    token_suffix: String,
    users_handed_out: AtomicUsize,
}

impl Cluster {
    /// A cluster of the test's own, for one that stops the server or changes what all namespaces share.
    pub fn start() -> Self {
        Self::start_with(&[NO_FSYNC])
    }

    pub fn start_with(etcd_flags: &[&str]) -> Self {
        start_with_retries("the cluster", || Self::try_start(etcd_flags, None, &audit::policy()))
    }

    /// A cluster of the test's own that asks the webhook at this URL about each token that it does not know.
    pub(crate) fn with_token_webhook(url: &str) -> Self {
        start_with_retries("the cluster", || Self::try_start(&[NO_FSYNC], Some(url), &audit::policy()))
    }

    /// The one cluster that the tests of this process share.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// A cluster of the test's own with the controllers of workloads. Their Pods need a [`Kubelet`](crate::Kubelet).
    pub fn with_workloads() -> Self {
        let cluster = Self::start();
        cluster.start_controllers(WORKLOAD_CONTROLLERS);
        cluster
    }

    /// Like [`Cluster::with_workloads`], but shared, so each test keeps its kubelet to its own namespace.
    pub fn shared_with_workloads() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(Self::with_workloads)
    }

    /// A cluster of the test's own whose audit log has every write in full, and whose controllers have an account each.
    pub fn with_full_audit_log() -> Self {
        let cluster =
            start_with_retries("the cluster", || Self::try_start(&[NO_FSYNC], None, &audit::full_policy()));
        let flags = ["--use-service-account-credentials", "--horizontal-pod-autoscaler-sync-period=1s"];
        cluster.start_controllers_with(
            &format!("{WORKLOAD_CONTROLLERS},cronjob,horizontalpodautoscaling"),
            &flags,
        );
        cluster
    }

    fn try_start(
        etcd_flags: &[&str],
        token_webhook: Option<&str>,
        audit_policy: &Value,
    ) -> Result<Self, String> {
        let folder = ServerFolder::new("cluster");
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let cluster = Self {
            controllers: Mutex::default(),
            api_server: Mutex::default(),
            etcd: Some(start_etcd(folder.path(), &etcd_url, etcd_flags)?).into(),
            folder,
            etcd_url,
            port: free_port(),
            token_suffix: uuid::Uuid::new_v4().simple().to_string(),
            users_handed_out: AtomicUsize::new(0),
        };
        cluster.write_server_files(audit_policy);
        if let Some(url) = token_webhook {
            let mut kubeconfig =
                cluster.kubeconfig_trusting(json!({}), &cluster.harness(), TOKEN_WEBHOOK, None);
            kubeconfig["clusters"][0]["cluster"]["server"] = url.into();
            fs::write(cluster.path(TOKEN_WEBHOOK), kubeconfig.to_string()).unwrap();
        }
        cluster.try_start_server()?;
        Ok(cluster)
    }

    fn write_server_files(&self, audit_policy: &Value) {
        let line = |name: &str, groups| format!("{},{name},{name},\"{groups}\"\n", self.user(name).token);
        let mut tokens = line(HARNESS, "system:masters");
        for number in 0..USERS_PER_ROLE {
            tokens += &line(&format!("admin-{number}"), "audited,system:masters");
            tokens += &line(&format!("user-{number}"), "audited");
        }
        fs::write(self.path("tokens"), tokens).unwrap();

        fs::write(self.path("audit-policy.json"), audit_policy.to_string()).unwrap();

        let authority = json!({"certificate-authority": self.path("apiserver.crt")});
        let kubeconfig = self.kubeconfig_trusting(authority, &self.user(HARNESS), HARNESS, None);
        fs::write(self.path("kubeconfig"), kubeconfig.to_string()).unwrap();
    }

    /// Kills the API server, and leaves etcd running.
    pub fn stop_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    /// Starts the API server again with the same port, certificate and data, and waits until it is ready.
    pub fn start_server(&self) {
        self.stop_server();
        self.try_start_server().unwrap_or_else(|failure| panic!("{failure}"));
    }

    /// Starts the API server again, with this kubeconfig for its audit webhook.
    pub fn send_audit_events(&self, kubeconfig: &str) {
        fs::write(self.path(AUDIT_WEBHOOK), kubeconfig).unwrap();
        self.start_server();
    }

    fn try_start_server(&self) -> Result<(), String> {
        let flags = [
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            // Otherwise the server would dial the cluster IP of a webhook or APIService, which is not on loopback.
            "--enable-aggregator-routing=true",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--cert-dir=.",
            // The server writes its self-signed key before it reads these, so one key does for all.
            "--service-account-key-file=apiserver.key",
            "--service-account-signing-key-file=apiserver.key",
            "--service-account-issuer=https://localhost",
            "--token-auth-file=tokens",
            &format!(
                "--client-ca-file={}",
                crate::in_repository("tests/support/version-1-client.pem").display()
            ),
            "--authorization-mode=RBAC",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
        ];
        let webhook = format!("--authentication-token-webhook-config-file={TOKEN_WEBHOOK}");
        let webhook = self.path(TOKEN_WEBHOOK).exists().then_some(webhook.as_str());
        let audit =
            [&format!("--audit-webhook-config-file={AUDIT_WEBHOOK}"), "--audit-webhook-batch-max-wait=1s"];
        let audit = if self.path(AUDIT_WEBHOOK).exists() { &audit[..] } else { &[] };
        let mut server =
            spawn("kube-apiserver", self.folder.path(), &[&flags, webhook.as_slice(), audit].concat());
        let answers = |path| self.try_kubectl(&["get", "--request-timeout=10s", "--raw", path]).is_ok();
        server.wait_until(SERVER_POLL, || self.path("apiserver.key").exists())?;
        server.wait_until(SERVER_POLL, || answers("/readyz") && answers("/api/v1/namespaces/default"))?;
        *self.api_server.lock().unwrap() = Some(server);
        Ok(())
    }

    /// Makes etcd forget its history. After the next restart, a watch from any earlier version gets 410.
    pub fn compact(&self) {
        let etcdctl = |args: &[&str]| {
            let mut command = tool("etcdctl", self.folder.path());
            command.args(["--endpoints", &self.etcd_url, "--write-out=json"]).args(args);
            output_of(&mut command).unwrap_or_else(|stderr| panic!("etcdctl {args:?}: {stderr}"))
        };
        // The write leaves behind even a watcher that had seen everything.
        let reply: Value = serde_json::from_str(&etcdctl(&["put", "/compacted", "yes"])).unwrap();
        etcdctl(&["compact", "--physical", &reply["header"]["revision"].to_string()]);
    }

    /// Runs kube-controller-manager with a list such as `namespace,garbagecollector` while the cluster lives.
    pub fn start_controllers(&self, list: &str) {
        self.start_controllers_with(list, &[]);
    }

    fn start_controllers_with(&self, list: &str, more_flags: &[&str]) {
        let flags = [
            &format!("--controllers={list}"),
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=apiserver.crt",
            "--service-account-private-key-file=apiserver.key",
            "--flex-volume-plugin-dir=volume-plugins",
            "--v=1",
        ];
        let mut controllers = self.controllers.lock().unwrap();
        let log = self.path(&format!("kube-controller-manager-{}.log", controllers.len()));
        let mut server = Process::spawn_logged(
            tool("kube-controller-manager", self.folder.path()).args(flags).args(more_flags),
            &log,
        );
        let has_started = || read_log(&log).contains("Started controller");
        server.wait_until(SERVER_POLL, has_started).unwrap_or_else(|failure| panic!("{failure}"));
        controllers.push(server);
    }

    /// Of etcd, and of the API server if it runs.
    pub fn process_ids(&self) -> Vec<u32> {
        [&self.etcd, &self.api_server]
            .iter()
            .filter_map(|server| server.lock().unwrap().as_ref().map(Process::id))
            .collect()
    }

    /// A user with every right, whose name no other test has.
    pub fn admin(&self) -> User {
        self.next_user("admin")
    }

    /// A user with no rights until the test binds a role to its name.
    pub fn unprivileged(&self) -> User {
        self.next_user("user")
    }

    pub(crate) fn harness(&self) -> User {
        self.user(HARNESS)
    }

    fn next_user(&self, role: &str) -> User {
        let number = self.users_handed_out.fetch_add(1, Ordering::Relaxed);
        assert!(number < USERS_PER_ROLE, "the cluster has run out of users: raise USERS_PER_ROLE");
        self.user(&format!("{role}-{number}"))
    }

    fn user(&self, name: &str) -> User {
        User { name: name.to_owned(), token: format!("{name}-{}", self.token_suffix) }
    }

    /// A self-contained kubeconfig. Its cluster and user take the context's name, so two can be merged.
    pub fn kubeconfig(&self, user: &User, context: &str, namespace: Option<&str>) -> Value {
        let certificate = BASE64_STANDARD.encode(fs::read(self.path("apiserver.crt")).unwrap());
        self.kubeconfig_trusting(json!({"certificate-authority-data": certificate}), user, context, namespace)
    }

    fn kubeconfig_trusting(
        &self,
        mut cluster: Value,
        user: &User,
        name: &str,
        namespace: Option<&str>,
    ) -> Value {
        cluster["server"] = format!("https://127.0.0.1:{}", self.port).into();
        let mut context = json!({"cluster": name, "user": name});
        if let Some(namespace) = namespace {
            context["namespace"] = namespace.into();
        }
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": context}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": user.token}}],
        })
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.kubectl_stdin(args, "")
    }

    /// kubectl's standard output, or its standard error if it failed.
    pub fn try_kubectl(&self, args: &[&str]) -> Result<String, String> {
        output_of(tool("kubectl", self.folder.path()).args(args))
    }

    #[track_caller]
    pub fn kubectl_stdin(&self, args: &[&str], text: &str) -> String {
        match output_of(tool("kubectl", self.folder.path()).args(args).stdin(input(text))) {
            Ok(stdout) => stdout,
            Err(stderr) => panic!("kubectl {}: {stderr}", args.join(" ")),
        }
    }

    /// The live object with its managedFields. The namespace is ignored for kinds that have none.
    #[track_caller]
    pub fn get(&self, resource: &str, namespace: &str) -> Option<Value> {
        let args =
            ["get", resource, "-n", namespace, "-o", "json", "--ignore-not-found", "--show-managed-fields"];
        let stdout = self.kubectl(&args);
        (!stdout.is_empty()).then(|| serde_json::from_str(&stdout).unwrap())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }
}

/// For a stand-in's own requests.
pub(crate) async fn connect(kubeconfig: Value) -> Client {
    let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    // kube takes one from the environment, and the server is on loopback.
    config.proxy_url = None;
    Client::try_from(config).unwrap()
}

fn spawn(name: &str, folder: &Path, flags: &[&str]) -> Process {
    Process::spawn_logged(tool(name, folder).args(flags), &folder.join(format!("{name}.log")))
}

fn start_etcd(folder: &Path, url: &str, more_flags: &[&str]) -> Result<Process, String> {
    let flags = [
        &format!("--listen-client-urls={url}"),
        &format!("--advertise-client-urls={url}"),
        &format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
        "--data-dir=etcd",
        // Even a lone member waits for an election.
        "--heartbeat-interval=10",
        "--election-timeout=100",
    ];
    let mut etcd = spawn("etcd", folder, &[&flags, more_flags].concat());
    // etcd makes this folder only once it holds its ports; an open port might be another test's etcd.
    etcd.wait_until(SERVER_POLL, || folder.join("etcd/member").exists())?;
    Ok(etcd)
}
