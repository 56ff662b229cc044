//! One cuckoo table: its slots, and counters for the copies that have no slot.

use std::collections::BTreeMap;

use arrayvec::ArrayVec;

use super::bucket::{BucketCodec, WIDEST_FINGERPRINT};
use super::layout::{Entry, Layout, MOST_SPLIT_BITS};
use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::{GROUP, Mask, members};
use crate::filter::base::hash::{GOLDEN, Hash, scale};
use crate::filter::base::spec::{Buckets, Spec};
use crate::filter::base::storage::Pages;
use crate::filter::base::wire::{Reader, Writer, capped_tally};
use crate::filter::kinds::chain::Plan;
use crate::filter::kinds::chain::{Layer, Reading, Shape};

/// What one counter costs in a typically full tree.
pub const COUNTER_BYTES: u64 = 48;

pub struct Table {
    pub layout: Layout,
    max_iterations: u16,
    /// Copies beyond those in slots, by canonical entry.
    counters: BTreeMap<Entry, u64>,
    /// Whether a counter may stand for an entry that is in no slot. Lookups
    /// skip the counters otherwise.
    has_strays: bool,
}

impl Table {
    pub fn first(spec: &Spec, buckets: Buckets) -> Result<Layer<Self>> {
        let plan = Plan::first(spec.capacity, spec.error, spec.scales());
        Ok(Self::planned(plan, Layout::first(&plan, buckets.size)?, buckets.max_iterations))
    }

    fn planned(mut plan: Plan, layout: Layout, max_iterations: u16) -> Layer<Self> {
        // Whole bits overshoot the plan, and later tables get the difference.
        let error = layout.error_with(plan.capacity.saturating_add(plan.capacity.isqrt()));
        plan.spare += plan.error - error;
        plan.error = error;
        Layer::planned(
            plan,
            Self { layout, max_iterations, counters: BTreeMap::new(), has_strays: false },
        )
    }
}

impl Layer<Table> {
    #[inline(always)]
    fn holds_entry(&self, entry: Entry, other: Entry) -> bool {
        let codec = &self.shape.layout.codec;
        codec.holds(&self.pages, entry.bucket, entry.fingerprint)
            | codec.holds(&self.pages, other.bucket, entry.fingerprint)
            | (self.shape.has_strays && self.has_counter(entry))
    }

    pub fn holds(&self, hash: Hash) -> bool {
        let entry = self.shape.layout.entry(hash);
        self.holds_entry(entry, self.shape.layout.other(entry))
    }

    /// Locates the item, and starts fetching both its buckets.
    #[inline(always)]
    fn request(&self, hash: Hash) -> (Entry, Entry) {
        let layout = &self.shape.layout;
        let entry = layout.entry(hash);
        let other = layout.other(entry);
        layout.codec.prefetch(&self.pages, entry.bucket);
        layout.codec.prefetch(&self.pages, other.bucket);
        (entry, other)
    }

    pub fn prefetch(&self, hashes: &[Hash]) {
        for &hash in hashes {
            self.request(hash);
        }
    }

    /// The `wanted` items that this table holds.
    pub fn find(&self, hashes: &[Hash], wanted: Mask) -> Mask {
        let mut requested = ArrayVec::<_, GROUP>::new();
        requested.extend(members(wanted).map(|index| self.request(hashes[index])));
        members(wanted).zip(&requested).fold(0, |found, (index, &(entry, other))| {
            found | Mask::from(self.holds_entry(entry, other)) << index
        })
    }

    fn copies_in_slots(&self, entry: Entry) -> u64 {
        let (codec, other) = (&self.shape.layout.codec, self.shape.layout.other(entry));
        let in_bucket = |bucket| {
            (0..codec.slots)
                .filter(|&slot| codec.get(&self.pages, bucket, slot) == entry.fingerprint)
                .count() as u64
        };
        in_bucket(entry.bucket) + if other == entry { 0 } else { in_bucket(other.bucket) }
    }

    pub fn copies(&self, hash: Hash) -> u64 {
        let entry = self.shape.layout.entry(hash);
        let counted = self.shape.counters.get(&self.shape.layout.canonical(entry));
        self.copies_in_slots(entry) + counted.unwrap_or(&0)
    }

    pub fn has_counter(&self, entry: Entry) -> bool {
        self.shape.counters.contains_key(&self.shape.layout.canonical(entry))
    }

    /// Whether the entry's copies already take a bucket's worth of slots.
    #[inline(always)]
    pub fn is_crowded_by(&self, entry: Entry) -> bool {
        self.holds_entry(entry, self.shape.layout.other(entry))
            && (self.copies_in_slots(entry) >= u64::from(self.shape.layout.codec.slots)
                || self.has_counter(entry))
    }

    /// Counts further copies of an entry that the table holds. They take no room.
    pub fn add_to_counter(&mut self, entry: Entry, copies: u64) {
        let counter = self.shape.counters.entry(self.shape.layout.canonical(entry)).or_default();
        *counter = capped_tally(*counter + copies);
        self.items = capped_tally(self.items + copies);
    }

    pub fn take_in(&mut self, entry: Entry, copies: u64) {
        self.place(entry);
        if copies > 1 {
            self.add_to_counter(entry, copies - 1);
        }
    }

    #[inline(always)]
    fn try_slot(&mut self, entry: Entry) -> bool {
        let codec = self.shape.layout.codec;
        let free = codec.position(&self.pages, entry.bucket, 0);
        free.map(|slot| codec.set(&mut self.pages, entry.bucket, slot, entry.fingerprint)).is_some()
    }

    /// Stores one copy. It cannot fail: an entry that evictions find no slot
    /// for becomes a stray, kept among the counters.
    #[inline(always)]
    pub fn place(&mut self, entry: Entry) {
        let other = self.shape.layout.other(entry);
        let homeless = if self.try_slot(entry) || self.try_slot(other) {
            None
        } else {
            self.evict_for(entry, other)
        };
        match homeless {
            None => self.count_in(1, 1),
            Some(stray) => {
                self.add_to_counter(stray, 1);
                self.shape.has_strays = true;
                self.load += 1;
            }
        }
    }

    /// Makes room by moving residents to their other buckets, and returns the one left over.
    fn evict_for(&mut self, entry: Entry, other: Entry) -> Option<Entry> {
        let layout = self.shape.layout;
        let codec = layout.codec;
        // Fetching every resident's other bucket together costs one wait, not one each.
        let moved = |pages: &Pages, bucket, slot| {
            layout.other(Entry { bucket, fingerprint: codec.get(pages, bucket, slot) })
        };
        let request = |pages: &Pages, bucket| {
            (0..codec.slots)
                .for_each(|slot| codec.prefetch(pages, moved(pages, bucket, slot).bucket))
        };
        let displace = |table: &mut Self, entry: Entry| {
            let freed = (0..codec.slots)
                .find(|&slot| table.try_slot(moved(&table.pages, entry.bucket, slot)));
            freed
                .map(|slot| codec.set(&mut table.pages, entry.bucket, slot, entry.fingerprint))
                .is_some()
        };
        request(&self.pages, entry.bucket);
        request(&self.pages, other.bucket);
        if displace(self, entry) || displace(self, other) {
            return None;
        }
        // The walk is drawn from the entry, so that replicas take the same one.
        let (mut homeless, mut dice) = (entry, entry.bucket ^ entry.fingerprint << 32);
        for _ in 1..self.shape.max_iterations {
            dice = dice.wrapping_add(1).wrapping_mul(GOLDEN);
            let slot = scale(dice, codec.slots.into()) as u8;
            let victim = moved(&self.pages, homeless.bucket, slot);
            codec.set(&mut self.pages, homeless.bucket, slot, homeless.fingerprint);
            homeless = victim;
            request(&self.pages, homeless.bucket);
            if displace(self, homeless) {
                return None;
            }
        }
        // Only a forged table has residents that no item could have left.
        Some(homeless).filter(|&stray| layout.admits(stray))
    }

    /// Removes one copy. Counters go first, so a counted entry keeps its slot.
    pub fn remove(&mut self, hash: Hash) -> bool {
        let layout = self.shape.layout;
        let entry = layout.entry(hash);
        let slot =
            [entry, layout.other(entry)].into_iter().find_map(|Entry { bucket, fingerprint }| {
                Some((bucket, layout.codec.position(&self.pages, bucket, fingerprint)?))
            });
        if let Some(counter) = self.shape.counters.get_mut(&layout.canonical(entry)) {
            *counter -= 1;
            if *counter == 0 {
                self.shape.counters.remove(&layout.canonical(entry));
                self.shape.has_strays &= !self.shape.counters.is_empty();
            }
        } else if let Some((bucket, slot)) = slot {
            layout.codec.set(&mut self.pages, bucket, slot, 0);
            self.fill = self.fill.saturating_sub(1);
            self.load = self.load.saturating_sub(1);
        } else {
            return false;
        }
        // A stray took room, and there cannot be more strays than counters.
        self.load = self
            .load
            .min(self.fill + self.shape.counters.len() as u64 * u64::from(self.shape.has_strays));
        self.items = self.items.saturating_sub(1);
        true
    }

    /// Every slot in use and every counter, with its copies.
    pub fn entries(&self) -> impl Iterator<Item = (Entry, u64)> {
        let layout = self.shape.layout;
        let slots = (0..layout.buckets()).flat_map(move |bucket| {
            (0..layout.codec.slots).map(move |slot| Entry {
                bucket,
                fingerprint: layout.codec.get(&self.pages, bucket, slot),
            })
        });
        let counted = self.shape.counters.iter().map(|(&entry, &copies)| (entry, copies));
        slots.filter(move |&entry| layout.admits(entry)).map(|entry| (entry, 1)).chain(counted)
    }
}

impl Shape for Table {
    fn pages(&self) -> Pages {
        Pages::planned(self.layout.codec.bytes_for(self.layout.buckets()))
    }

    fn cells(&self) -> u64 {
        self.layout.buckets().saturating_mul(self.layout.codec.slots.into())
    }

    fn cells_per_item(&self) -> u32 {
        1
    }

    fn read(&self, _: &Pages, fill: u64) -> Reading {
        let entries = fill + if self.has_strays { self.counters.len() as u64 } else { 0 };
        Reading { error: -libm::expm1(-self.layout.error_with(entries)), items: entries as f64 }
    }

    fn side_bytes(&self) -> u64 {
        self.counters.len() as u64 * COUNTER_BYTES
    }

    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let plan = last.plan.next(index, spec.expansion);
        Ok(Self::planned(
            plan,
            last.shape.layout.next(&plan, spec.expansion)?,
            last.shape.max_iterations,
        ))
    }
}

impl Table {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let layout = &self.layout;
        out.put(layout.roots).put(layout.split_bits).put(layout.stem_bits).put(layout.codec.width);
        out.put(u8::from(self.has_strays)).put(self.counters.len() as u64);
        for (entry, &copies) in &self.counters {
            out.put(entry.bucket).put(entry.fingerprint).put(copies);
        }
    }

    pub fn decode(buckets: Buckets, previous: Option<&Self>, reader: &mut Reader) -> Result<Self> {
        let (roots, split_bits, stem_bits, width) =
            (reader.count()?, reader.get()?, reader.get()?, reader.get()?);
        let widths_fit = (1..=width).contains(&stem_bits) && width <= WIDEST_FINGERPRINT;
        validate(
            roots > 0 && split_bits <= MOST_SPLIT_BITS && widths_fit,
            "a table's layout is impossible",
        )?;
        let nested = |earlier: &Layout| {
            (earlier.roots, earlier.stem_bits) == (roots, stem_bits)
                && earlier.split_bits <= split_bits
                && earlier.codec.width <= width
        };
        validate(previous.is_none_or(|table| nested(&table.layout)), "tables are not nested")?;
        let layout =
            Layout { roots, split_bits, stem_bits, codec: BucketCodec::new(buckets.size, width) };

        let has_strays = reader.flag()?;
        let mut counters = BTreeMap::new();
        for _ in 0..reader.count()? {
            let (entry, copies) =
                (Entry { bucket: reader.get()?, fingerprint: reader.get()? }, reader.tally()?);
            let in_order = counters.last_key_value().is_none_or(|(&last, _)| last < entry);
            let sound =
                copies > 0 && in_order && layout.admits(entry) && layout.canonical(entry) == entry;
            validate(sound, "a counter is impossible")?;
            counters.insert(entry, copies);
        }
        Ok(Self { layout, max_iterations: buckets.max_iterations, counters, has_strays })
    }
}
