//! `verify`: every byte, hash, digest and cause of a history.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::{History, Item, archive_in, journal_in};
use crate::error::{Error, Result};
use crate::journal::{self, Head};
use crate::model::{Digest, Event, ResourceId, Seq};
use crate::projection::snapshot::{Heading, Horizon, Part, damaged};
use crate::projection::{State, codec};

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    pub head: Head,
    /// The event that has the hash given with `--head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<Seq>,
    /// The history starts with a snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<Horizon>,
    /// What was checked of the events before that snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Archive {
    /// Nothing: it is not there, or does not reach back to event 1.
    Missing,
    /// The chain from event 1, and that the snapshot is its fold, but for redacted resources.
    Matches,
    /// The chain from event 1. Another version made the snapshot, and this one folds otherwise.
    FoldedOtherwise,
}

/// What a snapshot says of the events before it.
struct Claims {
    heading: Box<Heading>,
    state: State,
    redacted: BTreeSet<ResourceId>,
    bodies: HashMap<Seq, Digest>,
}

pub fn verify(history: History, witness: Option<Digest>) -> Result<Verified> {
    let _steady = history.steady()?;
    let (mut witnessed, mut claims) = (None, None::<Claims>);
    let mut see = |seq, hash| witnessed = witnessed.or((witness == Some(hash)).then_some(seq));
    let head = history.read_steadied(|item, record| {
        match (item, &mut claims) {
            (Item::Event(event), _) => see(event.seq, Digest(record.hash)),
            (Item::Part(Part::Snapshot(heading)), _) => {
                see(heading.after.seq, heading.after.hash);
                let (redacted, bodies) = Default::default();
                claims = Some(Claims { state: heading.state(), heading, redacted, bodies });
            }
            (Item::Part(Part::State(entry)), Some(claims)) => {
                claims.redacted.extend(entry.redacted.then(|| entry.id.clone()));
                claims.state.resources.insert(entry.id, entry.resource);
            }
            (Item::Part(Part::Kept(kept)), Some(claims)) => {
                let event = kept.event();
                claims.bodies.insert(event.seq, body_digest(&event));
            }
            (Item::Part(_), None) => {}
        }
        Ok(())
    })?;
    let compacted = claims.as_ref().map(|claims| claims.heading.horizon());
    let archive = match (claims, history) {
        (Some(claims), History::Journal(folder))
            if journal::earliest(&journal_in(folder), &archive_in(folder))? == Some(1) =>
        {
            Some(claims.compare(folder, see).map_err(|error| {
                Error::failed(format!("the archive does not verify: {error}")).hint(
                    "the journal is intact from its snapshot on; put back what is missing from archive/, or move all of it away",
                )
            })?)
        }
        (claims, _) => claims.map(|_| Archive::Missing),
    };
    match (witness.filter(|_| witnessed.is_none()), compacted.zip(archive)) {
        (None, _) => Ok(Verified { head, witnessed, compacted, archive }),
        (Some(hash), Some((horizon, Archive::Missing))) => {
            Err(Error::failed(format!("no event that is kept has the hash {hash}"))
                .hint(format!("{horizon}; an older hash can be checked only with the whole of archive/")))
        }
        (Some(hash), _) => Err(Error::failed(format!("no event has the hash {hash}"))
            .hint("this is another history, or it was cut short or rewritten after that hash was taken")),
    }
}

fn body_digest(event: &Event) -> Digest {
    Digest::of(&codec::encode(event).0)
}

impl Claims {
    fn compare(mut self, folder: &Path, mut see: impl FnMut(Seq, Digest)) -> Result<Archive> {
        let mut folded = State::default();
        History::Archived(folder).read(|event, record| {
            see(event.seq, Digest(record.hash));
            if self.bodies.get(&event.seq).is_some_and(|kept| *kept != body_digest(&event)) {
                return Err(damaged(format_args!("its event {} is not the archive's", event.seq)));
            }
            if event.seq <= self.state.seq {
                self.redacted.extend(event.resource.clone().filter(|_| event.is_redacted));
                folded.apply(&event);
            }
            Ok(())
        })?;
        for state in [&mut folded, &mut self.state] {
            self.redacted.iter().for_each(|id| state.resources.insert(id.clone(), Default::default()));
        }
        match folded == self.state {
            true => Ok(Archive::Matches),
            false if self.heading.is_of_our_fold() => {
                Err(damaged("it is not the fold of the archived events"))
            }
            false => Ok(Archive::FoldedOtherwise),
        }
    }
}
