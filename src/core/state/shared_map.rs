//! An ordered map whose copies share what neither has changed, so that a query or `plan` gets a large state at once.

use std::ops::Index;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A copy costs one pointer for each run, and the first change to a run one for each of its entries.
const LONGEST_RUN: usize = 512;

#[derive(Clone, Debug)]
pub struct SharedMap<K, V> {
    /// In order, and none is empty.
    runs: Vec<Run<K, V>>,
    len: usize,
    recent: Recent,
}

/// Where the last look-up ended, since the next is mostly for the same key. It is checked before it is used.
#[derive(Debug, Default)]
struct Recent(AtomicUsize);

impl Clone for Recent {
    fn clone(&self) -> Self {
        Self::default()
    }
}

type Run<K, V> = Arc<Vec<(K, Arc<V>)>>;

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { runs: Vec::new(), len: 0, recent: Recent::default() }
    }
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    /// The key's run, and where in that it is or would go.
    fn locate(&self, key: &K) -> (usize, Result<usize, usize>) {
        let recent = self.recent.0.load(Relaxed);
        let (run, at) = (recent / LONGEST_RUN, recent % LONGEST_RUN);
        if self.runs.get(run).and_then(|run| run.get(at)).is_some_and(|(other, _)| other == key) {
            return (run, Ok(at));
        }
        let run = self.runs.partition_point(|run| run[0].0 <= *key).saturating_sub(1);
        let found =
            self.runs.get(run).map_or(Err(0), |run| run.binary_search_by(|(other, _)| other.cmp(key)));
        self.recent.0.store(run * LONGEST_RUN + found.unwrap_or_else(|at| at), Relaxed);
        (run, found)
    }

    pub fn get_key_value(&self, key: &K) -> Option<(&K, &V)> {
        let (run, at) = self.locate(key);
        at.ok().map(|at| &self.runs[run][at]).map(|(key, value)| (key, &**value))
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub(super) fn get_or_insert_with(&mut self, key: &K, make: impl FnOnce() -> V) -> &mut V {
        let (mut run, found) = self.locate(key);
        let (Ok(mut at) | Err(mut at)) = found;
        if found.is_err() {
            if self.runs.is_empty() {
                self.runs.push(Run::default());
            }
            let entries = Arc::make_mut(&mut self.runs[run]);
            entries.insert(at, (key.clone(), Arc::new(make())));
            self.len += 1;
            if entries.len() >= LONGEST_RUN {
                let later = entries.split_off(LONGEST_RUN / 2);
                self.runs.insert(run + 1, Arc::new(later));
                if at >= LONGEST_RUN / 2 {
                    (run, at) = (run + 1, at - LONGEST_RUN / 2);
                }
            }
        }
        Arc::make_mut(&mut Arc::make_mut(&mut self.runs[run])[at].1)
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        let mut value = Some(value);
        let slot = self.get_or_insert_with(&key, || value.take().expect("it is made once"));
        if let Some(value) = value {
            *slot = value;
        }
    }

    pub(super) fn remove(&mut self, key: &K) {
        let (run, Ok(at)) = self.locate(key) else { return };
        Arc::make_mut(&mut self.runs[run]).remove(at);
        self.len -= 1;
        let entries = &self.runs[run];
        if entries.is_empty() {
            self.runs.remove(run);
        } else if entries.len() < entries.capacity() / 4 {
            Arc::make_mut(&mut self.runs[run]).shrink_to_fit();
        }
    }

    /// Copies only the runs that lose an entry.
    pub(super) fn retain(&mut self, keep: impl Fn(&K, &V) -> bool) {
        for run in &mut self.runs {
            if !run.iter().all(|(key, value)| keep(key, value)) {
                Arc::make_mut(run).retain(|(key, value)| keep(key, value));
            }
        }
        self.runs.retain(|run| !run.is_empty());
        self.len = self.runs.iter().map(|run| run.len()).sum();
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries(0, 0)
    }

    /// The entries at and after this key.
    pub fn iter_from<'a>(&'a self, key: &K) -> impl Iterator<Item = (&'a K, &'a V)> + use<'a, K, V> {
        let (run, Ok(at) | Err(at)) = self.locate(key);
        self.entries(run, at)
    }

    fn entries(&self, run: usize, at: usize) -> impl Iterator<Item = (&K, &V)> {
        self.runs[run..].iter().flat_map(|run| run.iter()).skip(at).map(|(key, value)| (key, &**value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<K: Ord + Clone, V: Clone> FromIterator<(K, V)> for SharedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().map(|(key, value)| (key, Arc::new(value))).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        let runs = entries.chunks(LONGEST_RUN / 2).map(|run| Arc::new(run.to_vec()));
        Self { runs: runs.collect(), len: entries.len(), recent: Recent::default() }
    }
}

impl<K: Ord + Clone, V: Clone> Index<&K> for SharedMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Ord + Clone, V: Clone + PartialEq> PartialEq for SharedMap<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// As a list of pairs, since JSON has no maps with structured keys.
impl<K: Ord + Clone + Serialize, V: Clone + Serialize> Serialize for SharedMap<K, V> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter())
    }
}

impl<'de, K: Ord + Clone + Deserialize<'de>, V: Clone + Deserialize<'de>> Deserialize<'de>
    for SharedMap<K, V>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Vec::<(K, V)>::deserialize(from).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_and_every_copy_taken_on_the_way_agree_with_a_btreemap() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SharedMap::<u32, u32>::default(), BTreeMap::new());
        let mut copies = Vec::new();
        for step in 0..6000 {
            if step % 500 == 0 {
                copies.push((map.clone(), model.clone()));
                map.retain(|_, value| value % 5 != 0);
                model.retain(|_, value| *value % 5 != 0);
                map.insert(step, 1);
                model.insert(step, 1);
                copies.push((map.clone(), model.clone()));
            }
            if step == 3000 {
                map = serde_json::from_str(&serde_json::to_string(&map).unwrap()).unwrap();
            }
            let removed = random.u32(1..8000);
            map.remove(&removed);
            model.remove(&removed);
            let key = random.u32(1..4000);
            *map.get_or_insert_with(&key, || 7) += step;
            *model.entry(key).or_insert(7) += step;
        }
        assert!(map.runs.len() > 4);
        for (map, model) in copies.into_iter().chain([(map, model)]) {
            assert!(map.iter().eq(&model));
            assert_eq!(map.len(), model.len());
            for key in 0..=4000 {
                assert_eq!(map.get(&key), model.get(&key));
                assert!(map.iter_from(&key).take(2).eq(model.range(key..).take(2)));
            }
        }
    }
}
