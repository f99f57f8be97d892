//! Nothing in a request or on a command line is passed over. What is refused records nothing, and touches nothing.

use serde_json::{Value, json};

use crate::socket::http;
use crate::support::manifests::*;
use crate::support::stacks::{cluster_config, undrained};
use crate::support::{Aws, Daemon, Project, eventually};

const FILE: &str = "out/default/configmap/a.yaml";

/// A daemon that keeps the red ConfigMap `a` in the folder `out`.
struct Served {
    _daemon: Daemon,
    project: Project,
}

impl Served {
    fn new() -> Self {
        let project = Project::without_cluster();
        let daemon = project.daemon();
        project.apply(&[config_map("a", "red")], "--target dir:out --set app").exits(0);
        project.reaches("cm/a", "in-sync");
        Self { _daemon: daemon, project }
    }

    fn folder(&self) -> String {
        self.project.path("out").canonicalize().unwrap().display().to_string()
    }

    /// A sound request to make `a` blue, with these members put in.
    fn apply(&self, members: Value) -> Value {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"colour": "blue"}});
        let sound = json!({
            "manifests": [{"object": object, "source": {"file": "app.yaml", "line": 1}}],
            "location": {"kind": "directory", "path": self.folder()},
            "default_namespace": "default",
            "options": {"set": "app"},
        });
        with(sound, members)
    }

    #[track_caller]
    fn refuses(&self, request: &str, body: impl ToString, problem: &str) {
        let (events, file) = (self.project.events(), self.project.read(FILE));
        refuses(&self.project, request, &body.to_string(), problem);
        assert_eq!((self.project.events(), self.project.read(FILE)), (events, file), "{request}");
    }

    #[track_caller]
    fn accepts(&self, request: &str, body: impl ToString) {
        let (code, answer) = http(&self.project, request, &body.to_string());
        assert_eq!(code, 200, "{request}: {answer}");
    }
}

#[track_caller]
fn refuses(project: &Project, request: &str, body: &str, problem: &str) {
    let is_unknown =
        ["nothing is known", "nothing has been applied"].iter().any(|words| problem.starts_with(words));
    let (code, answer) = http(project, request, body);
    assert_eq!(
        (code, &answer["error"]["class"]),
        (if is_unknown { 404 } else { 400 }, &json!("input")),
        "{request}, for `{problem}`: {answer}"
    );
    assert!(answer["error"]["message"].as_str().unwrap().contains(problem), "no `{problem}` in {answer}");
}

fn with(mut object: Value, members: Value) -> Value {
    object.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    object
}

fn about_a(members: Value) -> Value {
    with(json!({"resources": [{"resource": "cm/a"}], "message": "why"}), members)
}

fn account(region: &str) -> Value {
    json!({"kind": "aws", "account": "123456789012", "region": region})
}

fn cluster() -> Value {
    json!({"kind": "kubernetes", "context": "test", "identity": {"endpoint": "ab".repeat(32)}})
}

#[test]
fn an_unknown_member_is_refused_by_its_path_at_every_depth() {
    let served = Served::new();
    let misspelt = json!({"resources": [{"resource": "cm/a", "namspace": "x"}]});
    served.refuses("POST /v1/delete", misspelt, "resources[0].namspace");
    served.refuses("POST /v1/rollback", json!({"to": "4", "caller": {"taget": "kube"}}), "caller.taget");
    let stray =
        json!({"location": with(account("eu-west-1"), json!({"profile": "x"})), "cluster": "c", "name": "n"});
    served.refuses("POST /v1/delete", about_a(json!({"strays": [stray]})), "strays[0].location.profile");

    let mut committed = served.apply(json!({}));
    committed["manifests"][0]["source"]["commit"] = json!({"id": "abc", "dirty": false});
    for (mut body, pointer, member, path) in [
        (committed.clone(), "/manifests/0", "namespace", "manifests[0].namespace"),
        (committed.clone(), "/manifests/0/source", "comit", "manifests[0].source.comit"),
        (committed.clone(), "/manifests/0/source/commit", "branch", "manifests[0].source.commit.branch"),
        (committed.clone(), "/options", "existing", "options.existing"),
        // Another kind of location has this one.
        (committed.clone(), "/location", "context", "location.context"),
        (
            served.apply(json!({"location": cluster()})),
            "/location/identity",
            "uuid",
            "location.identity.uuid",
        ),
    ] {
        body.pointer_mut(pointer).unwrap()[member] = json!("x");
        served.refuses("POST /v1/apply", &body, path);
        served.refuses("POST /v1/plan", &body, path);
    }
    committed["manifests"][0]["object"]["anything"] = json!([{"at": "all"}]);
    served.accepts("POST /v1/apply", committed);
    assert!(served.project.read(FILE).contains("blue"));
}

#[test]
fn a_repeated_member_and_an_array_for_an_object_are_refused() {
    let served = Served::new();
    for (body, problem) in [
        (r#"{"resources": [["cm/a"]]}"#, "resources[0] must be an object"),
        (r#"[[{"resource": "cm/a"}]]"#, "the body must be an object"),
        (r#"{"resources": [{"resource": "cm/a"}], "patience": [true]}"#, "patience must be an object"),
        (
            r#"{"resources": [{"resource": "cm/b", "r\u0065source": "cm/a"}]}"#,
            "resources[0].resource appears twice",
        ),
        (r#"{"resources": [{"resource": "cm/a", "namespace": 7}]}"#, "resources[0].namespace: invalid type"),
        (r#"{"resources": [{"resource": "cm/a"}]} {"dry_run": true}"#, "trailing characters"),
    ] {
        served.refuses("POST /v1/delete", body, problem);
    }
    let as_array = served.apply(json!({"location": ["directory", served.folder()]}));
    served.refuses("POST /v1/apply", as_array, "location must be an object");
    let edited = |to: &str| served.apply(json!({})).to_string().replace(r#""blue""#, to);
    let twice = edited(r#""blue", "colour": "green""#);
    served.refuses("POST /v1/apply", twice, "manifests[0].object.data.colour appears twice");
    served.refuses("POST /v1/apply", edited(&("[".repeat(100_000) + &"]".repeat(100_000))), "malformed");
}

#[test]
fn a_route_takes_only_its_own_parameters_once() {
    let served = Served::new();
    served.refuses("POST /v1/apply?dry_run=true", served.apply(json!({})), "no parameter dry_run");
    served.refuses("POST /v1/delete?namespace=x", about_a(json!({})), "no parameter namespace");
    served.refuses("GET /v1/status", json!({"namespace": "x"}), "takes no body");
    for (query, problem) in [
        ("/v1/graph?set=app", "no parameter set"),
        ("/v1/status?to=1", "no parameter to"),
        ("/v1/blame?resource=cm/a&desired=true", "no parameter desired"),
        ("/v1/why?resource=cm/a&until=1", "no parameter until"),
        ("/v1/log?field=data", "no parameter field"),
        ("/v1/log?region=eu-west-1", "no parameter region"),
        ("/v1/sets?namespace=x", "no parameter namespace"),
        ("/v1/progress?at=1", "no parameter at"),
        ("/v1/daemon?at=1", "no parameter at"),
        ("/readyz?at=1", "no parameter at"),
        ("/v1/log?set=app&set=other", "set appears twice"),
        ("/v1/diff?from=1&to=2&at=3", "duplicate"),
        ("/v1/log?wait=true&until=2", "wait cannot"),
        ("/v1/log?set=", "set is empty"),
        ("/v1/status?namespace=", "namespace is empty"),
        ("/v1/log?target=out", "not the name of a target"),
        ("/v1/status?cluster_uid=x", "needs cluster_endpoint"),
        ("/v1/show?resource=cm/default/a&namespace=x", "not in namespace x"),
    ] {
        served.refuses(&format!("GET {query}"), "", problem);
    }
    let (code, answer) = http(&served.project, "GET /v1/apply", "");
    assert_eq!((code, &answer["error"]["class"]), (405, &json!("input")));
}

#[test]
fn a_selection_beside_an_event_must_fit_it() {
    let served = Served::new();
    served.project.apply(&[config_map("b", "red")], "--target dir:out").exits(0);
    served.project.reaches("cm/b", "in-sync");
    let first: Value =
        served.project.events().into_iter().find(|event| event["resource"]["name"] == "a").unwrap();
    let query = format!("GET /v1/why-event?event={}", first["seq"]);
    served.accepts(&format!("{query}&resource=cm/a&namespace=default&target=dir:{}", served.folder()), "");
    served.refuses(&format!("{query}&namespace=x"), "", "is about ConfigMap default/a");
    served.refuses(&format!("{query}&resource=cm/b"), "", "is about ConfigMap default/a");
    served.refuses(&format!("{query}&target=kube:x"), "", "nothing has been applied to kube:x");
}

#[test]
fn only_a_delete_takes_the_members_of_a_delete() {
    let served = Served::new();
    let stray = json!({"location": account("eu-west-1"), "cluster": "c", "name": "n"});
    for route in ["forget", "pause", "resume"] {
        for (members, member) in [
            (json!({"allow_cascade": true}), "allow_cascade"),
            (json!({"allow_cascade": ["cm/a"]}), "allow_cascade"),
            (json!({"strays": [stray]}), "strays"),
            (json!({"dry_run": true}), "dry_run"),
            (json!({"patience": {"wait": true}}), "patience.wait"),
            (json!({"patience": {"timeout_ms": 1}}), "patience.timeout_ms"),
        ] {
            // It does what the pause held back.
            let is_taken = route == "resume" && !["allow_cascade", "strays"].contains(&member);
            if is_taken || (route, member) == ("pause", "dry_run") {
                continue;
            }
            served.refuses(
                &format!("POST /v1/{route}"),
                about_a(members),
                &format!("does not take {member}"),
            );
        }
    }
    for message in [Value::Null, json!(" ")] {
        served.refuses("POST /v1/pause", about_a(json!({"message": message})), "needs a message");
    }
    served.refuses("POST /v1/pause", about_a(json!({"message": "m".repeat(200_000)})), "128 KiB");
}

#[test]
fn members_at_their_defaults_are_taken_by_every_route() {
    let served = Served::new();
    let patience = json!({"wait": false, "timeout_ms": 300_000, "ticket": null});
    let defaults = about_a(json!({"allow_cascade": false, "strays": [], "patience": patience}));
    for route in ["pause", "resume", "delete"] {
        served.accepts(&format!("POST /v1/{route}"), &defaults);
    }
    assert!(!served.project.path(FILE).exists());
    served.accepts(
        "POST /v1/plan",
        served.apply(json!({"accounts": [], "message": "why", "patience": patience})),
    );
    for query in ["status?context_namespace=x", "diff?from=1&at=2", "diff?from=1&to=2", "sets?at=2"] {
        served.accepts(&format!("GET /v1/{query}"), "");
    }
}

#[test]
fn a_change_names_its_resources_validly() {
    let served = Served::new();
    served.refuses("POST /v1/delete", json!({"resources": []}), "resources is empty");
    served.refuses(
        "POST /v1/delete",
        json!({"resources": [{"namespace": "default"}]}),
        "resources[0].resource",
    );
    for (members, problem) in [
        (json!({"resource": ""}), "does not name a resource"),
        (json!({"namespace": ""}), "nothing is known"),
        (json!({"namespace": "a/b"}), "namespace is not a valid name"),
        (json!({"target": ""}), "not the name of a target"),
        (json!({"target": "dir:out"}), "not the name of a target"),
        (json!({"region": ""}), "not the name of a region"),
        (json!({"context": ""}), "context is empty"),
        (json!({"cluster_uid": "x"}), "needs cluster_endpoint"),
    ] {
        let selection = with(json!({"resource": "cm/a"}), members);
        served.refuses("POST /v1/delete", json!({"resources": [selection]}), problem);
    }
    for (members, problem) in [
        (json!({"set": ""}), "set is empty"),
        (json!({"caller": {"cluster_uid": "x"}}), "caller: cluster_uid needs"),
        (json!({"caller": {"region": "eu-west-1"}}), "caller.region"),
    ] {
        served.refuses("POST /v1/rollback", with(json!({"to": "4"}), members), problem);
    }
}

#[test]
fn an_apply_names_its_place_as_a_command_would() {
    let served = Served::new();
    let (out, project) = (served.folder(), &served.project);
    std::os::unix::fs::symlink(&out, project.path("link")).unwrap();
    let beside = |name: &str| format!("{}{name}", out.strip_suffix("out").unwrap());
    for (path, problem) in [
        ("out".into(), "is not absolute"),
        (format!("{out}/"), "is not normalised"),
        (format!("{out}/../out"), "is not normalised"),
        (beside("./out"), "is not normalised"),
        (beside("link/new"), "symbolic link"),
        (beside("app.yaml"), "cannot be a target folder"),
    ] {
        let members = json!({"location": {"kind": "directory", "path": path}, "options": {}});
        served.refuses("POST /v1/apply", served.apply(members), problem);
    }
    let source = json!({"file": "app.yaml", "line": 1});
    let stack = json!({"apiVersion": "wherefore.dev/v1", "kind": "Stack", "spec": {"region": "eu-west-1"}});
    let (stacks, region) = (json!([{"object": stack, "source": source}]), account("eu-west-1"));
    for (members, problem) in [
        (json!({"default_namespace": ""}), "default_namespace"),
        (json!({"options": {"set": ""}}), "not a valid set name"),
        (json!({"location": region}), "location: only stacks go to AWS"),
        (json!({"location": with(cluster(), json!({"context": ""}))}), "location: context is empty"),
        (json!({"location": cluster(), "options": {"reveal_secrets": true}}), "needs a directory"),
        (json!({"accounts": [cluster()]}), "accounts[0]: its kind must be aws"),
        (json!({"accounts": [account("Europe")]}), "accounts[0]: region"),
        (json!({"accounts": [with(account("eu-west-1"), json!({"account": ""}))]}), "accounts[0]: account"),
        (json!({"accounts": [region, region]}), "accounts[1]: region eu-west-1 appears twice"),
        (json!({"accounts": [region]}), "a directory takes no accounts"),
        (json!({"accounts": [region], "location": cluster()}), "where the input has no stack"),
        (json!({"manifests": stacks, "location": cluster()}), "app.yaml:1: accounts has none for region"),
    ] {
        served.refuses("POST /v1/apply", served.apply(members), problem);
    }
}

#[test]
fn a_stray_is_deleted_only_if_aws_has_it_as_described() {
    let project = Aws::eksctl_cluster("socket");
    let owner = Aws::project();
    owner.apply(&[cluster_config("socket", &["name: stacked"])], "").exits(0);
    let target = owner.json("status")["resources"][0]["id"]["target"].take();
    let [_, account, region] = Vec::from_iter(target.as_str().unwrap().split(':'))[..] else {
        panic!("{target}")
    };
    let _daemon = project.daemon();
    let location = json!({"kind": "aws", "account": account, "region": region});
    let sound = json!({"location": location, "cluster": "socket", "name": "stacked", "stack": "eksctl-socket-nodegroup-stacked"});
    let request = |strays: &[&Value]| json!({"resources": [], "strays": strays}).to_string();
    for (members, problem) in [
        (json!({"stack": "eksctl-socket-cluster"}), "the stack of nodegroup stacked is"),
        (json!({"stack": null}), "the stack of nodegroup stacked is"),
        (json!({"name": "other"}), "has no nodegroup other"),
        (json!({"name": ""}), "strays[0]: name"),
        (json!({"location": {"kind": "directory", "path": project.path("out")}}), "strays[0]: location"),
    ] {
        refuses(&project, "POST /v1/delete", &request(&[&with(sound.clone(), members)]), problem);
    }
    refuses(&project, "POST /v1/delete", &request(&[&sound, &sound]), "appears twice");
    assert!(project.events().is_empty());
    assert_eq!(Aws::stack("eksctl-socket-cluster")["StackStatus"], "CREATE_COMPLETE");
    assert_eq!(Aws::nodegroups("socket"), ["stacked"]);

    project.write("app.yaml", &undrained(cluster_config("socket", &["name: web"])));
    project.ok("delete -f app.yaml --only-missing --approve stacked");
    eventually("it is gone", || Aws::nodegroups("socket").is_empty());
}

#[test]
fn a_flag_that_a_command_would_pass_over_is_refused_by_name() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    let events = project.events();
    for command in [
        "verify",
        "replay",
        "export",
        "import file",
        "compact --before 3",
        "backup copy",
        "restore copy",
        "activate --yes",
        "redact",
        "why --event 1",
        "completions bash",
        "man",
    ] {
        project.run(&format!("{command} --target dir:out")).exits(2).says("does not take --target");
        project.run(&format!("-n default {command}")).exits(2).says("does not take --namespace");
    }
    for (command, problem) in [
        ("delete -f app.yaml --only-missing --target kube", "does not take --target"),
        ("render -f app.yaml --target aws:123456789012:eu-west-1", "does not take --target"),
        ("status --namespace=", "--namespace"),
        ("show cm/default/a -n other", "not in namespace other"),
        ("pause cm/a --message=", "needs a message"),
    ] {
        project.run(command).exits(2).says(problem);
    }
    project.ok("delete cm/a --dry-run --wait --timeout 1m");
    assert_eq!(project.events(), events);
    assert!(!project.path("copy").exists());
    project.apply(&[namespace("shop")], "--target dir:out -n shop").exits(0);
}
