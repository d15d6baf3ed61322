//! The last few of something that is dear to make.

use std::sync::{Arc, Mutex};

/// At most `MOST` things. Its clones share them.
///
/// A forked process may inherit the lock as held, so nothing waits for it: what cannot be looked up is made again.
#[derive(Debug)]
pub struct Recent<T, const MOST: usize>(Arc<Mutex<Vec<Arc<T>>>>);

impl<T, const MOST: usize> Recent<T, MOST> {
    /// The latest last.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.try_lock().map_or(Vec::new(), |kept| kept.clone())
    }

    pub fn keep(&self, new: Arc<T>) {
        if let Ok(mut kept) = self.0.try_lock() {
            kept.push(new);
            let surplus = kept.len().saturating_sub(MOST);
            kept.drain(..surplus);
        }
    }
}

impl<T, const MOST: usize> Clone for Recent<T, MOST> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T, const MOST: usize> Default for Recent<T, MOST> {
    fn default() -> Self {
        Self(Arc::default())
    }
}
