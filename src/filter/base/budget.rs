//! The memory budget: the limits that a filter asks before it allocates.

use super::error::{Error, Result};

/// The most bytes that one filter can hold, whatever the settings. Dump
/// cursors have room for this many and no more.
pub const MAX_BYTES: u64 = 1 << 40;

/// An allocation that a filter is about to make.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// Bytes beyond what is held now.
    pub extra: u64,
    /// The filter's size afterwards.
    pub total: u64,
}

/// Limits set by whoever owns the filter. They decide whether a step happens,
/// never how, so a replica that has none stays identical to its primary.
pub trait Allowance {
    /// Allows or refuses an allocation.
    fn permit(&self, demand: Demand) -> Result<()>;

    /// Allows or refuses a cuckoo filter's `nth` expansion, counted from 1.
    fn permit_expansion(&self, _nth: usize) -> Result<()> {
        Ok(())
    }

    /// Whether the step has been taken elsewhere already, and so is not to be judged again.
    fn is_replay(&self) -> bool {
        false
    }

    /// Hears that the filter passed its capacity, and went on to the next.
    fn note_growth(&self) {}

    /// Takes memory that the filter is done with, about `bytes` of it. An owner
    /// that must not stall can drop it on another thread.
    fn discard(&self, garbage: Box<dyn Send>, _bytes: u64) {
        drop(garbage);
    }
}

/// Allows everything that the format can hold.
pub struct Unlimited;

impl Allowance for Unlimited {
    fn permit(&self, _: Demand) -> Result<()> {
        Ok(())
    }
}

impl Demand {
    /// The demand of a filter that does not exist yet.
    pub(crate) fn whole(bytes: u64) -> Self {
        Self { extra: bytes, total: bytes }
    }

    /// The demand of a filter of `held` bytes for `extra` more.
    pub(crate) fn on_top_of(held: u64, extra: u64) -> Self {
        Self { extra, total: held.saturating_add(extra) }
    }

    pub(crate) fn submit(self, budget: &dyn Allowance) -> Result<()> {
        budget.permit(self)?;
        self.fit_within(MAX_BYTES, "the format's limit")
    }

    /// Refuses unless the whole filter stays within `limit`.
    pub fn fit_within(self, limit: u64, name: &'static str) -> Result<()> {
        if self.total > limit {
            return Err(Error::OverLimit { needed: self.total, limit, name });
        }
        Ok(())
    }
}
