//! Rows that nearly every call needs, kept in memory for a few seconds.

use std::{
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use longarm_protocol::Result;

/// Bounds how long a change can go unseen if its signal is lost.
const LIFETIME: Duration = Duration::from_secs(5);

pub struct Cache<K, V> {
    entries: moka::sync::Cache<K, Arc<V>>,
    invalidations: AtomicU64,
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Send + Sync + 'static> Default for Cache<K, V> {
    fn default() -> Self {
        let entries = moka::sync::Cache::builder().max_capacity(50_000).time_to_live(LIFETIME).build();
        Self { entries, invalidations: AtomicU64::new(0) }
    }
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Send + Sync + 'static> Cache<K, V> {
    /// The cached value, or else what `load` finds. Absence is not cached.
    pub async fn get<F>(&self, key: K, load: impl FnOnce() -> F) -> Result<Option<Arc<V>>>
    where
        F: Future<Output = sqlx::Result<Option<V>>>,
    {
        if let Some(value) = self.entries.get(&key) {
            return Ok(Some(value));
        }
        let before = self.invalidations.load(SeqCst);
        // Boxed, so that callers' futures stay small on the usual path.
        let Some(value) = Box::pin(load()).await?.map(Arc::new) else { return Ok(None) };
        self.entries.insert(key.clone(), value.clone());
        // The row may have been read just before the change that an invalidation announced.
        if self.invalidations.load(SeqCst) != before {
            self.entries.invalidate(&key);
        }
        Ok(Some(value))
    }

    pub fn forget(&self, key: &K) {
        self.invalidations.fetch_add(1, SeqCst);
        self.entries.invalidate(key);
    }

    pub fn clear(&self) {
        self.invalidations.fetch_add(1, SeqCst);
        self.entries.invalidate_all();
    }
}
