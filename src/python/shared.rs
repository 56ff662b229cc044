//! A value that Python's threads share, at no cost while the GIL alone can guard it.
//!
//! A lock's two atomic operations would be a good part of a single lookup. So work that may release
//! the GIL first takes a *lease*, and while there is one, everyone uses the lock.
//!
//! A forked child inherits the leases and the lock, but not the threads that would give them back.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use pyo3::prelude::*;
use pyo3::sync::RwLockExt;

use crate::{Error, Result};

pub struct Shared<T> {
    value: UnsafeCell<RwLock<T>>,
    /// Only the thread with the GIL reads or writes it.
    leases: AtomicUsize,
    /// The process that took the first of them.
    lessee: AtomicU32,
}

// SAFETY: the value is reached through its lock, or else by the one thread that has the GIL while
// no other can reach the lock.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T: Send + Sync> Shared<T> {
    pub fn new(value: T) -> Self {
        Self { value: RwLock::new(value).into(), leases: 0.into(), lessee: 0.into() }
    }

    /// As [`write`](Self::write), but it does not wait for other readers.
    #[inline(always)]
    pub fn read<R>(&self, py: Python<'_>, work: impl FnOnce(&T) -> Result<R> + Send) -> Result<R> {
        // With only one call of `work`, it is inlined.
        let (lease, guard);
        work(if self.leases.load(Relaxed) > 0 {
            lease = self.lease(py);
            guard = lease.lock().read(Some(py))?;
            &guard
        } else {
            // SAFETY: with no lease nobody refers to the lock, and this thread keeps the GIL meanwhile.
            unsafe { &mut *self.value.get() }.get_mut().unwrap_or_else(PoisonError::into_inner)
        })
    }

    /// Runs short work, which must not call Python, since that could let another thread in. Being
    /// `Send`, it can hold no token to do so with.
    #[inline(always)]
    pub fn write<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> Result<R> + Send,
    ) -> Result<R> {
        let (lease, mut guard);
        work(if self.leases.load(Relaxed) > 0 {
            lease = self.lease(py);
            guard = lease.lock().write(Some(py))?;
            &mut guard
        } else {
            // SAFETY: as in `read`.
            unsafe { &mut *self.value.get() }.get_mut().unwrap_or_else(PoisonError::into_inner)
        })
    }

    /// Runs long work that only reads, while other threads have the GIL.
    pub fn read_detached<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&T) -> R + Send,
    ) -> Result<R> {
        let lease = self.lease(py);
        let lock = lease.lock();
        py.detach(|| Ok(work(&*lock.read(None)?)))
    }

    /// The same for work that writes, and reads another value. That is given as `None` if both are
    /// the same value.
    pub fn write_beside<R: Send>(
        &self,
        py: Python<'_>,
        other: &Self,
        work: impl FnOnce(&mut T, Option<&T>) -> R + Send,
    ) -> Result<R> {
        let leases = [self.lease(py), other.lease(py)];
        let [own, others] = leases.each_ref().map(Lease::lock);
        // Every thread locks in the order of the addresses, so none waits for one that waits for it.
        let order = std::ptr::from_ref(self).cmp(&std::ptr::from_ref(other));
        py.detach(|| {
            let first = order.is_gt().then(|| others.read(None)).transpose()?;
            let mut own = own.write(None)?;
            let second = order.is_lt().then(|| others.read(None)).transpose()?;
            Ok(work(&mut own, first.as_deref().or(second.as_deref())))
        })
    }

    pub fn lease<'a>(&'a self, py: Python<'a>) -> Lease<'a, T> {
        if self.leases.fetch_add(1, Relaxed) == 0 {
            self.lessee.store(std::process::id(), Relaxed);
        }
        Lease { shared: self, _gil: py }
    }
}

pub struct Lease<'a, T> {
    shared: &'a Shared<T>,
    _gil: Python<'a>,
}

impl<T> Lease<'_, T> {
    pub fn lock(&self) -> Lock<'_, T> {
        // SAFETY: nobody takes the lock for their own while this lease lasts.
        Lock(unsafe { &*self.shared.value.get() }, self.shared.lessee.load(Relaxed))
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        self.shared.leases.fetch_sub(1, Relaxed);
    }
}

/// A thread that has the GIL says so, and releases it while it waits.
pub struct Lock<'a, T>(&'a RwLock<T>, u32);

impl<'a, T> Lock<'a, T> {
    pub fn read(&self, gil: Option<Python<'_>>) -> Result<RwLockReadGuard<'a, T>> {
        self.0.try_read().or_else(|_| {
            self.check_holder()?;
            let guard = gil.map_or_else(|| self.0.read(), |py| self.0.read_py_attached(py));
            Ok(guard.unwrap_or_else(PoisonError::into_inner))
        })
    }

    pub fn write(&self, gil: Option<Python<'_>>) -> Result<RwLockWriteGuard<'a, T>> {
        self.0.try_write().or_else(|_| {
            self.check_holder()?;
            let guard = gil.map_or_else(|| self.0.write(), |py| self.0.write_py_attached(py));
            Ok(guard.unwrap_or_else(PoisonError::into_inner))
        })
    }

    fn check_holder(&self) -> Result<()> {
        let words = "this process was forked while another thread was using the filter";
        if self.1 == std::process::id() { Ok(()) } else { Err(Error::Unsuitable(words)) }
    }
}
