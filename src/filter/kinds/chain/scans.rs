//! What a chain remembers of the live scans that are reading it.
//!
//! A cursor has no room to say how the filter was laid out when its scan began, and adds change
//! that. So the chain keeps it. Whatever replaces the chain forgets it, and so ends the scan.

use std::sync::{Mutex, PoisonError};

use crate::filter::kinds::overflow::Cut;

/// One more than this ends the oldest, which has most likely been abandoned.
const MOST_SCANS: usize = 16;

/// What one layer puts into a dump.
#[derive(Clone, Copy)]
pub struct Extent {
    pub bytes: u64,
    pub overflow: Option<Cut>,
}

#[derive(Clone)]
pub struct LiveScan {
    pub stamp: u64,
    pub extents: Vec<Extent>,
    /// How many of those layers have expired since.
    pub expired: usize,
}

#[derive(Default)]
pub struct LiveScans(Mutex<Box<[LiveScan]>>);

impl LiveScans {
    fn with<R>(&self, step: impl FnOnce(&mut Vec<LiveScan>) -> R) -> R {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scans = std::mem::take(&mut *held).into_vec();
        let result = step(&mut scans);
        *held = scans.into();
        result
    }

    pub fn begin(&self, stamp: u64, extents: Vec<Extent>) {
        self.with(|scans| {
            scans.insert(0, LiveScan { stamp, extents, expired: 0 });
            scans.truncate(MOST_SCANS);
        });
    }

    pub fn get(&self, stamp: u64) -> Option<LiveScan> {
        self.with(|scans| scans.iter().find(|scan| scan.stamp == stamp).cloned())
    }

    /// Scans that began on the same state share a stamp, and each ends one record.
    pub fn end(&self, stamp: u64) {
        self.with(|scans| {
            scans.iter().rposition(|scan| scan.stamp == stamp).map(|at| scans.remove(at))
        });
    }

    pub fn note_expired(&self, layers: usize) {
        self.with(|scans| scans.iter_mut().for_each(|scan| scan.expired += layers));
    }
}
