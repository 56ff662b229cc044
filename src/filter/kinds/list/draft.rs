//! A list while it is being built, a level at a time. Whoever drives it keeps the hashes.

use super::listing::{HAS_REINSTATED, Listing, REINSTATED, exception_hash};
use super::ribbon::{BLOCK_SLOTS, Level, MOST_LEVELS, Ribbon};
use super::solve::Solved;
use super::{List, plan_for};
use crate::filter::error::{Error, Result};
use crate::filter::parts::budget::{Account, Unlimited};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::layers::{Layer, Layers};
use crate::filter::parts::wire::checksum;
use crate::filter::spec::Spec;
use crate::forms::{Entry, Scope, Scopes};

/// A level has this many slots for 100 entries. More would leave slots empty, and fewer would send
/// more lookups on to the next level.
const SLOTS_PER_HUNDRED: u64 = 96;
/// A level of up to this many entries has slots to spare instead, so that it is likely the last.
const FEW_ENTRIES: u64 = 512;
/// The loosest rate for a candidate, if any entry covers more than itself. A false positive on
/// `*.co.uk` or `10.0.0.0/8` would make all within it present, however low the rate is on average.
const COVERING_ERROR: f64 = 1.0 / (1u64 << 32) as f64;

pub struct Draft {
    spec: Spec,
    layer: Layer<Listing>,
    /// The share of the blocks that can do without the last column.
    narrow_share: f64,
    /// Those of the level that is being built.
    thresholds: Vec<u8>,
    exceptions: Vec<Hash>,
}

impl Draft {
    /// For entries of these scopes. Each candidate of a lookup gets an equal share of the rate.
    pub fn new(spec: &Spec, scopes: Scopes) -> Self {
        let candidates = spec.form.most_candidates(&scopes).max(1);
        let share = plan_for(spec).error / f64::from(candidates);
        let error = if scopes.has_covering() { share.min(COVERING_ERROR) } else { share };
        // With a share `s` of narrow blocks, the rate is (1 + s) / 2^columns.
        let (fraction, exponent) = libm::frexp(error);
        let listing = Listing::of(spec.form, Ribbon::empty((1 - exponent) as u8), scopes);
        Self {
            spec: *spec,
            layer: Layer::planned(plan_for(spec), listing),
            narrow_share: 2.0 * fraction - 1.0,
            thresholds: Vec::new(),
            exceptions: Vec::new(),
        }
    }

    pub(super) fn into_layer(self) -> Layer<Listing> {
        self.layer
    }

    /// Starts a level for about so many entries. It then needs each of its segments, in order.
    pub fn start_level(&mut self, entries: u64) -> Result<Level> {
        let ribbon = &mut self.layer.shape.ribbon;
        if ribbon.levels.len() == MOST_LEVELS {
            return Err(Error::Unsuitable(
                "the list's items were chosen so that their hashes collide",
            ));
        }
        let slots =
            if entries <= FEW_ENTRIES { entries + 16 } else { entries * SLOTS_PER_HUNDRED / 100 };
        let blocks = slots.div_ceil(BLOCK_SLOTS).max(2);
        // Chance may bump fewer lookups from the narrow blocks than from the others.
        let margin = blocks.isqrt() / 2;
        let narrow = (((blocks - 1) as f64 * self.narrow_share) as u64).saturating_sub(margin);
        Ok(ribbon.push_level(blocks, narrow))
    }

    pub fn take_segment(&mut self, solved: &Solved) -> Result<()> {
        self.thresholds.extend(&solved.thresholds);
        self.layer.pages.extend(&solved.blocks)
    }

    pub fn end_level(&mut self) -> Result<()> {
        let mut thresholds = std::mem::take(&mut self.thresholds);
        thresholds.resize(thresholds.len().next_multiple_of(8), 0);
        self.layer.pages.extend(&thresholds)
    }

    /// Takes an exception or a reinstated entry, once the levels are complete. One for an item that
    /// is absent anyway is dropped.
    pub fn except(&mut self, exception: Entry, is_reinstated: bool) {
        if exception.scope != Scope::EXACT
            || self.layer.find_items(&[exception.key], &self.spec) != 0
        {
            self.layer.shape.exception_scopes.insert(exception.scope);
            // Repeats are dropped before they can make the list grow.
            if self.exceptions.len() == self.exceptions.capacity() {
                self.sort_exceptions();
                self.exceptions.reserve(self.exceptions.len());
            }
            let mut hash = exception_hash(&self.spec, exception);
            if is_reinstated {
                self.layer.shape.exception_scopes.insert(HAS_REINSTATED);
                hash.high |= REINSTATED;
            }
            self.exceptions.push(hash);
        }
    }

    fn sort_exceptions(&mut self) {
        self.exceptions.sort_unstable();
        // An exception sorts before the same entry with the mark, and so wins.
        self.exceptions.dedup_by_key(|hash| (hash.low, hash.high | REINSTATED));
    }

    /// The list, which will report `items`, and its spec.
    pub fn finish(mut self, items: u64) -> Result<(Spec, List)> {
        self.sort_exceptions();
        let Self { mut spec, mut layer, exceptions, .. } = self;
        for some in exceptions.chunks(1 << 16) {
            let words = some.iter().flat_map(|hash| [hash.low, hash.high]);
            layer.pages.extend(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
        }
        spec.capacity = items.max(1);
        (layer.shape.exceptions, layer.items) = (exceptions.len() as u64, items);
        layer.plan = plan_for(&spec);
        let mut list = List::of(layer, &spec)?;
        list.later.allocate(&Unlimited)?;
        Account::new(&Unlimited, 0).spend(list.footprint())?;
        // So that a scan can tell this list from another of the same size.
        list.later.state.history =
            list.listed.pages.iter().fold(0, |sum, page| checksum(page, sum));
        Ok((spec.normalised()?, list))
    }
}
