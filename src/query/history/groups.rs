//! Sorts the counted events by their roots, and keeps the roots that were asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use wherefore_kinds::causes::workloads::restarts_pods;
use wherefore_model::{Result, Selection, Seq};

use super::Members;
use super::roots::Root;
use super::scan::Scan;
use super::tally::Tally;
use super::text::{Search, TextFilter};
use crate::Resolver;
use crate::causes::Tracer;
use crate::commits::RecordedSync;
use crate::log::{ActorFilter, EventFilter, LogFilter};
use crate::resolver::Listing;
use crate::transition::Effect;

pub struct Group {
    pub root: Root,
    pub tally: Tally,
    pub members: Members,
    pub search: Search,
    is_selected: bool,
}

impl Group {
    pub fn span(&self) -> [Seq; 2] {
        let events = || self.members.iter().map(|(seq, _)| *seq);
        [events().fold(self.root.event, Seq::min), events().fold(self.root.event, Seq::max)]
    }
}

pub fn groups(
    tracer: &Tracer,
    selection: &Selection,
    filter: &LogFilter,
    text: &TextFilter,
    events: RangeInclusive<Seq>,
) -> Result<Vec<Group>> {
    let (view, resolver) = (tracer.view, Resolver::new(tracer.view.state, selection));
    let listing = Listing::new(&resolver, Some(view.history))?;
    let mut scan = Scan::new(tracer, selection)?;
    let named = scan.named;
    let parts = named
        .filter(|_| selection.with_parts)
        .map(|id| crate::parts::with_last_parts(view, id))
        .transpose()?;
    let wanted = BTreeSet::from_iter(parts.iter().flatten().chain(named));
    let mut event_filter = EventFilter::new(view.history, selection, filter)?;
    let mut groups = BTreeMap::new();
    for seq in events {
        let event = view.history.event(seq)?;
        let Some((root, strength)) = scan.root_of(&event)? else { continue };
        let is_root = root.event == seq;
        let group = groups.entry(root.key()).or_insert_with(|| Group {
            root,
            tally: Tally::default(),
            members: Members::new(),
            search: text.begin(),
            is_selected: false,
        });
        if is_root && weight(tracer, seq)? > weight(tracer, group.root.event)? {
            group.root.event = seq;
        }
        group.tally.add(tracer, &event, is_root, strength)?;
        group.members.push((seq, strength));
        group.search.look_in(tracer, &event)?;
        let is_wanted = match &event.resource {
            Some(id) if named.is_none() => listing.had(view, id)?,
            Some(id) => wanted.contains(id),
            None => named.is_none() && listing.takes_all(),
        };
        group.is_selected = group.is_selected || (is_wanted && event_filter.passes(&event)?);
    }
    let mut actor_filter = filter.actor.as_deref().map(|actor| ActorFilter::new(tracer, actor));
    let mut selected = Vec::new();
    for group in groups.into_values().filter(|group| group.is_selected) {
        let is_theirs = |filter: &mut ActorFilter| -> Result<bool> {
            let sync = RecordedSync::of(view.history, &view.history.event(group.root.event)?)?;
            let as_author = sync.map(|sync| filter.as_author(sync.seq)).transpose()?.flatten();
            Ok(as_author.or(filter.strength_for(group.root.event)?).is_some())
        };
        let is_selected = actor_filter.as_mut().map_or(Ok(true), is_theirs)?;
        selected.extend(is_selected.then_some(group));
    }
    Ok(selected)
}

/// Of a release's writes, the one that says most stands for all.
fn weight(tracer: &Tracer, seq: Seq) -> Result<u8> {
    Ok(match tracer.transition_at(seq)? {
        Some(change) if restarts_pods(&change.id, change.object()) => 2,
        Some(change) if change.effect == Effect::Requested => 0,
        _ => 1,
    })
}
