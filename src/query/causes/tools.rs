//! The release, sync or revision for which Helm, Argo CD or Flux wrote an object.

use std::rc::Rc;

use jiff::SignedDuration;
use wherefore_core::storage::IdPart;
use wherefore_kinds::causes::{argo_cd, flux, helm};
use wherefore_model::{HelmRevision, ResourceId, Result, Seq, Strength, object};

use super::owned::remarks_near;
use super::versions::{Edit, Position, first};
use super::{Origin, Trace, Tracer};
use crate::transition::Transition;

/// A sync reports what it did when it has ended, and may wait for health before that.
const LONGEST_SYNC: SignedDuration = SignedDuration::from_mins(30);
/// Argo CD's times have whole seconds, on its own clock.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);
const MOST_LATER_VERSIONS: usize = 200;

pub fn by_tool(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    if let Some(revision) = change.attribution.as_ref().and_then(|attribution| attribution.helm.as_ref()) {
        return Ok(of_release(change, revision, change.event.seq));
    }
    match change.tool() {
        _ if change.is_unwatched() => Ok(Trace::default()),
        Some(tool) if helm::is_tool(tool) => by_helm(tracer, change),
        Some(tool) if argo_cd::is_tool(tool) => by_argo_cd(tracer, change),
        Some(tool) if flux::is_tool(tool) => by_flux(tracer, change, true),
        None if change.is_deletion() => by_flux(tracer, change, false),
        _ => Ok(Trace::default()),
    }
}

fn of_release(
    change: &Transition,
    HelmRevision { release, revision, began, is_uninstall }: &HelmRevision,
    evidence: Seq,
) -> Trace {
    let namespace =
        helm::release_of(change.object()).map_or(&*change.id.namespace, |(namespace, _)| namespace);
    let (outcome, detail) = match is_uninstall {
        true => ("was uninstalled".into(), format!("uninstall of release {release}")),
        false => (format!("went to revision {revision}"), format!("release {release}, revision {revision}")),
    };
    let name = format!("Helm release {namespace}/{release}");
    let origin =
        Origin { detail: Some(detail), ..Origin::new(name.clone(), *began, format!("{name} {outcome}")) };
    Trace::because([origin.shown_by(evidence, Strength::Likely)])
}

/// From the labels of the release's Secrets, where those are observed.
fn by_helm(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let Some((namespace, release)) = helm::release_of(change.object()) else { return Ok(Trace::default()) };
    let (like, effect) = (helm::secrets_in(&change.id, namespace), Position::of(&change.event));
    let secrets =
        tracer.view.history.known_ids(&[&like.target, &like.group, &like.kind, namespace], IdPart::Name)?;
    let mut revisions = Vec::from_iter(secrets.iter().filter_map(|secret| {
        helm::revision_in(&secret.name)
            .filter(|(own, _)| *own == release)
            .map(|(_, revision)| (revision, secret))
    }));
    revisions.sort();
    for (revision, secret) in revisions.into_iter().rev() {
        let Some(last) = tracer.edits_before(secret, effect)?.next().transpose()? else { continue };
        let Some(stored) = tracer.transition_at(last.seq())?.filter(|stored| stored.after.is_some()) else {
            continue;
        };
        let created = first(tracer.edits_before(secret, effect)?, Edit::is_creation)?;
        let Some(created) = created.filter(|_| helm::is_pending(stored.object())) else { break };
        let revision = HelmRevision {
            release: release.into(),
            revision,
            began: created.after.at.time,
            is_uninstall: false,
        };
        return Ok(of_release(change, &revision, created.seq()));
    }
    Ok(Trace::default().noting(match change.attribution {
        Some(_) => "Helm's revision is unknown: no logged write to the release's Secrets fits",
        None => "Helm's revision is unknown: it takes an audit log, or the release's Secrets",
    }))
}

/// The versions of an object from the last before an effect on.
fn versions_from<'t>(
    tracer: &'t Tracer,
    id: &ResourceId,
    effect: Position,
) -> Result<impl Iterator<Item = Result<Rc<Transition>>> + use<'t>> {
    let start = tracer.edits_before(id, effect)?.next().transpose()?.map_or(0, |edit| edit.seq());
    let events = Vec::from_iter(
        tracer.events_of(id)?.iter().copied().filter(|seq| *seq >= start).take(MOST_LATER_VERSIONS),
    );
    let versions = events.into_iter().filter_map(|seq| tracer.transition_at(seq).transpose());
    Ok(versions.take_while(move |it| {
        it.as_ref().map_or(true, |it| it.event.time.duration_since(effect.time) < LONGEST_SYNC)
    }))
}

fn by_argo_cd(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let Some((namespace, name)) = argo_cd::application_of(&change.id, change.object()) else {
        return Ok(Trace::default());
    };
    // Argo CD may run in another cluster.
    let effect = Position { version: None, ..Position::of(&change.event) };
    let mut found = Vec::new();
    for target in tracer.view.state.targets.keys() {
        let kind = [target, argo_cd::APPLICATION.0, argo_cd::APPLICATION.1];
        for like in tracer.view.history.known_ids(&kind, IdPart::Namespace)? {
            if namespace.is_some_and(|namespace| namespace != like.namespace) {
                continue;
            }
            let is_its = |version: &Rc<Transition>| {
                argo_cd::sync_of(version.object(), &change.id).is_some_and(|sync| {
                    sync.started.duration_since(effect.time) < CLOCK_SKEW
                        && sync
                            .finished
                            .is_none_or(|finished| effect.time.duration_since(finished) < CLOCK_SKEW)
                })
            };
            found.extend(first(versions_from(tracer, &like.named(name), effect)?, is_its)?);
        }
    }
    let sync = match &found[..] {
        [only] => argo_cd::sync_of(only.object(), &change.id).map(|sync| (only, sync)),
        _ => None,
    };
    let Some((application, sync)) = sync else {
        return Ok(
            Trace::default().noting(format!("no recorded sync of Argo CD application {name} lists it then"))
        );
    };
    let manner = if sync.user.is_some() { "" } else { ", automatically" };
    let summary = format!("Argo CD synced {} to {}{manner}", application.id, sync.revision);
    let origin = Origin::new(format!("Argo CD application {name}"), sync.started, summary);
    let origin = Origin {
        detail: Some(format!("revision {}", sync.revision)),
        user: sync.user.map(Into::into),
        ..origin
    };
    Ok(Trace::because([origin.shown_by(application.event.seq, Strength::Likely)]))
}

/// Unless it `is_known` that Flux made the change, only its own Event counts.
fn by_flux(tracer: &Tracer, change: &Transition, is_known: bool) -> Result<Trace> {
    let Some(id) = flux::kustomization_of(&change.id, change.object()) else { return Ok(Trace::default()) };
    let effect = Position::of(&change.event);
    let versions: Vec<_> = versions_from(tracer, &id, effect)?.collect::<Result<_>>()?;
    let Some(earliest) = versions.first() else {
        let unknown = is_known.then(|| format!("Flux's revision is unknown: {id} is not observed"));
        return Ok(Trace { notes: Vec::from_iter(unknown), ..Trace::default() });
    };
    let is_earlier = Position::of(&earliest.event).precedes(effect);
    let before = flux::applied_revision(earliest.object()).filter(|_| is_earlier);
    let remarks = remarks_near(tracer, object::uid(earliest.object()), effect, super::owned::EVENT_DELAY)?;
    let told =
        remarks.iter().find_map(|(at, remark)| Some((*at, flux::revision_listing(remark, &change.id)?)));
    let reported = || {
        let next = versions.get(usize::from(is_earlier)).unwrap_or(earliest);
        let attempted =
            flux::attempted_revision(earliest.object()).filter(|it| is_earlier && Some(*it) != before);
        match attempted {
            Some(attempted) => Some((Position::of(&earliest.event), attempted)),
            None => Some((Position::of(&next.event), flux::applied_revision(next.object())?)),
        }
    };
    let Some((at, revision)) = told.or_else(|| reported().filter(|_| is_known)) else {
        return Ok(Trace::default());
    };
    let summary = match before == Some(revision) {
        true => format!("Flux applied {id} again at {revision}, which suggests a repair of drift"),
        false => format!("Flux applied {revision} for {id}"),
    };
    // With no later report, nothing ties two repairs together.
    let time = if effect.precedes(at) || before != Some(revision) { at.time } else { effect.time };
    let origin = Origin::new(format!("Flux Kustomization {}", id.name), time, summary);
    Ok(Trace::because([
        Origin { detail: Some(format!("revision {revision}")), ..origin }.shown_by(at.seq, Strength::Likely)
    ]))
}
