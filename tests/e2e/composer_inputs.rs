//! What a composer waits for, and what it is shown of a kind that was watched before it came.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures::stream;

use crate::azure::{ALL_THREE, APPLY, MAPPING, ORG, outputs, unmapped};
use crate::support::Proxy;
use crate::support::manifests::{annotated, config_map};
use crate::updates::{
    BOTH, CATALOG, CLUSTERS, SOURCE, comes_to_offer, evaluated, offer, release, unevaluated,
};

/// Answers these requests without end, and is never silent for long.
fn stall(proxy: &Proxy, method: &'static str, path: &'static str) {
    let endless = || {
        let spaces = stream::unfold((), |()| async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            Some((Ok::<_, Infallible>(" "), ()))
        });
        Response::new(Body::from_stream(spaces))
    };
    proxy.intercept(move |request| (request.starts_with(method) && request.contains(path)).then(endless));
}

#[test]
fn what_no_composer_reads_holds_none_up() {
    let management = unmapped();
    management.apply_externally(&format!("{CATALOG}---\n{CLUSTERS}"));
    let proxy = Proxy::before(&management);
    management.apply(&[config_map("slow", "red")], "").exits(0);
    stall(&proxy, "GET", "/configmaps");
    let _daemon = management.daemon();

    management.apply(&[SOURCE.into()], "--timeout 60s").exits(0);
    assert_eq!(offer(&management, "plain"), BOTH);
    management.ok(APPLY);
    assert_eq!(outputs(&management, ORG), ALL_THREE);
    management.apply_externally(&release("v1.32.2", "v1.32.2"));
    comes_to_offer(&management, "plain", "[v1.31.4 v1.32.1 v1.32.2]");
    assert_eq!(management.status("cm/slow")["sync"], "in-sync", "its read is still under way");
}

#[test]
fn inputs_that_are_not_read_in_time_leave_a_command_unfinished() {
    let management = evaluated();
    management.apply(&[MAPPING.into()], "").exits(0);
    let proxy = Proxy::before(&management);
    for (composer, path) in [(SOURCE, "/osimages"), (MAPPING, "/azureconfigs")] {
        stall(&proxy, "GET", path);
        for with_daemon in [false, true] {
            let _daemon = with_daemon.then(|| management.daemon());
            let run = management.apply(&[composer.into()], "--timeout 1s").exits(1);
            run.says("unfinished").says("waiting for its inputs to be read").never_says("in sync");
        }
    }
}

#[test]
fn writes_that_are_still_owed_leave_a_command_unfinished() {
    let management = unmapped();
    management.apply_externally(&format!("{CATALOG}---\n{CLUSTERS}"));
    let proxy = Proxy::before(&management);
    stall(&proxy, "PATCH", "/");
    let daemon = management.daemon();
    for composer in [SOURCE, MAPPING] {
        management.apply(&[composer.into()], "--timeout 2s").exits(1).says("unfinished");
    }
    // Now nothing is new in the input, and all has been composed.
    management.comes_to_say("status", "a create is under way");
    management.comes_to_say("status", BOTH);
    management.apply(&[SOURCE.into()], "--timeout 1s").exits(1).says("its condition is not written yet");
    management.apply(&[MAPPING.into()], "--timeout 1s").exits(1).says("a create is under way");

    drop(daemon);
    management.apply(&[SOURCE.into()], "--timeout 2s").exits(1).says("unfinished");
    proxy.pass_all();
    management.apply(&[SOURCE.into()], "").exits(0);
    assert_eq!(offer(&management, "plain"), BOTH);
}

#[test]
fn a_new_composer_sees_what_was_watched_before_it_came() {
    let management = unevaluated();
    let _daemon = management.daemon();
    management.apply(&[MAPPING.into()], "").exits(0);
    // Of a dependency only its health is recorded.
    management
        .apply(&[annotated(config_map("after", "red"), "depends-on", "cluster/classy")], "--timeout 1s");
    management.comes_to_say("log cluster/classy", "observed");

    management.apply(&[SOURCE.into()], "").exits(0);
    assert_eq!([offer(&management, "plain"), offer(&management, "classy")], [BOTH, "[v1.31.4]"]);
    assert!(management.events().iter().all(|event| event["appeared"] != true));

    management.ok("delete updatesavailable/fleet");
    management.kubectl("label --overwrite cluster/plain tanzuKubernetesRelease=v1.31.4");
    management.apply(&[SOURCE.into()], "").exits(0);
    assert_eq!(offer(&management, "plain"), "[v1.32.1]");
}
