//! Values that are kept for a short while, and shared by all who ask meanwhile.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wherefore_model::provider::lock;

/// How long a cluster's word is taken to hold, and so how long a revoked right may still work.
pub const LIFETIME: Duration = Duration::from_secs(10);
/// Whoever can connect can make up tokens.
const MOST_ENTRIES: usize = 10_000;

pub struct Expiring<K, V>(Mutex<HashMap<K, (Instant, Arc<V>)>>);

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Default> Expiring<K, V> {
    /// A new value, once the last is too old.
    pub fn get(&self, key: &K) -> Arc<V> {
        self.get_at(key, Instant::now())
    }

    fn get_at(&self, key: &K, now: Instant) -> Arc<V> {
        let mut entries = lock(&self.0);
        if let Some((_, value)) = entries.get(key).filter(|(made, _)| now - *made < LIFETIME) {
            return Arc::clone(value);
        }
        if entries.len() >= MOST_ENTRIES {
            entries.clear();
        }
        let value = Arc::<V>::default();
        entries.insert(key.clone(), (now, value.clone()));
        value
    }

    pub fn drop_expired(&self) {
        lock(&self.0).retain(|_, (made, _)| made.elapsed() < LIFETIME);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_for_its_lifetime_however_often_it_is_used() {
        let (values, start) = (Expiring::<u8, ()>::default(), Instant::now());
        let first = values.get_at(&1, start);
        assert!(Arc::ptr_eq(&first, &values.get_at(&1, start + LIFETIME / 2)));
        assert!(!Arc::ptr_eq(&first, &values.get_at(&2, start)));
        assert!(!Arc::ptr_eq(&first, &values.get_at(&1, start + LIFETIME)));
    }
}
