//! The hooks of Helm and Argo CD run around a release, and the others never.

use crate::support::manifests::*;
use crate::support::{Cluster, Kubelet, Sandbox};

fn with_kubelet(namespace: &'static str) -> (Sandbox, Kubelet) {
    let cluster = Cluster::shared_with_workloads();
    (Sandbox::on(cluster, namespace), Kubelet::in_namespace(cluster, namespace))
}

fn hook(name: &str, image: &str, phases: &str, weight: i32) -> String {
    let marks = format!("helm.sh/hook: '{phases}', helm.sh/hook-weight: '{weight}'");
    with_annotations(workload("Job", name, image), &marks)
}

/// The names of what was created or updated, in order, since the first `skipped` writes.
fn written(sandbox: &Sandbox, skipped: usize) -> Vec<String> {
    let writes = sandbox.writes().split_off(skipped);
    let patches = writes.iter().filter(|write| write.starts_with("patch"));
    patches.map(|write| write.rsplit('/').next().unwrap().into()).collect()
}

#[test]
fn a_chart_installs_upgrades_and_rolls_back_with_the_right_hooks_in_order() {
    let (sandbox, _kubelet) = with_kubelet("hooked");
    let chart = |version: u32| {
        let image = format!("app:{version}");
        [
            hook("wipe", &image, "pre-delete", 0),
            hook("announce", &image, "post-install,post-upgrade", 0),
            workload("Deployment", "web", &image),
            hook("migrate", &image, "pre-install,pre-upgrade", 5),
            hook("back-up", &image, "pre-upgrade", -10),
            hook("seed", &image, "pre-install", -1),
            with_annotations(
                config_map("scripts", "red"),
                "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '5'",
            ),
        ]
    };
    let install = sandbox.apply(&chart(1), "--set s --prune").exits(0);
    install.says("helm.sh/hook: pre-delete is not run").says("helm.sh/hook: pre-upgrade is not run");
    assert_eq!(written(&sandbox, 0), ["seed", "scripts", "migrate", "web", "announce"]);
    assert_eq!(sandbox.live("job/announce")["status"]["succeeded"], 1);
    let (installed, moment) = (sandbox.writes().len(), sandbox.events().len());

    sandbox.run("plan -f app.yaml --set s --prune --check").exits(0);
    sandbox.apply(&chart(1), "--set s --prune").exits(0).never_says("Recorded");
    sandbox.write("app.yaml", &chart(2).concat());
    sandbox.run("plan -f app.yaml --set s --prune").exits(0).says("1 to create, 1 to update, 2 to recreate");
    sandbox.apply(&chart(2), "--set s --prune").exits(0);
    assert_eq!(written(&sandbox, installed), ["back-up", "migrate", "web", "announce"]);

    let upgraded = sandbox.writes().len();
    sandbox.run(&format!("rollback --to {moment}")).exits(0).says("a rollback runs no hook");
    assert_eq!(written(&sandbox, upgraded), ["web"]);
    sandbox.run("delete -f app.yaml").exits(0);
    assert!(!sandbox.exists("job/wipe") && !sandbox.exists("job/seed"));
}

#[test]
fn a_failed_hook_holds_the_release_and_its_prune_until_it_is_mended() {
    let (sandbox, _kubelet) = with_kubelet("failed-hook");
    let chart = |image: &str, name: &str| {
        [hook("migrate", image, "pre-install,pre-upgrade", 0), config_map(name, "red")]
    };
    sandbox.apply(&chart("app:1", "old"), "--set s").exits(0);
    let failed = sandbox.apply(&chart("fail:2", "new"), "--set s --prune").exits(1);
    failed.says("waiting for Job failed-hook/migrate to complete").says("--replace job/failed-hook/migrate");
    let run = sandbox.uid("job/migrate");
    sandbox.run("apply -f app.yaml --set s --prune").exits(1);
    assert_eq!(sandbox.uid("job/migrate"), run);
    sandbox.run("apply -f app.yaml --set s --prune --replace job/migrate").exits(1);
    assert_ne!(sandbox.uid("job/migrate"), run);
    assert!(sandbox.exists("cm/old") && !sandbox.exists("cm/new"));

    sandbox.apply(&chart("app:2", "new"), "--set s --prune").exits(0).says("1 deleted");
}

#[test]
fn a_hook_that_is_removed_as_it_finishes_has_run_only_if_it_succeeded() {
    let (sandbox, _kubelet) = with_kubelet("short-lived");
    let chart = |image: &str| {
        let job = hook("prepare", image, "pre-install,pre-upgrade", 0);
        [
            job.replace("backoffLimit: 0", "backoffLimit: 0\n  ttlSecondsAfterFinished: 0"),
            workload("Deployment", "web", image),
        ]
    };
    for image in ["app:1", "app:2", "app:3"] {
        sandbox.apply(&chart(image), "--wait").exits(0);
    }
    sandbox.apply(&chart("fail:4"), "").exits(1);
    sandbox.apply(&chart("fail:4"), "").exits(1).says("--replace");
    assert_eq!(written(&sandbox, 0), [["prepare", "web"].repeat(3), vec!["prepare"]].concat());
}

#[test]
fn a_hook_that_waits_is_not_set_going_by_another_change() {
    let (sandbox, _kubelet) = with_kubelet("armed");
    let _daemon = sandbox.daemon();
    let chart =
        |image: &str| [workload("Deployment", "web", image), hook("drop", "app:2", "post-upgrade", 0)];
    let first = sandbox.apply(&chart("app:1")[..1], "--set s -o json").exits(0).json()["change"].clone();
    sandbox.write("first.yaml", &chart("app:1")[0]);
    sandbox.write("fixed.yaml", &chart("app:2").concat());
    let rollback = format!("rollback --to {first} --wait");
    for instead in
        [&rollback, "apply -f first.yaml --set s --wait", "apply -f fixed.yaml --set s --exclude drop --wait"]
    {
        sandbox.apply(&chart("missing:2"), "--set s --timeout 1s").exits(1).says("to be healthy");
        sandbox.ok(instead);
        assert_eq!(sandbox.status("job/drop")["sync"], "hook", "{instead}");
    }
    sandbox.apply(&chart("missing:2"), "--set s --timeout 1s").exits(1);
    sandbox.run("delete deploy/web").says("which has been called off");
    assert!(!sandbox.exists("job/drop"));
    sandbox.ok("apply -f first.yaml --set s");
    sandbox.run("apply -f fixed.yaml --set s").exits(0);
    assert_eq!(sandbox.live("job/drop")["status"]["succeeded"], 1);
}

#[test]
fn taking_a_failed_hook_away_does_not_let_its_release_through() {
    let (sandbox, _kubelet) = with_kubelet("unblocked");
    let _daemon = sandbox.daemon();
    let chart = |image: &str, colour| [hook("migrate", image, "pre-upgrade", 0), config_map("a", colour)];
    sandbox.apply(&chart("app:1", "red"), "").exits(0);
    for command in ["delete", "forget"] {
        sandbox.apply(&chart("fail:2", "blue"), "").exits(1);
        sandbox.run(&format!("{command} job/migrate"));
        sandbox.comes_to_say(
            "status cm/a",
            "it was to come after Job unblocked/migrate, which has been called off",
        );
    }
    assert_eq!(sandbox.colour("cm/a"), "red");
    sandbox.apply(&chart("app:2", "blue"), "").exits(0);
    assert_eq!(sandbox.colour("cm/a"), "blue");
}

#[test]
fn a_pipeline_with_no_lasting_state_does_not_pass_by_being_run_again() {
    let (sandbox, _kubelet) = with_kubelet("stateless");
    let chart = [config_map("a", "red"), hook("check", "fail:1", "post-install,post-upgrade", 0)];
    sandbox.apply(&chart, "--adopt --state first").exits(1);
    sandbox.apply(&chart, "--adopt --state second").exits(1).says("its last run failed");
}

#[test]
fn hooks_that_an_adoption_left_out_are_not_new_and_a_filter_does_not_hide_an_upgrade() {
    let (sandbox, _kubelet) = with_kubelet("left-out-hooks");
    let mut chart = vec![config_map("a", "red")];
    sandbox.kubectl_stdin("apply --server-side --field-manager helm -f -", &chart[0]);
    sandbox.apply(&chart, "--set s --adopt").exits(0);
    chart.push(hook("migrate", "app:1", "pre-upgrade", 0));
    sandbox.apply(&chart, "--set s").exits(0).says("1 skipped");
    chart.push(config_map("b", "red"));
    sandbox.apply(&chart, "--set s --exclude a").exits(0);
    assert_eq!(written(&sandbox, 0), ["a", "migrate", "b"]);
}

#[test]
fn an_install_that_is_cut_short_keeps_its_order() {
    let (sandbox, kubelet) = with_kubelet("cut-short");
    let chart =
        [workload("Deployment", "db", "slow:1"), hook("migrate", "app:1", "post-install,pre-upgrade", 0)];
    for _ in 0..2 {
        sandbox
            .apply(&chart, "--timeout 2s")
            .exits(1)
            .says("waiting for Deployment cut-short/db to be healthy");
    }
    assert!(!sandbox.exists("job/migrate"));
    kubelet.release("slow:1");
    sandbox.apply(&chart, "").exits(0);
    assert_eq!(sandbox.live("job/migrate")["status"]["succeeded"], 1);
}

#[test]
fn it_is_no_install_if_an_ordinary_object_exists_and_no_upgrade_if_none_changes() {
    let (sandbox, _kubelet) = with_kubelet("not-new");
    let chart = |colour| {
        [
            config_map("settings", colour),
            hook("seed", "app:1", "pre-install", 0),
            hook("migrate", "app:1", "pre-install,pre-upgrade", 0),
        ]
    };
    sandbox.kubectl_stdin("create -f -", &config_map("settings", "red"));
    for _ in 0..2 {
        sandbox.apply(&chart("red"), "").exits(0).says("2 skipped");
    }
    sandbox.apply(&chart("blue"), "").exits(0);
    assert_eq!(written(&sandbox, 0), ["settings", "migrate", "settings"]);
}

#[test]
fn argo_cds_hooks_go_by_phase_and_wave_and_get_what_they_refer_to_first() {
    let (sandbox, _kubelet) = with_kubelet("waves");
    let argo = |document, phase: &str, wave: i32| {
        let hook =
            if phase.is_empty() { String::new() } else { format!(", argocd.argoproj.io/hook: {phase}") };
        with_annotations(document, &format!("argocd.argoproj.io/sync-wave: '{wave}'{hook}"))
    };
    let check = workload("Job", "check", "app:1")
        .replace("name: main,", "name: main, envFrom: [{secretRef: {name: login}}],");
    let application = [
        argo(workload("Job", "smoke", "app:1"), "PostSync", 0).replace("name: smoke", "generateName: smoke-"),
        argo(workload("Job", "alert", "app:1"), "SyncFail", 0),
        argo(config_map("late", "red"), "", 2),
        argo(workload("Job", "between", "app:1"), "Sync", 1),
        config_map("early", "red"),
        argo(check, "PreSync", 9),
        secret("login", "x"),
    ];
    sandbox.apply(&application, "").exits(0).says("argocd.argoproj.io/hook: SyncFail is not run");
    assert_eq!(written(&sandbox, 0), ["login", "check", "early", "between", "late", "smoke"]);
}
