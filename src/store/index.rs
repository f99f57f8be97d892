//! What sled holds: the events of each resource, the effects of each event, and checkpoints of the state.
//!
//! All of it is in one tree, and each update ends with the number and hash of the event that it reaches. So whatever
//! sled loses in a crash, that says what is left.

mod database;
mod sled_thread;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use wherefore_core::state::{FOLD, State};
use wherefore_core::storage::EventList;
use wherefore_model::{Context, Digest, Error, Event, Head, ResourceId, Result, Seq};

use self::database::{Batch, Database};

/// Changes whenever the keys or the shape of a checkpoint do.
const LAYOUT: u32 = 7;
/// Larger values go to files that sled never syncs.
const CHUNK_BYTES: usize = 64 << 10;
/// sled frees nothing while it applies a batch, and each key costs it some kilobytes.
const KEYS_PER_BATCH: usize = 256;
/// Opening costs sled time and memory for every key, so a key holds a piece of a list.
const NUMBERS_PER_KEY: usize = 128;
/// Most events have one effect, so neighbours share a list. A number in it is the effect and which of them caused it.
const CAUSES_PER_LIST: Seq = 64;

const HISTORY: u8 = b'H';
const EFFECT: u8 = b'E';
const LIST: u8 = b'L';
const CHECKPOINT: u8 = b'C';
const CHUNK: u8 = b'D';

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    head: Head,
    digest: Digest,
}

pub struct Index {
    db: Database,
    /// It names the snapshot too, since that decides which events there are.
    mark_key: String,
}

fn key(space: u8, within: &[u8], number: u64) -> Vec<u8> {
    [&[space], within, &number.to_be_bytes()].concat()
}

fn number_in(key: &[u8]) -> u64 {
    key.last_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

/// Names are kept in order, as work on many resources is, so that it finds sled's pages in the cache.
fn history_prefix(id: &ResourceId) -> Vec<u8> {
    let scope = [&id.target, &id.group, &id.kind, &id.namespace].map(String::as_str).join("\0");
    // No text has the last byte.
    [&[HISTORY], &Digest::of(scope.as_bytes()).0[..16], id.name.as_bytes(), &[0xff]].concat()
}

fn effects_prefix(cause: Seq) -> Vec<u8> {
    key(EFFECT, &[], cause / CAUSES_PER_LIST)
}

impl Index {
    pub fn open(folder: &Path, snapshot: Digest) -> Result<Self> {
        Ok(Self::on(Database::open(folder)?, snapshot))
    }

    pub fn in_memory(snapshot: Digest) -> Self {
        Self::on(Database::in_memory(), snapshot)
    }

    fn on(db: Database, snapshot: Digest) -> Self {
        Self { db, mark_key: format!("{FOLD} {snapshot} {LAYOUT}") }
    }

    /// The last event that is indexed. `None` if another version of the program wrote the index.
    pub fn head(&self) -> Result<Option<Head>> {
        match self.db.get(&self.mark_key)? {
            Some(mark) => serde_json::from_slice(&mark).cannot("read the index"),
            None => Ok(self.db.is_empty()?.then(Head::default)),
        }
    }

    pub fn is_damaged(&self) -> bool {
        self.db.has_failed()
    }

    /// Adding events again does no harm.
    pub fn add(&self, events: &[Event], reached: Head) -> Result<()> {
        let mut lists = BTreeMap::<_, Vec<u64>>::new();
        for event in events {
            if let Some(id) = &event.resource {
                lists.entry(history_prefix(id)).or_default().push(event.seq);
            }
            for list in EventList::ALL.into_iter().filter(|list| list.has(event)) {
                lists.entry(vec![LIST, list as u8]).or_default().push(event.seq);
            }
            for cause in &event.causes {
                let effect = event.seq * CAUSES_PER_LIST + cause % CAUSES_PER_LIST;
                lists.entry(effects_prefix(*cause)).or_default().push(effect);
            }
        }
        let pieces = lists
            .iter()
            .flat_map(|(prefix, list)| list.chunks(NUMBERS_PER_KEY).map(move |piece| (prefix, piece)));
        let mut batch = Batch::default();
        for (count, (prefix, piece)) in (1..).zip(pieces) {
            if count % KEYS_PER_BATCH == 0 {
                self.write(std::mem::take(&mut batch))?;
            }
            let numbers: Vec<_> = piece.iter().flat_map(|number| number.to_be_bytes()).collect();
            batch.insert([&prefix[..], &piece[0].to_be_bytes()].concat(), numbers);
        }
        batch.insert(self.mark_key.as_str(), serde_json::to_vec(&reached).cannot("write the index")?);
        self.write(batch)
    }

    fn write(&self, batch: Batch) -> Result<()> {
        self.db.apply(batch)
    }

    pub fn flush(&self) -> Result<()> {
        self.db.flush()
    }

    /// The events of a resource, in order.
    pub fn history(&self, id: &ResourceId) -> Result<Vec<Seq>> {
        self.list_under(&history_prefix(id))
    }

    /// The events that name this one as a cause, in order.
    pub fn effects(&self, cause: Seq) -> Result<Vec<Seq>> {
        let shared = self.list_under(&effects_prefix(cause))?.into_iter();
        let own = shared.filter(|effect| effect % CAUSES_PER_LIST == cause % CAUSES_PER_LIST);
        Ok(own.map(|effect| effect / CAUSES_PER_LIST).collect())
    }

    pub fn events_in(&self, list: EventList) -> Result<Vec<Seq>> {
        self.list_under(&[LIST, list as u8])
    }

    fn list_under(&self, prefix: &[u8]) -> Result<Vec<u64>> {
        let mut list = Vec::new();
        for (_, piece) in self.db.scan_prefix(prefix)? {
            list.extend(piece.chunks(size_of::<u64>()).map(number_in));
        }
        // Events that were added again may have been grouped otherwise.
        list.sort_unstable();
        list.dedup();
        Ok(list)
    }

    fn numbers_under(&self, prefix: &[u8]) -> Result<Vec<u64>> {
        Ok(self.db.scan_prefix(prefix)?.iter().map(|(key, _)| number_in(key)).collect())
    }

    /// The events at which there are checkpoints, in order.
    pub fn checkpoints(&self) -> Result<Vec<Seq>> {
        self.numbers_under(&[CHECKPOINT])
    }

    pub fn load_checkpoint(&self, seq: Seq) -> Result<(Head, State)> {
        const TASK: &str = "read a checkpoint";
        let entry = self.db.get(key(CHECKPOINT, &[], seq))?.unwrap_or_default();
        let checkpoint: Checkpoint = serde_json::from_slice(&entry).cannot(TASK)?;
        let mut packed = Vec::new();
        for (_, chunk) in self.db.scan_prefix(key(CHUNK, &[], seq))? {
            packed.extend_from_slice(&chunk);
        }
        if Digest::of(&packed) != checkpoint.digest {
            return Err(Error::failed(format!("the checkpoint at event {seq} is damaged")));
        }
        let json = zstd::decode_all(&packed[..]).cannot(TASK)?;
        Ok((checkpoint.head, serde_json::from_slice(&json).cannot(TASK)?))
    }

    pub fn save_checkpoint(&self, head: Head, state: &State, replacing: Option<Seq>) -> Result<()> {
        const TASK: &str = "write a checkpoint";
        let mut encoder = std::io::BufWriter::new(zstd::Encoder::new(Vec::new(), 1).cannot(TASK)?);
        serde_json::to_writer(&mut encoder, state).cannot(TASK)?;
        let packed = encoder.into_inner().cannot(TASK)?.finish().cannot(TASK)?;
        let mut batch = Batch::default();
        if let Some(old) = replacing {
            batch.remove(key(CHECKPOINT, &[], old));
            for part in self.numbers_under(&key(CHUNK, &[], old))? {
                batch.remove(key(CHUNK, &old.to_be_bytes(), part));
            }
        }
        for (part, chunk) in (0..).zip(packed.chunks(CHUNK_BYTES)) {
            batch.insert(key(CHUNK, &head.seq.to_be_bytes(), part), chunk);
        }
        let checkpoint = Checkpoint { head, digest: Digest::of(&packed) };
        batch.insert(key(CHECKPOINT, &[], head.seq), serde_json::to_vec(&checkpoint).cannot(TASK)?);
        self.write(batch)
    }
}

#[cfg(test)]
mod tests {
    use wherefore_model::{EventKind, NewEvent};

    use super::*;

    #[test]
    fn each_event_is_found_once_however_it_was_grouped_or_repeated() {
        let (mut random, mut state) = (fastrand::Rng::with_seed(7), State::default());
        let ids = ["a", "ab", "a\0"].map(|name| ResourceId::new("t", "", "K", "", name));
        let event = |seq| {
            let causes =
                [1, random.u64(1..=seq), random.u64(1..=seq)].into_iter().filter(|cause| *cause < seq);
            let new_event =
                NewEvent::about(&ids[random.usize(..ids.len())], EventKind::Resumed).because(causes);
            state.record(new_event, Default::default())
        };
        let events: Vec<_> = (1..=700).map(event).collect();
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(folder.path(), Digest::default()).unwrap();
        for part in [0..500, 100..101, 101..330, 330..700] {
            index.add(&events[part], Head::default()).unwrap();
        }
        let those = |test: &dyn Fn(&Event) -> bool| {
            Vec::from_iter(events.iter().filter(|event| test(event)).map(|event| event.seq))
        };
        for id in &ids {
            assert_eq!(index.history(id).unwrap(), those(&|event| event.resource.as_ref() == Some(id)));
        }
        for cause in 1..=700 {
            assert_eq!(
                index.effects(cause).unwrap(),
                those(&|event| event.causes.contains(&cause)),
                "{cause}"
            );
        }
    }
}
