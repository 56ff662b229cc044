//! What prefixes cost: in false positives, and in memory.

use super::directory::Place;
use super::leaf::{LeafCodec, RUN_BITS, WIDEST_SLOT};
use crate::filter::parts::hash::{Hash, scale};

/// An item's key: its hash, with `low` bent by `y = x − x(1 − x) / 3`.
///
/// Keys are then twice as dense at the start of their range as at its end, and leaves are split
/// from start to end. So at any moment the leaves are spread evenly from just split to about to
/// be, and memory that one leaves behind suits another. With even keys they would all outgrow a
/// size class together, and the allocator would be left with its half-empty slabs. This is Martin's
/// spiral storage, with a parabola for the exponential.
#[inline(always)]
pub fn key_of(hash: Hash) -> u128 {
    u128::from(hash.low - scale(hash.low, !hash.low) / 3) << 64 | u128::from(hash.high)
}

/// The density of keys, `1.5 / √(1 + 3y)`, in 256ths and rounded up, by a key's first byte.
static DENSITY: [u16; 256] = {
    let (mut density, mut byte) = ([0; 256], 0);
    while byte < 256 {
        density[byte] = (6144 * 6144 / (256 + 3 * byte)).isqrt() as u16 + 1;
        byte += 1;
    }
    density
};

/// The share of all keys that start with one of a set of prefixes, in units of 2^−126. As an integer it
/// comes out the same in any order, so a loaded table decides a merge as its original does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(Rust, packed(8))]
pub struct Coverage(u128);

impl Coverage {
    /// Adds the first `length` bits of `key`.
    #[inline(always)]
    pub fn include(&mut self, key: u128, length: u32) {
        let width = (1u128 << 118).unbounded_shr(length);
        *self = self.plus(Self(u128::from(DENSITY[(key >> 120) as usize]) * width));
    }

    /// Adds the entries of the leaf at `place`. They are in order and do not overlap.
    pub fn include_all(&mut self, place: Place, mut entries: &[u64]) {
        // The value of an entry's marker is its width, in units that depend only on the depth.
        let (up, down) = (55u32.saturating_sub(place.depth), place.depth.saturating_sub(55));
        let width = |&entry: &u64| (entry & entry.wrapping_neg()) >> down;
        let first_byte = |&entry: &u64| {
            (((place.start >> 64) as u64 | entry.unbounded_shr(place.depth)) >> 56) as usize
        };
        while let Some(byte) = entries.first().map(first_byte) {
            let (alike, rest) =
                entries.split_at(entries.partition_point(|it| first_byte(it) == byte));
            let widths = u128::from(alike.iter().map(width).sum::<u64>());
            (*self, entries) = (self.plus(Self((u128::from(DENSITY[byte]) * widths) << up)), rest);
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self(u128::saturating_add(self.0, other.0))
    }

    pub fn rate(self) -> f64 {
        libm::ldexp(self.0 as f64, -126)
    }
}

/// A table's false-positive rate at 2^40 items, over `mean load × 2^−(run bits + remainder bits)`.
///
/// Item `n` takes that much of a leaf that is `mean load / n` of the keys, which sums to
/// `1 + ln(2^40 / 160)`, or 23.7. Fuller leaves draw more items, which adds 4%, or 17% for
/// prefixes so long that they see the rounding in [`key_of`].
const LIFETIME_RATE: f64 = 28.0;

/// The mean load is from this to twice this. A leaf costs 544 bits beside its entries, and twice
/// the load costs each entry one more bit, so memory is least at a load of 377. This is at most
/// 0.7 bits an item above that, and moves half the bytes in an add.
pub const LEAST_MEAN_LOAD: u16 = 160;

/// Allows for a table's records, and for a few leaves that need not be average.
const YOUNG_TABLE_BYTES: u64 = 4096;

/// What a table is built with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    pub codec: LeafCodec,
    /// The items for each node of the directory.
    pub mean_load: u16,
}

impl Tuning {
    #[inline]
    pub fn of(width: u8, mean_load: u16) -> Self {
        Self { codec: LeafCodec::new(width), mean_load }
    }

    /// The narrowest slots, of `least_width` or more, that stay within `spare` for life.
    /// There are none for a rate under about 5e-16.
    pub fn within(spare: f64, least_width: u8) -> Option<Self> {
        (least_width.max(2)..=WIDEST_SLOT).find_map(|width| {
            let prefixes = (1u64 << (RUN_BITS + u32::from(width) - 1)) as f64;
            let mean_load = ((spare * prefixes / LIFETIME_RATE) as u16).min(2 * LEAST_MEAN_LOAD);
            (mean_load >= LEAST_MEAN_LOAD).then(|| Self::of(width, mean_load))
        })
    }

    pub fn widest() -> Self {
        Self::of(WIDEST_SLOT, LEAST_MEAN_LOAD)
    }

    /// The bits that an item takes in its leaf, before the leaf is rounded up to a size class.
    pub fn bits_an_item(self) -> f64 {
        // The counts, the zeros of the bitmap, and two half words.
        f64::from(self.codec.width) + 1.0 + (128.0 + 256.0 + 64.0) / f64::from(self.mean_load)
    }

    /// Size classes add 9% to a leaf on average, and this allows 15%. A node takes 16 bytes, rounded up.
    fn most_bytes_an_item(self) -> f64 {
        1.15 * self.bits_an_item() / 8.0 + 20.0 / f64::from(self.mean_load)
    }

    /// The memory that a table of `items` stays within.
    pub fn most_bytes(self, items: u64) -> u64 {
        ((items as f64 * self.most_bytes_an_item()) as u64).saturating_add(YOUNG_TABLE_BYTES)
    }

    /// The items that are sure to fit in `bytes` more.
    pub fn items_within(self, bytes: u64) -> u64 {
        (bytes.saturating_sub(YOUNG_TABLE_BYTES) as f64 / self.most_bytes_an_item()) as u64
    }
}
