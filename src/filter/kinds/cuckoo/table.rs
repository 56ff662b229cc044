//! One cuckoo table: what it is made of, how it is searched, and how it is stored.

use arrayvec::ArrayVec;

use super::bucket::{BucketCodec, WIDEST_FINGERPRINT};
use super::layout::{Entry, Layout, MOST_SPLIT_BITS};
use super::version_1;
use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::{GROUP, Mask, members};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Buckets, Spec, Version};
use crate::filter::base::storage::{Mover, Pages};
use crate::filter::base::wire::{Reader, Writer};
use crate::filter::kinds::chain::{Layer, Plan, Reading, Shape};
use crate::filter::kinds::counts::{Counts, Key};

/// The slots whose counts share a leaf. If every entry has copies, a leaf is then about 1.4 KB:
/// an insert moves half of that, and the leaf's place in the map adds 5%.
const SLOTS_A_LEAF: u32 = 512;

#[derive(Clone)]
pub struct Table {
    pub layout: Layout,
    pub max_iterations: u16,
    /// For each entry, its copies that take no room.
    pub counted: Counts,
    pub rules: Rules,
}

/// What only one version of the format has.
#[derive(Clone)]
pub enum Rules {
    V1 {
        /// Whether `counted` also serves as the stash, so that lookups must search it.
        has_stash: bool,
    },
    V2 {
        /// The entries that found no slot. Each takes room, as if it had one.
        stash: Counts,
        /// The slots and places in the stash that hold a second or later copy.
        duplicates: u64,
    },
}

impl Table {
    pub fn first(spec: &Spec, version: Version, buckets: Buckets) -> Result<Layer<Self>> {
        let plan = Plan::first(spec.capacity, spec.error, spec.scales());
        let layout = Layout::first(&plan, buckets.size)?;
        Ok(Self::empty(version, layout, buckets.max_iterations).planned(plan))
    }

    fn empty(version: Version, layout: Layout, max_iterations: u16) -> Self {
        let span_bits = (SLOTS_A_LEAF / u32::from(layout.codec.slots)).ilog2() as u8;
        let counted = Counts::new(span_bits, layout.codec.width);
        let rules = match version {
            Version::V1 => Rules::V1 { has_stash: false },
            Version::V2 => Rules::V2 { stash: counted.clone(), duplicates: 0 },
        };
        Self { layout, max_iterations, counted, rules }
    }

    fn planned(self, mut plan: Plan) -> Layer<Self> {
        // Whole bits overshoot the plan, and later tables get the difference.
        let error = self.layout.error_with(plan.capacity.saturating_add(plan.capacity.isqrt()));
        plan.spare += plan.error - error;
        plan.error = error;
        Layer::planned(plan, self)
    }

    /// The stash, unless it is empty, as it nearly always is.
    #[inline(always)]
    pub fn stash(&self) -> Option<&Counts> {
        match &self.rules {
            Rules::V1 { has_stash } => has_stash.then_some(&self.counted),
            Rules::V2 { stash, .. } => (!stash.is_empty()).then_some(stash),
        }
    }

    #[inline(always)]
    fn has_stashed(&self, entry: Entry) -> bool {
        self.stash().is_some_and(|stash| stash.get(self.key(entry)) > 0)
    }

    /// Where an entry is counted, from whichever of its buckets.
    pub fn key(&self, entry: Entry) -> Key {
        let Entry { bucket, fingerprint } = self.layout.canonical(entry);
        Key { position: bucket, tag: fingerprint }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let layout = &self.layout;
        out.put(layout.roots).put(layout.split_bits).put(layout.stem_bits).put(layout.codec.width);
        match &self.rules {
            Rules::V1 { has_stash } => version_1::write_counts(*has_stash, &self.counted, out),
            Rules::V2 { stash, duplicates } => {
                stash.write_to(out.put(*duplicates));
                self.counted.write_to(out);
            }
        }
    }

    pub fn decode(
        version: Version,
        buckets: Buckets,
        previous: Option<&Self>,
        reader: &mut Reader,
    ) -> Result<Self> {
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

        let admits =
            |key: Key| layout.admits(key.into()) && layout.canonical(key.into()) == key.into();
        let mut table = Self::empty(version, layout, buckets.max_iterations);
        match &mut table.rules {
            Rules::V1 { has_stash } => {
                *has_stash = version_1::read_counts(&mut table.counted, reader, admits)?
            }
            Rules::V2 { stash, duplicates } => {
                *duplicates = reader.tally()?;
                stash.read_from(reader, admits)?;
                table.counted.read_from(reader, admits)?;
            }
        }
        Ok(table)
    }
}

impl From<Key> for Entry {
    fn from(key: Key) -> Self {
        Self { bucket: key.position, fingerprint: key.tag }
    }
}

impl Layer<Table> {
    #[inline(always)]
    fn has_in_slot(&self, entry: Entry, other: Entry) -> bool {
        let codec = &self.shape.layout.codec;
        codec.holds(&self.pages, entry.bucket, entry.fingerprint)
            | codec.holds(&self.pages, other.bucket, entry.fingerprint)
    }

    #[inline(always)]
    pub fn holds_entry(&self, entry: Entry, other: Entry) -> bool {
        self.has_in_slot(entry, other) || self.shape.has_stashed(entry)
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
        let found = members(wanted).zip(&requested).fold(0, |found, (index, &(entry, other))| {
            found | Mask::from(self.has_in_slot(entry, other)) << index
        });
        if self.shape.stash().is_none() {
            return found;
        }
        let is_stashed =
            |&index: &usize| self.shape.has_stashed(self.shape.layout.entry(hashes[index]));
        members(wanted & !found).filter(is_stashed).fold(found, |found, index| found | 1 << index)
    }

    /// The first bucket and slot that hold the entry, starting with its own bucket.
    pub fn locate(&self, entry: Entry) -> Option<(u64, u8)> {
        let layout = &self.shape.layout;
        [entry, layout.other(entry)].into_iter().find_map(|Entry { bucket, fingerprint }| {
            Some((bucket, layout.codec.position(&self.pages, bucket, fingerprint)?))
        })
    }

    /// The slots of a bucket that are in use, and their entries.
    pub fn residents(&self, bucket: u64) -> impl Iterator<Item = (u8, Entry)> {
        let layout = self.shape.layout;
        (0..layout.codec.slots)
            .map(move |slot| {
                (slot, Entry { bucket, fingerprint: layout.codec.get(&self.pages, bucket, slot) })
            })
            .filter(move |&(_, entry)| layout.admits(entry))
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
        let entries = fill + self.stash().map_or(0, Counts::len);
        Reading { error: -libm::expm1(-self.layout.error_with(entries)), items: entries as f64 }
    }

    fn side_bytes(&self) -> u64 {
        match &self.rules {
            Rules::V1 { .. } => self.counted.bytes(),
            Rules::V2 { stash, .. } => self.counted.bytes() + stash.bytes(),
        }
    }

    fn relocate(&mut self, mover: &mut dyn Mover) {
        self.counted.relocate(mover);
        if let Rules::V2 { stash, .. } = &mut self.rules {
            stash.relocate(mover);
        }
    }

    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let plan = last.plan.next(index, spec.expansion);
        let layout = last.shape.layout.next(&plan, spec.expansion)?;
        let version = match last.shape.rules {
            Rules::V1 { .. } => Version::V1,
            Rules::V2 { .. } => Version::V2,
        };
        Ok(Self::empty(version, layout, last.shape.max_iterations).planned(plan))
    }
}
