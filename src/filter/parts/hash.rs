//! The one hash of an item, and the mixers that draw positions from it.
//! Every constant here is part of the stored format.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128_with_seed};

/// The low bits of [`Hash::high`] that a native hash leaves clear, so that
/// a hash array can keep a count beside it in 16 bytes.
pub const TAG_MASK: u64 = 0xffff;

/// Odd multipliers: the fractions of the golden ratio, √3 and √5.
pub const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
pub const ROOT_3: u64 = 0xbb67_ae85_84ca_a73b;
pub const ROOT_5: u64 = 0x3c6e_f372_fe94_f82b;

/// All that a filter knows of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hash {
    pub low: u64,
    pub high: u64,
}

impl Hash {
    /// XXH3-64, at half the cost of [`Hash::long`].
    #[inline(always)]
    pub fn short(item: &[u8], seed: u64) -> Self {
        // With the longer cases out of line, the loops over items can take this in.
        #[inline(never)]
        fn of_any_length(item: &[u8], seed: u64) -> u64 {
            xxh3_64_with_seed(item, seed)
        }
        let low = if item.len() <= 16 {
            xxh3_64_with_seed(item, seed)
        } else {
            of_any_length(item, seed)
        };
        Self { low, high: 0 }
    }

    /// 112 bits of XXH3-128.
    #[inline(always)]
    pub fn long(item: &[u8], seed: u64) -> Self {
        let wide = xxh3_128_with_seed(item, seed);
        Self { low: wide as u64, high: (wide >> 64) as u64 & !TAG_MASK }
    }

    /// The hash as a table with this odd `salt` sees it; 1 changes nothing.
    /// Items that collide under one salt do not under another.
    #[inline(always)]
    pub fn salted(self, salt: u64) -> Self {
        Self { low: self.low.wrapping_mul(salt), ..self }
    }

    /// 64 fresh bits for each `salt` from 1 up. Stepping by `a + i·b` instead would be
    /// cheaper, but costs a small filter up to 80 times its promised rate.
    #[inline(always)]
    pub fn draw(self, salt: u64) -> u64 {
        let left = self.low ^ salt.wrapping_mul(GOLDEN);
        let right = self.high ^ salt.wrapping_mul(ROOT_3);
        let product = u128::from(left) * u128::from(right);
        product as u64 ^ (product >> 64) as u64
    }
}

/// How a filter hashes its items.
#[derive(Clone, Copy)]
pub enum Hashing {
    /// [`Hash::short`], with this seed.
    Short(u64),
    /// [`Hash::long`], with this seed.
    Long(u64),
    /// As another program does.
    Foreign(fn(&[u8]) -> Hash),
}

impl Hashing {
    #[inline(always)]
    pub fn hash(self, item: &[u8]) -> Hash {
        match self {
            Self::Short(seed) => Hash::short(item, seed),
            Self::Long(seed) => Hash::long(item, seed),
            Self::Foreign(hash) => hash(item),
        }
    }
}

/// The numeric seed for the bytes of a `SEED` option.
pub fn seed_from(text: &[u8]) -> u64 {
    xxh3_64(text)
}

/// Maps uniform bits onto `0..range` by their top end, without a division.
#[inline(always)]
pub fn scale(bits: u64, range: u64) -> u64 {
    ((u128::from(bits) * u128::from(range)) >> 64) as u64
}
