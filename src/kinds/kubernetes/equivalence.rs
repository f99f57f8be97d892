//! Whether an object really changed, so that it is worth replacing. Metadata, server defaults, the order of taints
//! and the spelling of quantities don't count.

use std::collections::BTreeMap;

use serde_json::Value;
use wherefore_model::{ResourceId, object, ownership};

use crate::catalog;

const NODE_REGISTRATION: &str = "/spec/template/spec/joinConfiguration/nodeRegistration";
/// The members under which Kubernetes keeps quantities that may be plain numbers.
const QUANTITY_MAPS: [&str; 4] = ["limits", "requests", "capacity", "hard"];
/// Maps of text, in which a key means something even with an empty value, and having no keys means nothing.
const TEXT_MAPS: [&str; 4] = ["labels", "annotations", "kubeletExtraArgs", "extraArgs"];

/// What was declared at our last write, and what is declared now.
pub struct Written {
    pub before: Value,
    pub now: Value,
    /// The live object is still what that write made of it.
    pub intact: bool,
}

pub fn differs(id: &ResourceId, desired: &Value, live: &Value, written: Option<Written>) -> bool {
    if catalog::holds_plain_data(id) {
        let map = |object: &Value, key: &str| object[key].as_object().cloned().unwrap_or_default();
        let kind = |object: &Value| object["type"].as_str().unwrap_or("Opaque").to_owned();
        return ["data", "binaryData"].iter().any(|key| map(desired, key) != map(live, key))
            || kind(desired) != kind(live);
    }
    let strict = Comparison::strict(id);
    match written {
        // Comparing with the live object alone would miss a removal, which looks like a server default.
        Some(Written { before, now, .. }) if !strict.content_within(&before, &now) => true,
        Some(Written { before, now, intact: true }) if strict.content_within(&now, &before) => false,
        Some(_) => !strict.content_within(desired, live),
        // Another tool wrote it, through Go types that leave out `false` and `0`.
        None => {
            let lenient = Comparison::LENIENT;
            let keeps_no_extra = |key| {
                let [desired, live] = [desired, live]
                    .map(|side| side.pointer(NODE_REGISTRATION).map_or(&Value::Null, |node| &node[key]));
                lenient.within(live, desired, key, "")
            };
            !lenient.content_within(desired, live)
                || !["taints", "kubeletExtraArgs"].into_iter().all(keeps_no_extra)
        }
    }
}

/// Whether an object that we have no record of can serve as the new copy. It may have nothing more than is
/// desired, except what the server filled in.
pub fn stands_in_for(id: &ResourceId, desired: &Value, found: &Value) -> bool {
    if catalog::holds_plain_data(id) {
        return !differs(id, desired, found, None);
    }
    let set_by_clients = match ownership::all_fields(found) {
        Some(fields) => ownership::project(found, &fields, None).unwrap_or_default(),
        None => found.clone(),
    };
    // A template's spec is never written again, so what it lacks now it lacks for good.
    let comparison =
        if catalog::is_cluster_api_template(id) { Comparison::strict(id) } else { Comparison::LENIENT };
    !differs(id, desired, found, None)
        && comparison.content_within(desired, found)
        && comparison.content_within(&set_by_clients, desired)
}

/// Whether an object that we wrote may be sent this manifest. Nothing makes an immutable object mutable again.
pub fn may_become(desired: &Value, found: &Value) -> bool {
    found["immutable"] != true || desired["immutable"] == true
}

/// What an edit means for a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    /// The template would be stored as it is.
    Nothing,
    /// It has only an absent field against `false`, `0` or `{}`, which only the provider's code can tell apart.
    Unclear,
    /// It only leaves out fields, and the server may fill in the same values.
    Removal,
    Change,
}

/// `stored` is what the server made of `before`, and `dry_run` what it would make of `now`, if that is known.
pub fn classify(
    id: &ResourceId,
    before: &Value,
    now: &Value,
    stored: &Value,
    dry_run: Option<&Value>,
) -> Edit {
    let judge = |part: &Value, whole: &Value| {
        if Comparison::strict(id).content_within(part, whole) {
            Edit::Nothing
        } else if Comparison::LENIENT.content_within(part, whole) {
            Edit::Unclear
        } else {
            Edit::Change
        }
    };
    let added = judge(now, &with_defaults(before, stored));
    let would_be = with_defaults(now, dry_run.unwrap_or(now));
    // What an adopted template never had is not lost.
    let removed = judge(before, &would_be).min(judge(stored, &would_be));
    match added.max(removed) {
        _ if added != Edit::Change && removed != Edit::Nothing && dry_run.is_none() => Edit::Removal,
        edit => edit,
    }
}

/// `declared`, with the members that only `stored` has.
fn with_defaults(declared: &Value, stored: &Value) -> Value {
    match (declared, stored) {
        (Value::Object(members), Value::Object(all)) => {
            let mut all = all.clone();
            all.extend(members.iter().map(|(key, member)| {
                // The order of taints is free, so no position tells which is which.
                let stored = if key == "taints" { member } else { &stored[key] };
                (key.clone(), with_defaults(member, stored))
            }));
            all.into()
        }
        (Value::Array(items), _) => {
            items.iter().enumerate().map(|(at, item)| with_defaults(item, &stored[at])).collect()
        }
        _ => declared.clone(),
    }
}

/// Whether the server stored a declared value otherwise, and not only in another spelling.
pub fn is_rewritten(sent: &Value, stored: &Value) -> bool {
    !Comparison::LENIENT.within(sent, stored, "", "")
}

/// Whether an apply would change nothing in an object that our field manager wrote for another history.
pub fn is_applied(desired: &Value, live: &Value) -> bool {
    let mut desired = desired.clone();
    desired["metadata"]["annotations"][object::HISTORY] = object::history(live).into();
    !is_rewritten(&desired, live)
        && ownership::our_fields(live).is_none_or(|fields| ownership::has_all(&desired, fields))
}

/// No schema says whether an absent field means the same as `false`, `0` or `{}`.
struct Comparison {
    absent_is_zero: bool,
    absent_is_empty_object: bool,
}

impl Comparison {
    const LENIENT: Self = Self { absent_is_zero: true, absent_is_empty_object: true };

    /// An edit to a template that doesn't count is never sent, and `spotMarketOptions: {}` is a real one.
    fn strict(id: &ResourceId) -> Self {
        Self { absent_is_zero: false, absent_is_empty_object: !catalog::is_cluster_api_template(id) }
    }

    fn content_within(&self, part: &Value, whole: &Value) -> bool {
        let content = part.as_object().into_iter().flatten();
        (content.filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status")))
            .all(|(key, value)| self.within(value, &whole[key], key, ""))
    }

    /// Whether `whole` has everything that is set in `part`. They are the values of `key`, which is in `parent`.
    fn within(&self, part: &Value, whole: &Value, key: &str, parent: &str) -> bool {
        match part {
            // Only a schema says whether it means more than leaving the member out.
            Value::Null => true,
            Value::Object(members) if members.values().all(Value::is_null) && whole.is_null() => {
                self.absent_is_empty_object || key == "metadata" || TEXT_MAPS.contains(&key)
            }
            Value::Object(members) => {
                members.iter().all(|(name, member)| self.within(member, &whole[name], name, key))
            }
            Value::Array(items) if key == "taints" => {
                let others = object::items(whole, "");
                let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
                others.iter().for_each(|other| by_key.entry(other["key"].as_str()).or_default().push(other));
                items.iter().all(|taint| {
                    // Its match has its key, unless that is unset or spelt otherwise.
                    let likely = by_key.get(&taint["key"].as_str()).into_iter().flatten().copied();
                    likely.chain(others).any(|other| self.within(taint, other, key, parent))
                })
            }
            Value::Array(items) => {
                items.len() <= object::items(whole, "").len()
                    && items.iter().enumerate().all(|(at, item)| self.within(item, &whole[at], key, parent))
            }
            _ if whole.is_null() && part == "" => !TEXT_MAPS.contains(&parent),
            _ if whole.is_null() => self.absent_is_zero && (*part == false || *part == 0),
            _ => part == whole || same_amount(part, whole, parent) || same_instant(part, whole, key),
        }
    }
}

fn same_instant(a: &Value, b: &Value, key: &str) -> bool {
    let [a, b] = [a, b].map(|side| side.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok()));
    key == "timeAdded" && a.is_some() && a == b
}

/// Two bare numbers may be versions, such as 1.1 and 1.10, unless they stand where quantities do.
fn same_amount(a: &Value, b: &Value, parent: &str) -> bool {
    let [a, b] = [a, b].map(|side| side.as_str().map_or_else(|| side.to_string(), str::to_owned));
    let has_unit = [&a, &b].iter().any(|text| text.ends_with(char::is_alphabetic));
    (has_unit || QUANTITY_MAPS.contains(&parent)) && nanos(&a).is_some() && nanos(&a) == nanos(&b)
}

/// A Kubernetes quantity, in billionths.
fn nanos(quantity: &str) -> Option<i128> {
    let (number, unit) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let power_of = |units: &[&str]| units.iter().position(|known| *known == unit).map(|power| power as u32);
    let exponent = unit.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i8>().ok());
    let scale = match (exponent, power_of(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"])) {
        (Some(exponent), _) => 10_i128.checked_pow(u32::try_from(i32::from(exponent) + 9).ok()?)?,
        (None, Some(power)) => 1000_i128.pow(power),
        (None, None) => 1024_i128.pow(power_of(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])? + 1) * 1_000_000_000,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(scale)?;
    Some(scaled / 10_i128.checked_pow(u32::try_from(fraction.len()).ok()?)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template() -> ResourceId {
        ResourceId::new("t", "bootstrap.cluster.x-k8s.io", "KubeadmConfigTemplate", "ns", "t-1")
    }

    fn node(registration: Value) -> Value {
        json!({"spec": {"template": {"spec": {"joinConfiguration": {"nodeRegistration": registration}}}}})
    }

    fn edit_differs(before: Value, now: Value) -> bool {
        let (before, now) = (node(before), node(now));
        let mut live = before.clone();
        live["spec"]["template"]["spec"]["format"] = "cloud-config".into();
        differs(&template(), &now.clone(), &live, Some(Written { before, now, intact: true }))
    }

    #[test]
    fn removals_and_new_values_are_changes() {
        assert!(edit_differs(json!({"criSocket": "a"}), json!({})));
        assert!(edit_differs(json!({"list": [1, 2]}), json!({"list": [1]})));
        assert!(edit_differs(
            json!({"taints": [{"key": "a", "value": "x"}]}),
            json!({"taints": [{"key": "a"}]})
        ));
        assert!(edit_differs(json!({}), json!({"verbosity": 0})));
        assert!(edit_differs(json!({"version": "1.10"}), json!({"version": "1.1"})));
    }

    #[test]
    fn empty_values_that_mean_something_are_changes() {
        for set in [
            json!({"spotMarketOptions": {}}),
            json!({"kubeletExtraArgs": {"resolv-conf": ""}}),
            json!({"labels": {"worker": ""}}),
            json!({"publicIP": false}),
            json!({"spotMarketOptions": {"maxPrice": null}}),
        ] {
            assert!(edit_differs(json!({}), set.clone()), "adding {set}");
            assert!(edit_differs(set.clone(), json!({})), "removing {set}");
            let (with, without) = (node(set), node(json!({})));
            assert!(stands_in_for(&template(), &with, &with));
            assert!(!stands_in_for(&template(), &with, &without), "{with}");
            assert!(!stands_in_for(&template(), &without, &with), "{with}");
        }
    }

    #[test]
    fn other_spellings_are_not() {
        assert!(!edit_differs(
            json!({"taints": [{"key": "a"}, {"key": "b"}]}),
            json!({"taints": [{"key": "b"}, {"key": "a"}]})
        ));
        assert!(!edit_differs(
            json!({"memory": "0.5Gi", "cpu": "2000m"}),
            json!({"memory": "512Mi", "cpu": 2})
        ));
        assert!(!edit_differs(json!({"limits": {"cpu": "1.0"}}), json!({"limits": {"cpu": 1}})));
        assert!(!edit_differs(json!({"taints": [], "labels": {}, "name": ""}), json!({})));
    }

    #[test]
    fn an_exponent_is_another_spelling_of_a_quantity() {
        let limit = |amount: &str| json!({"limits": {"handles": amount}});
        for (one, other) in
            [("1k", "1e3"), ("1.5M", "15E+5"), ("1m", "1e-3"), ("1000", "1e3"), ("1E", "1e18")]
        {
            assert!(!edit_differs(limit(one), limit(other)), "{one} and {other}");
        }
        for (one, other) in [("1k", "1e4"), ("1Ki", "1e3"), ("1e99", "1e98"), ("1e-20", "1e-21")] {
            assert!(edit_differs(limit(one), limit(other)), "{one} and {other}");
        }
        assert!(edit_differs(json!({"commit": "1e3"}), json!({"commit": "1000"})));
    }

    #[test]
    fn only_the_servers_defaults_settle_a_zero_or_a_removal() {
        let (none, off, on) =
            (json!({}), json!({"mounts": [{"ro": false}]}), json!({"mounts": [{"ro": true}]}));
        let (bare, spot) = (json!({"mounts": [{}]}), json!({"spot": {}}));
        for (before, now, stored, dry_run, expected) in [
            (&bare, &off, &bare, None, Edit::Unclear),
            (&none, &spot, &none, None, Edit::Unclear),
            (&bare, &off, &off, None, Edit::Nothing),
            (&bare, &off, &on, None, Edit::Change),
            (&bare, &on, &bare, None, Edit::Change),
            (&none, &off, &none, None, Edit::Change),
            (&off, &bare, &off, None, Edit::Removal),
            (&off, &bare, &off, Some(&off), Edit::Nothing),
            (&off, &bare, &off, Some(&bare), Edit::Unclear),
            (&off, &bare, &off, Some(&on), Edit::Change),
            (&on, &bare, &on, Some(&on), Edit::Nothing),
            (&on, &bare, &on, Some(&bare), Edit::Change),
            (&off, &bare, &bare, None, Edit::Nothing),
        ] {
            let [before, now, stored] = [before, now, stored].map(|side| node(side.clone()));
            let dry_run = dry_run.cloned().map(node);
            let edit = classify(&template(), &before, &now, &stored, dry_run.as_ref());
            assert_eq!(edit, expected, "{before} to {now}, stored as {stored}, then as {dry_run:?}");
        }
    }

    #[test]
    fn a_null_is_a_change_only_in_place_of_a_value() {
        let (without, with) = (json!({"disk": {}}), json!({"disk": {"size": null}, "name": null}));
        assert!(!edit_differs(without.clone(), with.clone()));
        assert!(!edit_differs(with.clone(), without));
        assert!(edit_differs(json!({"disk": {"size": 1}}), with.clone()));
        assert!(edit_differs(with, json!({"disk": {"size": 1}})));
    }

    #[test]
    fn without_a_record_only_extra_taints_and_arguments_count() {
        let adopted = |live| differs(&template(), &node(json!({"readOnly": false})), &node(live), None);
        assert!(!adopted(json!({"imagePullPolicy": "IfNotPresent"})));
        assert!(adopted(json!({"taints": [{"key": "a"}]})));
        assert!(adopted(json!({"kubeletExtraArgs": {"v": "4"}})));
    }

    #[test]
    fn data_is_compared_exactly() {
        let id = ResourceId::new("t", "", "ConfigMap", "ns", "c");
        assert!(differs(&id, &json!({"data": {"size": "1Gi"}}), &json!({"data": {"size": "1024Mi"}}), None));
        assert!(differs(&id, &json!({"data": {"flag": ""}}), &json!({}), None));
    }

    /// The names of the rows for which `differs` doesn't give the `expected` answer.
    fn disagreements(has_record: bool, expected: impl Fn(&Value) -> &Value) -> Vec<String> {
        let disagrees = |case: &Value| {
            let [desired, live] = ["desired", "live"].map(|side| json!({"spec": case[side]}));
            let before =
                if object::text(case, "/name").contains("webhook") { &desired } else { &live }.clone();
            let written = has_record.then(|| Written { before, now: desired.clone(), intact: true });
            *expected(case) == differs(&template(), &desired, &live, written)
        };
        let cases = wherefore_test_support::table("template-equality.json");
        cases.into_iter().filter(disagrees).map(|case| object::text(&case, "/name").into()).collect()
    }

    fn corrected(case: &Value) -> &Value {
        case.get("corrected").unwrap_or(&case["expected"])
    }

    /// Only the Go type tells a plain boolean from an optional one, whose `false` must not be ignored. So adding
    /// a `false` to a template that we wrote is a change. At adoption that row holds.
    #[test]
    #[ignore = "needs ../shared"]
    fn agrees_with_the_template_equality_table() {
        assert_eq!(disagreements(true, corrected), ["plain boolean false against absent"]);
    }

    /// With no record, a removal (W1) looks like a server default. So does a `true` that only the live side has.
    #[test]
    #[ignore = "needs ../shared"]
    fn agrees_with_the_template_equality_table_at_adoption() {
        let disagreements = disagreements(false, |case| {
            let is_removal = case["fault"] == "W1" && case["name"] != "image emptied";
            if is_removal { &case["expected"] } else { corrected(case) }
        });
        assert_eq!(
            disagreements,
            ["plain boolean dropped while live is true", "readOnly dropped while live is true"]
        );
    }
}
