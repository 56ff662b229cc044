//! A filter of any kind. Each method chooses the kind once, and leaves the rest to it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::body::{Body, Version, each_kind, if_it_deletes, if_it_is_timed};
use super::error::{Error, Result};
use super::figures::{Estimate, Figures, LayerReport};
use super::foreign::redisbloom;
use super::kinds::list::Draft;
use super::kinds::stages::Stages;
use super::parts::answers::{Adding, Answers, Outcome, Removal, Repeat};
use super::parts::budget::{Budget, Unlimited};
use super::parts::hash::Hash;
use super::parts::layers::FILTER_BYTES;
use super::parts::storage::Mover;
use super::spec::{Kind, Spec};
use crate::forms::Form;

const CANNOT_COUNT: Error = Error::Unsuitable(
    "this filter keeps no counts; create it with COUNTING to count or delete items",
);
const CANNOT_EDIT_LIST: Error = Error::Unsuitable(
    "a list is built whole; put the item in a file of allowed items, and load the list again with --except",
);

/// A filter of any kind.
pub struct Filter {
    pub(super) spec: Spec,
    tag: AtomicU32,
    pub(super) body: Body,
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Filter>();
    // A server may hold one filter for each of its users.
    assert!(size_of::<Filter>() as u64 <= FILTER_BYTES);
};

impl Filter {
    pub(super) fn of(spec: Spec, body: Body) -> Self {
        Self { spec, tag: AtomicU32::new(0), body }
    }

    /// A finished list filter, which will report `items` as its count.
    pub(crate) fn of_draft(draft: Draft, items: u64) -> Result<Self> {
        let (spec, list) = draft.finish(items)?;
        Ok(Self::of(spec, Body::List(Stages::of(list)?)))
    }

    /// A new filter with the items that have these hashes.
    pub(crate) fn of_hashes(spec: Spec, hashes: &[Hash]) -> Result<Self> {
        let Self { spec, mut body, .. } = Self::new(spec, &Unlimited)?;
        let adding = Adding { now: 0, repeat: Repeat::Usual, budget: &Unlimited };
        let mut add = |hash| each_kind!(&mut body, kind => kind.add(&[hash], &spec, &adding));
        hashes.iter().find_map(|&hash| add(hash).refusal).map_or(Ok(Self::of(spec, body)), Err)
    }

    /// How it spells every item that it is given. [`Form::Lines`] leaves them as they are.
    pub fn form(&self) -> Form {
        self.spec.form
    }

    /// How often the item was added to a counting or cuckoo filter and not deleted. It may be too high.
    pub fn count(&self, item: &[u8]) -> Result<u64> {
        self.check_complete()?;
        let item = self.spec.spell(item, 0)?;
        if_it_deletes!(&self.body, kind => kind.count(&item, &self.spec)).ok_or(CANNOT_COUNT)
    }

    /// The memory that the filter holds now.
    pub fn bytes(&self) -> u64 {
        each_kind!(&self.body, kind => kind.bytes())
    }
}

/// The [raw](crate::raw) interface, which takes the time and the budget as arguments.
impl Filter {
    /// An empty filter. It is refused unless its full size is allowed now,
    /// although most kinds take that memory only once they need it.
    pub fn new(spec: Spec, budget: &dyn Budget) -> Result<Self> {
        Self::of_version(Version::NEWEST as u8, spec, budget)
    }

    /// As [`new`](Self::new), but with the rules of an older format version.
    pub fn of_version(version: u8, spec: Spec, budget: &dyn Budget) -> Result<Self> {
        let version =
            Version::from_number(version).ok_or(Error::Unsuitable("unknown format version"))?;
        let spec = Self::settled(spec)?;
        Ok(Self::of(spec, Body::empty(&spec, version, budget)?))
    }

    /// The spec after the roundings that creating a filter applies.
    pub fn settled(spec: Spec) -> Result<Spec> {
        spec.normalised().map(redisbloom::as_stored)
    }

    /// The bytes that a filter takes once it holds its reserved capacity.
    pub fn reserved_bytes(spec: Spec) -> Result<u64> {
        let spec = spec.normalised()?;
        each_kind!(Body::planned(&spec)?, kind => kind.reserved_bytes(&spec))
    }

    /// The capacity that a new filter could grow to within `byte_limit`.
    pub fn scaled_capacity_of(spec: Spec, byte_limit: u64) -> Result<u64> {
        let spec = spec.normalised()?;
        Self::of(spec, Body::planned(&spec)?).scaled_capacity(byte_limit)
    }

    /// The capacity that this filter could grow to within `byte_limit`.
    pub fn scaled_capacity(&self, byte_limit: u64) -> Result<u64> {
        each_kind!(&self.body, kind => kind.scaled_capacity(&self.spec, byte_limit))
    }

    /// What the filter was created with.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The format version that it is stored in, whose rules it follows.
    pub fn version(&self) -> u8 {
        self.stored_version() as u8
    }

    pub(super) fn stored_version(&self) -> Version {
        let has_counts_apart = self.body.dense().is_some_and(|dense| dense.has_counts_apart());
        self.body.version(&self.spec).max(if has_counts_apart { Version::V3 } else { Version::V1 })
    }

    /// A number that the filter's owner can keep with it. No write changes it, and it is not stored, so
    /// it is 0 in every filter that is created, loaded, copied or united.
    pub fn tag(&self) -> u32 {
        self.tag.load(Relaxed)
    }

    /// Sets the [`tag`](Self::tag). This needs only `&self`, since the tag is not part of the contents.
    pub fn set_tag(&self, tag: u32) {
        self.tag.store(tag, Relaxed);
    }

    /// Moves the filter out, leaving one that is fit only to be dropped.
    pub fn take(&mut self) -> Self {
        Self { spec: self.spec, tag: std::mem::take(&mut self.tag), body: self.body.take() }
    }

    /// Refuses while chunks are missing, when any answer could be a false "absent".
    #[inline]
    pub fn check_complete(&self) -> Result<()> {
        each_kind!(&self.body, kind => kind.check_complete())
    }

    /// For each item, whether it may be present at Unix time `now`, in milliseconds.
    #[inline]
    pub fn contains<'a>(
        &self,
        items: impl IntoIterator<Item = &'a [u8]>,
        now: u64,
    ) -> Result<Answers> {
        if self.spec.spells() {
            return self.spell_and_find(&mut items.into_iter(), now);
        }
        each_kind!(&self.body, kind => kind.contains_each(items.into_iter(), &self.spec, now))
    }

    /// As [`contains`](Self::contains), without the cost of setting up a batch.
    #[inline(always)]
    pub fn contains_one(&self, item: &[u8], now: u64) -> Result<bool> {
        if self.spec.spells() {
            return self.spell_and_find_one(item, now);
        }
        each_kind!(&self.body, kind => kind.contains(item, &self.spec, now))
    }

    /// Adds the items in order, until one is refused. If one is unreadable, none is added.
    #[inline]
    pub fn add<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a [u8]>,
        adding: &Adding,
    ) -> Outcome<Answers> {
        if self.spec.spells() {
            return self.spell_and_add(&mut items.into_iter(), adding);
        }
        each_kind!(&mut self.body, kind => kind.add_each(items.into_iter(), &self.spec, adding))
    }

    /// As [`add`](Self::add), without the cost of setting up a batch.
    #[inline]
    pub fn add_one(&mut self, item: &[u8], adding: &Adding) -> Outcome<bool> {
        if self.spec.spells() {
            return self.spell_and_add_one(item, adding).into();
        }
        each_kind!(&mut self.body, kind => kind.add_one(item, &self.spec, adding)).into()
    }

    /// Deletes one copy of the item.
    pub fn remove(&mut self, item: &[u8]) -> Result<Removal> {
        self.check_complete()?;
        let item = self.spec.spell(item, 0)?;
        if_it_deletes!(&mut self.body, kind => kind.remove(&item, &self.spec))
            .ok_or(if self.spec.kind == Kind::List { CANNOT_EDIT_LIST } else { CANNOT_COUNT })
    }

    /// As [`clear`](Self::clear), within the limits. A foreign filter's first size
    /// follows from its header, and can be larger than the filter is now.
    pub fn clear_within(&mut self, budget: &dyn Budget) -> Result<bool> {
        self.check_complete()?;
        each_kind!(&mut self.body, kind => kind.clear(&self.spec, budget))
    }

    /// As [`compact`](Self::compact), within the limits.
    pub fn compact_within(&mut self, budget: &dyn Budget) -> Result<bool> {
        self.check_complete()?;
        if self.spec.kind.counts() && self.figures(0).items == 0 {
            return self.clear_within(budget);
        }
        if_it_deletes!(&mut self.body, kind => kind.compact(budget)).unwrap_or(Ok(false))
    }

    /// A copy, if the limits allow one.
    pub fn try_clone(&self, budget: &dyn Budget) -> Result<Self> {
        let body = each_kind!(&self.body, kind, variant => kind.try_clone(&self.spec, budget).map(variant));
        Ok(Self::of(self.spec, body?))
    }

    /// Offers the filter's allocations to `mover`, from `start` on, which is 0 at first.
    /// Returns where to resume if the mover had to pause.
    pub fn defragment(&mut self, start: usize, mover: &mut dyn Mover) -> Option<usize> {
        each_kind!(self.body.take(), kind, variant => {
            let (moved, resume_at) = kind.relocated(start, mover);
            self.body = variant(moved);
            resume_at
        })
    }

    /// Its counts at `now`.
    pub fn figures(&self, now: u64) -> Figures {
        each_kind!(&self.body, kind => kind.figures(&self.spec, now))
    }

    /// The layers that have not expired by `now`, oldest first. A small filter reports the one that
    /// it will allocate.
    pub fn layers(&self, now: u64) -> Result<Vec<LayerReport>> {
        each_kind!(&self.body, kind => kind.report(&self.spec, now))
    }

    /// Judges the filter at `now` by its cells rather than its counts.
    pub fn estimate(&self, now: u64) -> Result<Estimate> {
        self.check_complete()?;
        Ok(Estimate::of(&self.layers(now)?))
    }

    /// What to add to a clock that reads `now`, to get a window filter's time. It is not 0 only if
    /// that clock was ahead and has been put right, since a filter's time cannot step back.
    #[inline]
    pub fn lead(&self, now: u64) -> u64 {
        if_it_is_timed!(&self.body, kind => kind.lead(&self.spec, now)).unwrap_or(0)
    }

    /// Lets a window filter notice that the clock went back. Call it before an add.
    #[inline]
    pub fn follow_clock(&mut self, now: u64) {
        if_it_is_timed!(&mut self.body, kind => kind.follow_clock(&self.spec, now));
    }

    /// Call it before an add whose time comes from another server, which has a lead of its own.
    #[inline]
    pub fn forget_lead(&mut self) {
        if_it_is_timed!(&mut self.body, kind => kind.set_lead(0));
    }
}
