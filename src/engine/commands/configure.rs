//! `configure`: a set's own rules.

use wherefore_core::plan::Planner;
use wherefore_core::set_rules::{SERVICE_ACCOUNT, pauses_by_annotation};
use wherefore_model::request::ConfigureRequest;
use wherefore_model::text::first_few;
use wherefore_model::{Error, Reason, ResourceId, Result, Selection};
use wherefore_query::Resolver;

use super::Accepted;
use super::guards::check_set;

pub fn configure(planner: &Planner, request: &ConfigureRequest) -> Result<Accepted> {
    let (state, set, mut accepted) = (planner.state(), &request.set, Accepted::default());
    let size = if set == wherefore_model::ALL_SETS { 0 } else { state.members_of(set).count() };
    // Rules may come before the first apply.
    if size == 0 && !state.set_names().contains(set.as_str()) {
        check_set(state, set, None, &[])?;
    } else if Resolver::all_for_change(
        state,
        &Selection { set: Some(set.clone()), ..request.caller.clone() },
    )?
    .is_empty()
        && size > 0
    {
        return Err(
            Error::input(format!("set {set} has no member in that target")).hint("see: wherefore sets")
        );
    }
    let old = state.rules_of(set);
    let mut rules = old.clone();
    for key in &request.unset {
        if request.rules.contains_key(key) {
            return Err(Error::input(format!("{key} is both set and unset")).hint("leave one out"));
        }
        if !old.contains_key(key) {
            let known = if old.is_empty() { "none".into() } else { first_few(&Vec::from_iter(old.keys())) };
            return Err(
                Error::not_found(format!("set {set} has no rule {key}")).hint(format!("it has: {known}"))
            );
        }
        rules.remove(key);
    }
    rules.extend(request.rules.clone());
    if rules == old {
        accepted.skip(&ResourceId::set(set), Reason::InSync, "in sync");
    } else {
        accepted.change_rules(state, set, &rules);
    }
    accepted.follow_identities(state, request, [&old, &rules])?;
    if pauses_by_annotation(&rules) != pauses_by_annotation(&old) {
        let annotated = state.members_of(set).filter(|(_, member, _)| member.observed.paused.is_some());
        accepted.retried.extend(annotated.map(|(id, ..)| id.clone()));
    }
    let used = accepted.follow_rules(state, &[(set.clone(), rules.clone())].into())?;
    let unmatched = used[set].unmatched().filter(|key| request.rules.contains_key(*key));
    accepted.reports[0].notes = match size {
        0 if rules.contains_key(SERVICE_ACCOUNT) => Vec::new(),
        0 => vec!["the set has no member yet; if its name is a slip, --unset its rules".into()],
        _ => unmatched.map(|key| format!("{key} matches no member now")).collect(),
    };
    accepted.targets.extend(accepted.retried.iter().map(|id| id.target.clone()));
    Ok(accepted)
}
