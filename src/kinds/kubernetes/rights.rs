//! The rights that a change to a role or a binding grants, and that were not granted before.

use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::{items, text};

const GROUP: &str = "rbac.authorization.k8s.io";
const ANY: &str = "*";

pub fn grants_rights(id: &ResourceId) -> bool {
    id.group == GROUP
}

/// In words. `before` is null for a new object.
pub fn gained(id: &ResourceId, before: &Value, after: &Value) -> Vec<String> {
    match id.kind.as_str() {
        "Role" => of_rules(before, after),
        "ClusterRole" => [of_rules(before, after), by_aggregation(before, after)].concat(),
        "RoleBinding" | "ClusterRoleBinding" => Vec::from_iter(of_binding(before, after)),
        _ => Vec::new(),
    }
}

fn words<'a>(rule: &'a Value, list: &str) -> Vec<&'a str> {
    rule[list].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// What a verb is allowed on.
enum Subject<'a> {
    Resource { group: &'a str, resource: &'a str, name: Option<&'a str> },
    Url(&'a str),
}

impl<'a> Subject<'a> {
    fn all_in(rule: &'a Value) -> Vec<Self> {
        let mut names = Vec::from_iter(words(rule, "resourceNames").into_iter().map(Some));
        names.extend(names.is_empty().then_some(None));
        let mut subjects = Vec::from_iter(words(rule, "nonResourceURLs").into_iter().map(Self::Url));
        for group in words(rule, "apiGroups") {
            for resource in words(rule, "resources") {
                subjects.extend(names.iter().map(|&name| Self::Resource { group, resource, name }));
            }
        }
        subjects
    }

    /// As the API server's authorizer matches them.
    fn is_covered_by(&self, rule: &Value) -> bool {
        let has = |list, wanted: &str| words(rule, list).iter().any(|word| [ANY, wanted].contains(word));
        match *self {
            Self::Url(url) => words(rule, "nonResourceURLs").iter().any(|allowed| {
                allowed.strip_suffix(ANY).map_or(*allowed == url, |prefix| url.starts_with(prefix))
            }),
            Self::Resource { group, resource, name } => {
                let of_any = resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
                let names = words(rule, "resourceNames");
                has("apiGroups", group)
                    && has(
                        "resources",
                        of_any.as_deref().filter(|_| !has("resources", resource)).unwrap_or(resource),
                    )
                    && (names.is_empty() || name.is_some_and(|name| names.contains(&name)))
            }
        }
    }

    fn words(&self) -> String {
        match *self {
            Self::Url(url) => url.into(),
            Self::Resource { group, resource, name } => {
                let group = if group.is_empty() { String::new() } else { format!(".{group}") };
                let (resource, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
                format!(
                    "{resource}{group}{subresource}{}",
                    name.map(|name| format!(" named {name}")).unwrap_or_default()
                )
            }
        }
    }
}

fn of_rules(before: &Value, after: &Value) -> Vec<String> {
    let old = items(before, "/rules");
    let mut gained: Vec<(Vec<&str>, Vec<String>)> = Vec::new();
    for rule in items(after, "/rules").iter().filter(|rule| !old.contains(rule)) {
        for subject in Subject::all_in(rule) {
            let covering = old.iter().filter(|old| subject.is_covered_by(old));
            let allowed = Vec::from_iter(covering.flat_map(|old| words(old, "verbs")));
            let mut verbs = words(rule, "verbs");
            verbs.retain(|verb| !allowed.contains(verb) && !allowed.contains(&ANY));
            match gained.iter_mut().find(|(known, _)| *known == verbs) {
                Some((_, subjects)) => subjects.push(subject.words()),
                None if verbs.is_empty() => {}
                None => gained.push((verbs, vec![subject.words()])),
            }
        }
    }
    let in_words = |(verbs, subjects): &(Vec<&str>, Vec<String>)| {
        let verbs = if verbs.contains(&ANY) { "every verb".into() } else { verbs.join(", ") };
        format!("{verbs} on {}", subjects.join(", "))
    };
    gained.iter().map(in_words).collect()
}

/// A controller copies rules between ClusterRoles by their labels.
fn by_aggregation(before: &Value, after: &Value) -> Vec<String> {
    let labels = after["metadata"]["labels"].as_object().into_iter().flatten();
    let labels = labels.filter(|(key, value)| {
        key.contains("aggregate-to") && **value != "false" && before["metadata"]["labels"][key] != **value
    });
    let [old, new] = [before, after].map(|role| items(role, "/aggregationRule/clusterRoleSelectors"));
    let selectors = new.iter().filter(|selector| !old.contains(selector));
    (labels.map(|(key, _)| format!("its rules go to the roles that select {key}")))
        .chain(selectors.map(|selector| format!("the rules of each ClusterRole that matches {selector}")))
        .collect()
}

fn of_binding(before: &Value, after: &Value) -> Option<String> {
    let role = |binding| format!("{} {}", text(binding, "/roleRef/kind"), text(binding, "/roleRef/name"));
    let subjects = |binding: &Value| {
        let in_words = |subject| match (text(subject, "/kind"), text(subject, "/namespace")) {
            (kind, "") => format!("{kind} {}", text(subject, "/name")),
            (kind, namespace) => format!("{kind} {namespace}/{}", text(subject, "/name")),
        };
        Vec::from_iter(items(binding, "/subjects").iter().map(in_words))
    };
    let (bound, mut new) =
        (if role(before) == role(after) { subjects(before) } else { Vec::new() }, subjects(after));
    new.retain(|subject| !bound.contains(subject));
    (!new.is_empty()).then(|| format!("{} for {}", role(after), new.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn id(kind: &str) -> ResourceId {
        ResourceId::new("kube", GROUP, kind, "", "a")
    }

    fn rule(groups: &[&str], resources: &[&str], verbs: &[&str]) -> Value {
        json!({"apiGroups": groups, "resources": resources, "verbs": verbs})
    }

    fn of_role(before: &[Value], after: &[Value]) -> Vec<String> {
        gained(&id("Role"), &json!({"rules": before}), &json!({"rules": after}))
    }

    #[test]
    fn only_what_no_earlier_rule_allowed_is_gained() {
        let pods = rule(&[""], &["pods"], &["get", "list"]);
        let more = [rule(&[""], &["pods", "pods/exec"], &["get", "create"]), rule(&["apps"], &["*"], &["*"])];
        assert_eq!(
            of_role(std::slice::from_ref(&pods), &more),
            ["create on pods", "get, create on pods/exec", "every verb on *.apps"]
        );
        let split = [rule(&[""], &["pods"], &["list"]), rule(&[""], &["pods"], &["get"])];
        assert!(of_role(std::slice::from_ref(&pods), &split).is_empty());
        assert!(of_role(&[rule(&["*"], &["*"], &["*"])], &more).is_empty());
        assert!(
            of_role(
                &[rule(&["apps"], &["*/scale"], &["get"])],
                &[rule(&["apps"], &["deployments/scale"], &["get"])]
            )
            .is_empty()
        );
    }

    #[test]
    fn dropping_the_names_from_a_rule_is_a_gain() {
        let all = [rule(&[""], &["secrets"], &["get"])];
        let mut named = all.clone();
        named[0]["resourceNames"] = json!(["tls"]);
        assert_eq!(of_role(&named, &all), ["get on secrets"]);
        assert!(of_role(&all, &named).is_empty());
        assert_eq!(of_role(&[], &named), ["get on secrets named tls"]);
    }

    #[test]
    fn a_binding_grants_to_its_new_subjects_or_with_a_new_role_to_all() {
        let binding = |role, names: &[&str]| {
            let subjects = Vec::from_iter(names.iter().map(|name| json!({"kind": "Group", "name": name})));
            json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": subjects})
        };
        let gained = |after| gained(&id("RoleBinding"), &binding("view", &["dev"]), &after);
        assert_eq!(gained(binding("view", &["dev", "ops"])), ["ClusterRole view for Group ops"]);
        assert_eq!(gained(binding("admin", &["dev"])), ["ClusterRole admin for Group dev"]);
        assert!(gained(binding("view", &[])).is_empty());
    }

    #[test]
    fn a_label_that_aggregates_is_a_gain() {
        let role = json!({"metadata": {"labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}});
        assert_eq!(gained(&id("ClusterRole"), &json!({}), &role).len(), 1);
        assert!(gained(&id("ClusterRole"), &role, &role).is_empty());
    }
}
