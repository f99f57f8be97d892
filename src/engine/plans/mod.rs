//! What is added to a plan once its dry run is over.

pub mod reviewed;
pub mod saved;

use std::collections::{BTreeSet, HashMap};

use wherefore_core::compose::{Filter, LabelFilter};
use wherefore_model::request::{ActionReport, ApplyOptions, ApplyRequest, CommandResult, Report};
use wherefore_model::review::HeldBack;
use wherefore_model::{ActionKind, Reason, ResourceId, Result};
use wherefore_query::proposals::set_words;
use wherefore_query::review;

use crate::Handle;

fn is_held_by_pause(action: &ActionReport) -> bool {
    (action.result, action.reason) == (CommandResult::Held, Reason::Paused) && !action.id.is_set()
}

pub fn held_by_pauses(report: &Report) -> Vec<ResourceId> {
    report.actions.iter().filter(|action| is_held_by_pause(action)).map(|action| action.id.clone()).collect()
}

/// `preview` is the dry run of those, with no pause.
pub fn add_held_back(report: &mut Report, preview: Report) {
    let own = preview
        .actions
        .into_iter()
        .filter(|action| !matches!(action.reason, Reason::Superseded | Reason::Condition));
    let mut own = HashMap::<_, _>::from_iter(own.map(|action| (action.id.clone(), action)));
    for held in report.actions.iter_mut().filter(|action| is_held_by_pause(action)) {
        let Some(ActionReport {
            action, result, message, changes, stack_resources, impact, is_invalid, ..
        }) = own.remove(&held.id)
        else {
            continue;
        };
        held.is_invalid = is_invalid;
        let (problem, writes) =
            ((result != CommandResult::Done).then_some(message), action != ActionKind::Skip);
        let changes = if writes { changes } else { Vec::new() };
        held.unwritten.retain(|own| changes.iter().all(|it| (&it.path, &it.to) != (&own.path, &own.to)));
        held.held_back = (writes || problem.is_some())
            .then(|| Box::new(HeldBack { action, problem, changes, stack_resources, impact }));
    }
}

/// To be called when the plan has what pauses hold back.
pub fn note_need_for_approval(plan: &mut Report) {
    plan.needs_approval = plan.gated.as_ref().and_then(|gated| {
        let reason = gated.reason.as_deref().or_else(|| review::destruction(plan))?;
        Some(format!("in {}, {reason}", set_words(&gated.set)))
    });
}

/// `request` need not have its manifests.
pub async fn complete(engine: &Handle, request: &ApplyRequest, mut plan: Report) -> Result<Report> {
    if let ApplyOptions { set: Some(set), prune: false, is_move: false, include, exclude, selector, .. } =
        request.options.clone()
    {
        let (filter, labels) = (Filter::new(&include, &exclude)?, LabelFilter::new(selector.as_deref())?);
        let given = BTreeSet::from_iter(plan.actions.iter().map(|action| action.id.clone()));
        let lacked = move |view: wherefore_query::View| {
            let members = view.state.members_of(&set).filter(|(id, member, desired)| {
                !given.contains(id)
                    && member.wanted().is_some()
                    && member.composed().is_none()
                    && filter.selects(&desired.filter_name(id))
                    && labels.takes(&desired.document)
            });
            Ok(members.map(|(id, ..)| id.clone()).collect())
        };
        plan.not_in_input = engine.read(lacked).await?;
    }
    Ok(Report { digest: Some(review::digest(request, &plan)), ..plan })
}
