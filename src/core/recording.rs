//! What of a live object goes into the journal, and when it counts as changed.

use serde_json::Value;
use wherefore_kinds::causes::owners::controller_uid;
use wherefore_kinds::credentials::Known;
use wherefore_kinds::kubernetes::heartbeats::same_but_for_heartbeats;
use wherefore_kinds::kubernetes::{health, pod_templates, reports};
use wherefore_kinds::stack;
use wherefore_kinds::{composer, has_secret_kind, is_remark, no_echo_paths, sensitive_paths};
use wherefore_model::policy::marked_non_sensitive;
use wherefore_model::{
    Document, DocumentRole, EventKind, FieldPath, NewEvent, OUR_GROUP, ResourceId, Result, object,
};

use crate::compose::declared_composers;
use crate::plan::Planner;
use crate::secrets;
use crate::state::{Resource, State};
use crate::storage::Vault;

/// What may be kept of a live object: no secrets, and of one that we don't manage only what is read, unless its
/// whole kind `is_observed`.
pub fn recorded_form(
    planner: &Planner,
    vault: &mut dyn Vault,
    id: &ResourceId,
    mut object: Value,
    is_observed: bool,
) -> Value {
    if stack::is_stack(id) {
        // A dry run's answer repeats the request, but no stack has a config.
        object::remove(&mut object, "/spec", "nodegroup");
    }
    let pasted = secrets::mask_pasted_tokens(vault, &mut object);
    let mut object = without_secrets(planner, vault, id, object, is_observed);
    if !stack::is_stack(id) {
        mask_quotes(planner.state(), vault, id, &mut object);
    }
    let state = planner.state();
    if let Some(resource) = state.managed(id)
        && stack::is_stack(id)
        && let Some(Value::String(failure)) = object.pointer_mut("/status/failure")
    {
        *failure = secrets::scrub_credentials(failure, &secrets::credentials_of(vault, resource, None));
    }
    let spared = spared_fields(state, id).unwrap_or_else(|| marked_non_sensitive(&object));
    let known = secrets::known_of(vault, state, id);
    let credentials = secrets::mask_credentials(vault, id, &mut object, &spared, &known);
    if may_be_sent(state, id) {
        // A value that can't be sealed fails only the write that needs it, which says so.
        let _ = pasted.seal(vault).and_then(|()| credentials.seal(vault));
    }
    object
}

/// The more that is decided or written from an object, the less of it is searched.
fn mask_quotes(state: &State, vault: &dyn Vault, id: &ResourceId, object: &mut Value) {
    let managed = state.managed(id);
    if let Some(resource) = managed {
        let declared = resource.desired.declared.iter().map(|desired| &desired.document);
        let manifests = declared.chain(resource.ownership.baseline.iter().map(|last| &last.declared));
        secrets::mask_foreign_annotations(vault, object, &Vec::from_iter(manifests));
    }
    if id.is_collection() || id.group == OUR_GROUP || declared_composers::readers(state, id).next().is_some()
    {
        secrets::mask_messages(vault, object);
    } else if managed.is_some() {
        secrets::mask_status(vault, object);
    } else {
        let origins = pod_templates::origins(id, object);
        let manifests = origins.iter().filter_map(|origin| state.managed(state.identify(origin))?.wanted());
        secrets::mask_quotes(vault, object, &Vec::from_iter(manifests.map(|desired| &desired.document)));
    }
}

/// Whether another object's change is to be recorded first: its controller's, or one whose new value it may quote.
pub fn follows_others(id: &ResourceId, object: Option<&Value>) -> bool {
    is_remark(id) || object.and_then(controller_uid).is_some()
}

/// The fields of the live object that stay in the clear. `None` if it has no manifest.
fn spared_fields(state: &State, id: &ResourceId) -> Option<Vec<FieldPath>> {
    let declared = &state.resources.get(id)?.desired.declared.as_ref()?.document;
    Some(if spares_fields(declared) { marked_non_sensitive(&declared.value()) } else { Vec::new() })
}

fn spares_fields(declared: &Document) -> bool {
    declared.text().contains("non-sensitive-fields")
}

/// Whether a request can come to be made from parts of the live object.
fn may_be_sent(state: &State, id: &ResourceId) -> bool {
    id.group == OUR_GROUP
        || state.managed(id).is_some()
        || declared_composers::readers(state, id).next().is_some()
}

/// The resources whose live objects may be masked otherwise after this event. `planner` has not folded it.
pub fn masked_otherwise_after(planner: &Planner, new_event: &NewEvent) -> Vec<ResourceId> {
    let (Some(id), Some(document)) = (&new_event.resource, &new_event.document) else { return Vec::new() };
    let declared = |id| planner.state().resources.get(id)?.desired.declared.as_deref();
    match new_event.kind {
        EventKind::Declared(_) => {
            let mut documents = declared(id).map(|earlier| &earlier.document).into_iter().chain([document]);
            Vec::from_iter((stack::is_stack(id) || documents.any(spares_fields)).then(|| id.clone()))
        }
        // Its outputs may be in their user data.
        EventKind::Observed { .. } | EventKind::Finished(_) | EventKind::Remasked { .. }
            if stack::is_stack(id) =>
        {
            let users = planner.graph().dependents(id).map(|(user, _)| user);
            let nodegroups = users.filter(|user| {
                declared(user).is_some_and(|user| user.lookups.is_some() && user.mentions_outputs)
            });
            nodegroups.cloned().collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the same live object may be masked otherwise as more becomes known of it.
pub fn is_masked_by_history(id: &ResourceId) -> bool {
    stack::is_stack(id)
}

/// Whether the resource's manifest was recorded under another rule for credentials than today's.
pub fn needs_remask(vault: &dyn Vault, id: &ResourceId, resource: &Resource) -> bool {
    let declared = resource.desired.declared.as_ref().map(|desired| &desired.document);
    declared.is_some_and(|declared| {
        secrets::masked_anew(vault, id, declared, None, &Known::default()).0 != *declared
    })
}

/// The events that bring a resource's documents in line with today's rule for credentials. Without them, a release
/// with another rule would take every credential for an edit, or for drift.
pub fn remask_events(planner: &Planner, vault: &mut dyn Vault, id: &ResourceId) -> Result<Vec<NewEvent>> {
    let Some(resource) = planner.state().resources.get(id) else { return Ok(Vec::new()) };
    let (spared, baseline) = (spared_fields(planner.state(), id), resource.ownership.baseline.as_deref());
    let declared = resource.desired.declared.as_ref().map(|desired| &desired.document);
    let live = resource.object().map(|live| &live.document);
    let created = resource.ownership.unanswered_create.as_ref().and_then(|create| create.declared.as_ref());
    let probed = resource.observed.admission_probe.as_ref().map(|(_, answer)| answer);
    // The fold replaces a document's copies along with it.
    let unless_copy_of = |current, earlier| if earlier == current { None } else { earlier };
    let (known, nothing) = (secrets::known_of(vault, planner.state(), id), Known::default());
    let (as_manifest, as_live) = ((None, &nothing), (spared.as_deref(), &known));
    let documents = [
        (DocumentRole::Declared, declared, as_manifest),
        (DocumentRole::Live, live, as_live),
        (DocumentRole::Earlier, unless_copy_of(declared, baseline.map(|last| &last.declared)), as_manifest),
        (DocumentRole::Earlier, unless_copy_of(declared, created), as_manifest),
        (DocumentRole::Earlier, unless_copy_of(live, baseline.map(|last| &last.answer)), as_live),
        (DocumentRole::Earlier, probed, as_live),
    ];
    let mut events = Vec::new();
    for (role, document, (spared, known)) in documents {
        let Some(document) = document else { continue };
        let (remasked, credentials) = secrets::masked_anew(vault, id, document, spared, known);
        if remasked == *document {
            continue;
        }
        if may_be_sent(planner.state(), id) {
            credentials.seal(vault)?;
        }
        let kind = EventKind::Remasked { role, replaces: document.digest() };
        events.push(NewEvent::about(id, kind).with(Some(remasked)));
    }
    Ok(events)
}

fn without_secrets(
    planner: &Planner,
    vault: &mut dyn Vault,
    id: &ResourceId,
    mut object: Value,
    is_observed: bool,
) -> Value {
    object::trim_for_record(&mut object);
    let state = planner.state();
    let desired = state.resources.get(id).and_then(|resource| resource.desired.declared.as_ref());
    let mut declared = desired.map(|desired| secrets::marked_paths(vault, desired)).unwrap_or_default();
    let mut sent = Vec::new();
    if stack::is_stack(id) {
        // The deployed template may not mark NoEcho what ours does.
        declared.extend(desired.iter().flat_map(|ours| no_echo_paths(&ours.document.value())));
        sent = secrets::secrets_of(vault, state, id);
        if let Some(ours) = state.managed(id) {
            declared.extend(secrets::formerly_marked(vault, ours, &object));
            sent.extend(secrets::no_echo_values(vault, ours, &object));
        }
    // The vault is no place for all the Secrets of a cluster that is observed.
    } else if desired.is_some() || !has_secret_kind(id) {
        secrets::seal_found(vault, &object, &sensitive_paths(id, &object, &declared));
    }
    secrets::mask_live(vault, id, &mut object, &declared, &sent);
    if let Some(desired) = desired {
        let last = state.resources.get(id).and_then(Resource::object).map(|live| &live.document);
        let last = last.filter(|_| !has_secret_kind(id) && !stack::is_stack(id));
        secrets::mask_moved_texts(vault, desired, last, &mut object);
        return object;
    }
    let is_read = declared_composers::readers(state, id).next().is_some();
    let is_our_own_record = id.is_collection() || id.group == OUR_GROUP;
    if is_read || is_our_own_record {
        secrets::mask_sealed_texts(vault, &mut object);
    } else {
        secrets::mask_copies(vault, &mut object);
        secrets::mask_template_copy(vault, state, id, &mut object);
    }
    if is_our_own_record || is_observed {
        return object;
    }
    match (is_read, planner.needs_watching(id)) {
        (true, true) => object,
        (true, false) => composer::input_fields(id, &object),
        (false, _) => health::fields(&object),
    }
}

/// Whether a recorded form, or with `None` the object's absence, differs from what is known by more than heartbeats.
pub fn has_changed(resource: &Resource, found: Option<(&Value, &Document)>) -> bool {
    resource.observed.live.as_ref().is_none_or(|live| match (&live.object, found) {
        (Some(known), Some((object, document))) => {
            known.document != *document && {
                let known = known.document.value();
                // A condition that came and went unseen has left only a new time.
                reports::is_change_awaited(&known, &resource.observed.earlier_conditions)
                    || !same_but_for_heartbeats(&known, object)
            }
        }
        (known, found) => known.is_some() || found.is_some(),
    })
}
