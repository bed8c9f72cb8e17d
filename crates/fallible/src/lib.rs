//! Allocation that fails with an error. The standard library's aborts, which would end the app.

use std::collections::{HashMap, TryReserveError};
use std::hash::{BuildHasher, Hash};

pub use triomphe::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of memory")]
pub struct NoMemory;

pub type Allocated<T = ()> = Result<T, NoMemory>;

impl From<TryReserveError> for NoMemory {
    fn from(_: TryReserveError) -> NoMemory {
        NoMemory
    }
}

pub fn try_box<T>(object: T) -> Allocated<Box<T>> {
    let mut place = Vec::new();
    place.try_reserve_exact(1)?;
    place.push(object);
    // SAFETY: a boxed slice of one element has the layout of that element.
    Ok(unsafe { Box::from_raw(Box::into_raw(place.into_boxed_slice()).cast()) })
}

pub fn try_arc<T>(object: T) -> Allocated<Arc<T>> {
    Arc::try_new(object).map_err(|_| NoMemory)
}

pub fn try_vec<T>(items: impl IntoIterator<Item = T>) -> Allocated<Vec<T>> {
    let mut all = Vec::new();
    all.try_extend(items)?;
    Ok(all)
}

pub trait TryVec<T> {
    fn try_push(&mut self, item: T) -> Allocated;

    /// On failure, some of the items may have been added.
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Allocated;
}

impl<T> TryVec<T> for Vec<T> {
    #[inline]
    fn try_push(&mut self, item: T) -> Allocated {
        if self.len() == self.capacity() {
            self.try_reserve(1)?;
        }
        self.push(item);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Allocated {
        let mut items = items.into_iter();
        self.try_reserve(items.size_hint().0)?;
        items.try_for_each(|item| self.try_push(item))
    }
}

pub trait TryMap<K, V> {
    /// Returns the value that the key had.
    fn try_put(&mut self, key: K, value: V) -> Allocated<Option<V>>;
}

impl<K: Hash + Eq, V, S: BuildHasher> TryMap<K, V> for HashMap<K, V, S> {
    #[inline]
    fn try_put(&mut self, key: K, value: V) -> Allocated<Option<V>> {
        self.try_reserve(1)?;
        Ok(self.insert(key, value))
    }
}
