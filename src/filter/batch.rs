//! Lookups, adds and deletes: hash a group of items, then hand it to the body.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::allowance::Allowance;
use super::error::{Error, Result};
use super::group::{Added, GROUP, Mask, members, select};
use super::hash::{Hash, Hashing};
use super::sparse::Sparse;
use super::spec::Spec;
use super::structure::{CANNOT_COUNT, Removal, Repeat, Structure, Write};
use super::{Body, Filter, redisbloom};

type Group = ArrayVec<Hash, GROUP>;

/// One yes or no for each item of a batch.
#[derive(Debug, Default)]
pub struct Answers {
    groups: SmallVec<[Mask; 4]>,
    len: usize,
}

impl Answers {
    /// `len` times no.
    pub fn none(len: usize) -> Self {
        Self { groups: SmallVec::from_elem(0, len.div_ceil(GROUP)), len }
    }

    /// Only the last group may be short.
    #[inline]
    fn push(&mut self, group: Mask, len: usize) {
        self.groups.push(group);
        self.len += len;
    }

    /// The answers, in the order of the items.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> {
        let groups = self.groups.as_slice();
        (0..self.len).map(|index| groups[index / GROUP] >> (index % GROUP) & 1 == 1)
    }

    /// How many are yes.
    #[inline]
    pub fn positives(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.count_ones())).sum()
    }

    /// The answers in `GETBIT` order: the first is the top bit of the first byte.
    pub fn bitmap(&self) -> Vec<u8> {
        let bytes = self.groups.iter().flat_map(|group| group.reverse_bits().to_be_bytes());
        bytes.take(self.len.div_ceil(8)).collect()
    }
}

/// The terms of an add.
pub struct Adding<'a> {
    /// The Unix time in milliseconds; only window filters look at it.
    pub now: u64,
    /// What to do with an item that is present.
    pub repeat: Repeat,
    /// The limits on growth.
    pub allowance: &'a dyn Allowance,
}

impl Adding<'_> {
    #[inline(always)]
    fn to<'a>(&'a self, spec: &'a Spec) -> Write<'a> {
        Write {
            spec,
            slice: spec.slice_at(self.now),
            repeat: self.repeat,
            allowance: self.allowance,
        }
    }
}

/// What an add did.
#[derive(Debug)]
pub struct Outcome<A> {
    /// For each item that was taken, whether it was new.
    pub answers: A,
    /// Whether the filter changed.
    pub changed: bool,
    /// Why the next item, and so the rest, were not taken.
    pub refusal: Option<Error>,
}

/// Replaces `group` with the hashes of the next items; false once there are none.
#[inline(always)]
fn next_group<'a>(
    spec: &Spec,
    items: &mut impl Iterator<Item = &'a [u8]>,
    group: &mut Group,
) -> bool {
    group.clear();
    let (items, seed) = (items.take(GROUP), spec.seed);
    match spec.hashing() {
        Hashing::Short => group.extend(items.map(|item| Hash::short(item, seed))),
        Hashing::Long => group.extend(items.map(|item| Hash::long(item, seed))),
        Hashing::RedisBloom => group.extend(items.map(|item| redisbloom::hash(spec, item))),
    }
    !group.is_empty()
}

#[inline(always)]
fn hash_of(spec: &Spec, item: &[u8]) -> Hash {
    match spec.hashing() {
        Hashing::Short => Hash::short(item, spec.seed),
        Hashing::Long => Hash::long(item, spec.seed),
        Hashing::RedisBloom => redisbloom::hash(spec, item),
    }
}

impl Filter {
    /// For each item, whether it may be present at Unix time `now`, in milliseconds.
    #[inline]
    pub fn contains<'a>(
        &self,
        items: impl IntoIterator<Item = &'a [u8]>,
        now: u64,
    ) -> Result<Answers> {
        self.check_complete()?;
        let slice = self.spec.slice_at(now);
        let (mut items, mut group) = (items.into_iter(), Group::new());
        let mut answers = Answers::default();
        while next_group(&self.spec, &mut items, &mut group) {
            answers.push(self.find(&group, slice), group.len());
        }
        Ok(answers)
    }

    /// As [`contains`](Self::contains), without the cost of setting up a batch.
    #[inline]
    pub fn contains_one(&self, item: &[u8], now: u64) -> Result<bool> {
        self.check_complete()?;
        Ok(self.find(&[hash_of(&self.spec, item)], self.spec.slice_at(now)) != 0)
    }

    #[inline(always)]
    fn find(&self, hashes: &[Hash], slice: u64) -> Mask {
        match &self.body {
            Body::Sparse(sparse) => {
                select(hashes, |&hash| sparse.copies(hash, &self.spec, slice) > 0)
            }
            Body::Dense(dense) => dense.contains(hashes, slice),
        }
    }

    /// Adds the items in order, until one is refused.
    #[inline]
    pub fn add<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a [u8]>,
        adding: &Adding,
    ) -> Outcome<Answers> {
        let mut outcome = Outcome {
            answers: Answers::default(),
            changed: false,
            refusal: self.check_complete().err(),
        };
        let write = adding.to(&self.spec);
        let (mut items, mut group) = (items.into_iter(), Group::new());
        while outcome.refusal.is_none() && next_group(&self.spec, &mut items, &mut group) {
            let added = self.body.add(&group, &write);
            outcome.answers.push(added.new, added.taken);
            outcome.changed |= added.changed != 0;
            outcome.refusal = added.refusal;
        }
        outcome
    }

    /// As [`add`](Self::add), without the cost of setting up a batch.
    #[inline]
    pub fn add_one(&mut self, item: &[u8], adding: &Adding) -> Outcome<bool> {
        let added = match self.check_complete() {
            Ok(()) => self.body.add(&[hash_of(&self.spec, item)], &adding.to(&self.spec)),
            Err(refusal) => Added::default().refused(refusal),
        };
        Outcome { answers: added.new != 0, changed: added.changed != 0, refusal: added.refusal }
    }

    /// How often the item was added and not deleted; it may be too high.
    pub fn count(&self, item: &[u8]) -> Result<u64> {
        let hash = self.hash_for_counts(item)?;
        match &self.body {
            Body::Sparse(sparse) => Ok(sparse.copies(hash, &self.spec, 0)),
            Body::Dense(dense) => dense.count(hash),
        }
    }

    /// Deletes one copy of the item.
    pub fn remove(&mut self, item: &[u8]) -> Result<Removal> {
        let hash = self.hash_for_counts(item)?;
        match &mut self.body {
            Body::Sparse(sparse) => Ok(sparse.remove(hash)),
            Body::Dense(dense) => dense.remove(hash).inspect(|&removal| {
                if removal == Removal::Removed {
                    dense.ledger_mut().note_change(!hash.low);
                }
            }),
        }
    }

    fn hash_for_counts(&self, item: &[u8]) -> Result<Hash> {
        self.check_complete()?;
        self.spec.kind.counts().then(|| hash_of(&self.spec, item)).ok_or(CANNOT_COUNT)
    }
}

impl Body {
    #[inline(always)]
    pub(super) fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let (added, promoted) = match self {
            Self::Dense(dense) => return add_to_dense(&mut **dense, hashes, write),
            Self::Sparse(sparse) => add_to_sparse(sparse, hashes, write),
        };
        if let Some(dense) = promoted {
            *self = Self::Dense(dense);
        }
        added
    }
}

/// Also returns the layers that take the sparse form's place, if the items outgrew it.
fn add_to_sparse(
    sparse: &mut Sparse,
    hashes: &[Hash],
    write: &Write,
) -> (Added, Option<Box<dyn Structure>>) {
    let mut added = Added::default();
    hashes.iter().map_while(|&hash| sparse.add(hash, write)).for_each(|e| added.record(e));
    if added.taken == hashes.len() {
        return (added, None);
    }
    let mut dense = match sparse.to_dense(write) {
        Ok(dense) => dense,
        Err(refusal) => return (added.refused(refusal), None),
    };
    let mut rest = add_to_dense(&mut *dense, &hashes[added.taken..], write);
    // The new form is a change that replicas must repeat, so it stays only
    // if the item that called for it is taken, and counts as that item's.
    let promoted = (rest.taken > 0).then_some(dense);
    rest.changed |= Mask::from(promoted.is_some());
    added.extend(rest);
    (added, promoted)
}

#[inline(always)]
fn add_to_dense(dense: &mut dyn Structure, hashes: &[Hash], write: &Write) -> Added {
    let added = dense.add(hashes, write);
    let ledger = dense.ledger_mut();
    members(added.changed).for_each(|index| ledger.note_change(hashes[index].low));
    added
}
