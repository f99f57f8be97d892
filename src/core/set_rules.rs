//! A set's own rules. They stand in for annotations, so that manifests need no edit.
//!
//! A key is a setting of the whole set, or `KIND/NAME:SETTING` or `KIND/NAMESPACE/NAME:SETTING`, with globs for names.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;

use globset::{Glob, GlobMatcher};
use serde_json::json;
use wherefore_kinds as kinds;
use wherefore_kinds::composer::ComposerKind;
use wherefore_model::policy::{NameRef, Policy};
use wherefore_model::proposals::ApprovalRule;
use wherefore_model::{AwsCredentials, Document, Error, OUR_API_VERSION, ResourceId, Result, ServiceAccount};

use crate::state::State;

pub const ON_DRIFT: &str = "on-drift";
pub const MAX_ROLLING: &str = "max-rolling";
pub const PAUSE_BY_ANNOTATION: &str = "pause-by-annotation";
pub const SERVICE_ACCOUNT: &str = "service-account";
pub const AWS_ROLE: &str = "aws-role";
pub const APPROVAL: &str = "approval";
/// They say with whose rights a set is written.
pub const IDENTITIES: [&str; 2] = [SERVICE_ACCOUNT, AWS_ROLE];
/// Nothing but `configure` changes these.
pub const NOT_ROLLED_BACK: [&str; 3] = [SERVICE_ACCOUNT, AWS_ROLE, APPROVAL];
const IGNORE_FIELDS: &str = "ignore-fields";
const FOR_MEMBERS: [&str; 3] = [IGNORE_FIELDS, "on-change", ON_DRIFT];
/// Each is tried on each member.
const MOST_RULES: usize = 1_000;

pub fn document(set: &str, rules: &BTreeMap<String, String>) -> Document {
    let kind = &ResourceId::set(set).kind;
    Document::new(
        &json!({"apiVersion": OUR_API_VERSION, "kind": kind, "metadata": {"name": set}, "spec": rules}),
    )
}

pub fn read(document: &Document) -> BTreeMap<String, String> {
    serde_json::from_value(document.value()["spec"].take()).unwrap_or_default()
}

pub fn approval(rules: &BTreeMap<String, String>) -> Option<ApprovalRule> {
    match rules.get(APPROVAL)?.as_str() {
        "never" => None,
        "destructive" => Some(ApprovalRule::Destructive),
        _ => Some(ApprovalRule::Always),
    }
}

/// In a gated set, taking the annotation away would be a `resume` that nobody has approved.
pub fn pauses_by_annotation(rules: &BTreeMap<String, String>) -> bool {
    rules.get(PAUSE_BY_ANNOTATION).map_or_else(|| approval(rules).is_none(), |is_on| is_on != "false")
}

/// From `KEY=VALUE`, as it is typed.
pub fn split(rule: &str) -> Result<(String, String)> {
    let (key, value) = rule.split_once('=').filter(|(key, _)| key.contains(':')).ok_or_else(|| {
        Error::input(format!("`{rule}` is not a rule"))
            .hint("write KIND/NAME:SETTING=VALUE, such as 'deployment/web-*:ignore-fields=spec.replicas'")
    })?;
    Ok((key.trim().into(), value.trim().into()))
}

pub struct SetRules {
    set: String,
    pub max_rolling: Option<NonZeroUsize>,
    /// The least specific first.
    rules: Vec<Rule>,
    /// Whether a word means a group and kind. Finding out may take reading a CRD.
    kinds: HashMap<(String, String, String), bool>,
}

struct Rule {
    key: String,
    /// `None` for the whole set.
    pattern: Option<Pattern>,
    setting: String,
    value: String,
    has_matched: bool,
}

struct Pattern {
    written: NameRef,
    namespace: Option<GlobMatcher>,
    name: GlobMatcher,
}

impl Pattern {
    fn parse(text: &str) -> Result<Self> {
        let glob = |text: &str| Glob::new(text).map(|glob| glob.compile_matcher());
        let glob = |text: &str| glob(text).map_err(|cause| Error::input(cause.to_string()));
        let written = NameRef::parse(text)?;
        Ok(Self {
            namespace: written.namespace.as_deref().map(glob).transpose()?,
            name: glob(&written.name)?,
            written,
        })
    }

    /// A whole name counts most, then a longer one, then a namespace, then a kind.
    fn specificity(&self) -> (bool, usize, bool, bool) {
        let NameRef { kind, namespace, name } = &self.written;
        let letters = name.chars().filter(|c| !"*?[]{}".contains(*c)).count();
        (letters == name.chars().count(), letters, namespace.is_some(), kind != "*")
    }
}

impl Rule {
    fn parse(key: &str, value: &str) -> Result<Self> {
        let (pattern, setting) = match key.rsplit_once(':') {
            Some((pattern, setting)) if FOR_MEMBERS.contains(&setting) => {
                (Some(Pattern::parse(pattern)?), setting)
            }
            Some((_, setting)) => {
                return Err(Error::input(format!("a rule cannot set `{setting}`"))
                    .hint(format!("it can set {}", FOR_MEMBERS.join(", "))));
            }
            None if key == ON_DRIFT => (None, key),
            None => {
                return Err(Error::input("a set has no such setting").hint(format!(
                    "it has {ON_DRIFT}, {MAX_ROLLING}, {PAUSE_BY_ANNOTATION}, {SERVICE_ACCOUNT}, {AWS_ROLE}, {APPROVAL} and KIND/NAME:SETTING"
                )));
            }
        };
        Policy::default().set(setting, value)?;
        Ok(Self {
            key: key.into(),
            pattern,
            setting: setting.into(),
            value: value.into(),
            has_matched: false,
        })
    }
}

impl SetRules {
    pub fn new(set: &str, all: &BTreeMap<String, String>) -> Result<Self> {
        if all.len() > MOST_RULES {
            return Err(Error::input(format!("a set has at most {MOST_RULES} rules")).hint("use globs"));
        }
        let mut parsed =
            Self { set: set.into(), max_rolling: None, rules: Vec::new(), kinds: HashMap::new() };
        for (key, value) in all {
            let refusal = |expected| Error::input(format!("`{value}` is not {expected}")).at(key);
            match key.as_str() {
                MAX_ROLLING => {
                    parsed.max_rolling = Some(value.parse().map_err(|_| refusal("a number above 0"))?)
                }
                PAUSE_BY_ANNOTATION => drop(value.parse::<bool>().map_err(|_| refusal("true or false"))?),
                APPROVAL if ["always", "destructive", "never"].contains(&value.as_str()) => {}
                APPROVAL => return Err(refusal("always, destructive or never")),
                SERVICE_ACCOUNT => drop(ServiceAccount::parse(value)?),
                AWS_ROLE => AwsCredentials::of_role(value.clone()).check()?,
                _ => parsed.rules.push(Rule::parse(key, value).map_err(|error| error.at(key))?),
            }
        }
        parsed.rules.sort_by_key(|rule| rule.pattern.as_ref().map(Pattern::specificity));
        Ok(parsed)
    }

    /// What they say of a member and its annotations do not. Ignored fields add up; otherwise the most specific wins.
    pub fn for_member(
        &mut self,
        state: &State,
        id: &ResourceId,
        manifest: &Document,
    ) -> Result<BTreeMap<String, String>> {
        let mut settings = BTreeMap::new();
        if self.rules.is_empty() {
            return Ok(settings);
        }
        let object = manifest.value();
        let is_annotated = |name| Policy::path_of(name).get(&object).is_some();
        for rule in &mut self.rules {
            let is_match = rule.pattern.as_ref().is_none_or(|pattern| {
                let word = &pattern.written.kind;
                let is_kind = (self.kinds.entry((word.clone(), id.group.clone(), id.kind.clone())))
                    .or_insert_with(|| word == "*" || state.answers_to(id, word));
                let mut names =
                    state.nodegroup_names(id, word).into_iter().chain(is_kind.then_some(&*id.name));
                names.any(|name| pattern.name.is_match(name))
                    && pattern.namespace.as_ref().is_none_or(|namespace| namespace.is_match(&id.namespace))
            });
            // A composer has no object of its own.
            if !is_match || ComposerKind::of(id).is_some() {
                continue;
            }
            rule.has_matched = true;
            if is_annotated(&rule.setting) || (rule.setting == IGNORE_FIELDS && is_annotated("manage-fields"))
            {
                continue;
            }
            check(id, &object, rule).map_err(|error| {
                Error::input(format!(
                    "the rule {} of set {} does not fit {id}: {}",
                    rule.key, self.set, error.message
                ))
                .hint(format!(
                    "narrow it, or remove it: wherefore configure --set {} --unset '{}'",
                    self.set, rule.key
                ))
            })?;
            match settings.get_mut(&rule.setting) {
                Some(paths) if rule.setting == IGNORE_FIELDS => *paths = format!("{paths}, {}", rule.value),
                _ => drop(settings.insert(rule.setting.clone(), rule.value.clone())),
            }
        }
        Ok(settings)
    }

    /// The keys of those that have fitted no member so far.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.rules
            .iter()
            .filter(|rule| rule.pattern.is_some() && !rule.has_matched)
            .map(|rule| rule.key.as_str())
    }
}

fn check(id: &ResourceId, object: &serde_json::Value, rule: &Rule) -> Result<()> {
    let mut policy = Policy::default();
    policy.set(&rule.setting, &rule.value)?;
    let mut checked = kinds::policy::check(&policy, id);
    if kinds::stack::is_stack(id) {
        let is_nodegroup = kinds::eksctl::group_config_of(object).is_some();
        checked = checked.and_then(|()| kinds::policy::check_for_stack(&policy, is_nodegroup));
    }
    checked.map_err(|error| Error::input(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rules: &[(&str, &str)]) -> Result<SetRules> {
        SetRules::new("web", &rules.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect())
    }

    fn said_of(rules: &[(&str, &str)], name: &str, annotations: serde_json::Value) -> String {
        let id = ResourceId::new("kube", "apps", "Deployment", "prod", name);
        let manifest = Document::new(&json!({"metadata": {"annotations": annotations}}));
        json!(parse(rules).unwrap().for_member(&State::default(), &id, &manifest).unwrap()).to_string()
    }

    #[test]
    fn the_most_specific_rule_wins_and_an_annotation_over_all() {
        let rules = [
            ("on-drift", "report"),
            ("deploy/web-*:on-drift", "strict"),
            ("deploy/web-1:on-drift", "repair"),
        ];
        for (name, said) in [("db", "report"), ("web-2", "strict"), ("web-1", "repair")] {
            assert_eq!(said_of(&rules, name, json!({})), format!(r#"{{"on-drift":"{said}"}}"#));
        }
        assert_eq!(said_of(&rules, "web-1", json!({"wherefore.dev/on-drift": "report"})), "{}");
    }

    #[test]
    fn ignored_fields_add_up_within_their_kind_and_namespace() {
        let rules = [
            ("*/*:ignore-fields", "metadata.labels"),
            ("deployments.apps/prod/web:ignore-fields", "spec.replicas"),
            ("deployment/test/web:ignore-fields", "spec.paused"),
            ("sts/web:ignore-fields", "spec.template"),
        ];
        assert_eq!(
            said_of(&rules, "web", json!({})),
            r#"{"ignore-fields":"metadata.labels, spec.replicas"}"#
        );
        assert_eq!(said_of(&rules, "web", json!({"wherefore.dev/manage-fields": "spec"})), "{}");
    }

    #[test]
    fn a_rule_that_cannot_work_is_refused_by_name() {
        for rule in [
            ("on-change", "never"),
            ("max-rolling", "0"),
            ("pause-by-annotation", "no"),
            ("approval", "sometimes"),
            ("deployment/web:prune", "never"),
            ("deployment:on-drift", "report"),
            ("deployment/[:on-drift", "report"),
            ("deployment/web:on-drift", "ignore"),
            ("deployment/web:ignore-fields", "spec..a"),
        ] {
            assert!(parse(&[rule]).err().unwrap().message.starts_with(rule.0), "{rule:?}");
        }
        let (id, manifest) =
            (ResourceId::new("kube", "", "Namespace", "", "prod"), Document::new(&json!({})));
        let refusal =
            parse(&[("*/*:on-change", "rename")]).unwrap().for_member(&State::default(), &id, &manifest);
        assert!(refusal.unwrap_err().message.contains("a Namespace cannot be renamed"));
    }
}
