use jiff::Timestamp;
use serde_json::json;
use wherefore_model::Person;

use crate::Entry;
use crate::entry::Verb::{self, Create, Delete, Update};
use crate::releases::Releases;

fn by_helm(second: i64, verb: Verb, resource: &str, name: String) -> Entry {
    let person = Person { user: "releaser".into(), tool: Some("helm".into()), ..Person::default() };
    let received = Timestamp::from_second(second).unwrap();
    Entry {
        received,
        verb,
        resource: resource.into(),
        namespace: "shop".into(),
        name,
        person,
        ..Entry::default()
    }
}

#[test]
fn a_write_is_of_the_revision_that_was_being_made_or_uninstalled_and_a_test_is_of_none() {
    let install = [(10, Create, 1), (20, Update, 1)];
    let upgrade_with_a_hook = [(30, Create, 2), (32, Update, 2), (40, Update, 1), (41, Update, 2)];
    let test = [(50, Update, 2), (60, Update, 2)];
    let uninstall = [(70, Update, 2), (80, Delete, 1), (81, Delete, 2)];
    let mut releases = Releases::default();
    for (second, verb, revision) in [&install[..], &upgrade_with_a_hook, &test, &uninstall].concat() {
        releases.note(&by_helm(second, verb, "secrets", format!("sh.helm.release.v1.web.v{revision}")));
    }
    for (second, verb, hook, expected) in [
        (15, Create, None, Some((1, false))),
        (25, Create, None, None),
        (33, Create, Some("pre-upgrade"), Some((2, false))),
        (34, Delete, Some("pre-upgrade"), Some((2, false))),
        (55, Create, Some("test"), None),
        (75, Delete, None, Some((2, true))),
        (90, Delete, None, None),
    ] {
        let object = json!({"metadata": {"annotations": {"helm.sh/hook": hook}}});
        let found = releases.revision_for(&by_helm(second, verb, "jobs", "a".into()), &object);
        assert_eq!(found.map(|it| (it.revision, it.is_uninstall)), expected, "at {second}");
    }
}
