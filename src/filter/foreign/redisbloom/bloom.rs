//! RedisBloom's Bloom filter: a textbook bit array for each layer, probed at `a + i·b`.

use bitvec::prelude::*;
use libm::{ceil, floor, log1p, log2, pow};

use super::bloom_codec;
use crate::filter::base::error::{Error, Result};
use crate::filter::base::group::{Added, GROUP, Mask, first, members};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Kind, Spec, Version};
use crate::filter::base::storage::{CACHED_BYTES, Pages, prefetch};
use crate::filter::kinds::chain::{Chain, Layer, Plan, Reading, Shape, Structure, Write};

/// The format's own roundings of (ln 2)² and ln 2.
const LN_2_SQUARED: f64 = 0.480453013918201;
#[expect(clippy::approx_constant, reason = "the format depends on these digits")]
const LN_2: f64 = 0.693147180559945;

pub struct Bits {
    pub bytes: u64,
    pub bits: u64,
    /// If not 0, positions are taken modulo two to this power.
    pub exponent: u8,
    pub hashes: u32,
    pub bits_per_item: f64,
}

pub fn planned(spec: &Spec, rounded: bool) -> Result<Chain<Bits>> {
    let error = if spec.scales() { spec.error / 2.0 } else { spec.error };
    Ok(Chain::of(Version::V1, vec![Bits::sized(spec.capacity, error, rounded)?]))
}

impl Bits {
    fn sized(mut capacity: u64, error: f64, rounded: bool) -> Result<Layer<Self>> {
        if error <= 0.0 {
            return Err(Error::TooManyLayers);
        }
        // This is stored. A correctly rounded logarithm is the same on every
        // platform and agrees with RedisBloom's; `libm`'s is one bit off at 0.01.
        let bits_per_item = -pxfm::f_log(error) / LN_2_SQUARED;
        let needed = capacity as f64 * bits_per_item;
        // Beyond any memory limit, but safe to compute with.
        let mut bits = (needed as u64).clamp(1, 1 << 61);
        let mut exponent = 0;
        if rounded {
            exponent = floor(log2(bits as f64)) as u8 + 1;
            bits = 1 << exponent;
            capacity += (floor(bits as f64 - needed) / bits_per_item) as u64;
        }
        let bits = bits.next_multiple_of(64);
        let hashes = ceil(LN_2 * bits_per_item) as u32;
        let shape = Self { bytes: bits / 8, bits, exponent, hashes, bits_per_item };
        Ok(Layer::planned(Plan { capacity, error, spare: 0.0 }, shape))
    }

    #[inline(always)]
    fn position(&self, hash: Hash, probe: u32) -> usize {
        let step = hash.low.wrapping_add(hash.high.wrapping_mul(probe.into()));
        (if self.exponent > 0 { step & ((1 << self.exponent) - 1) } else { step % self.bits })
            as usize
    }
}

impl Layer<Bits> {
    fn holds(&self, hash: Hash) -> bool {
        let bits = self.pages.whole().view_bits::<Lsb0>();
        (0..self.shape.hashes).all(|probe| bits[self.shape.position(hash, probe)])
    }

    /// The candidates that the layer holds. Each round fetches one bit for every item still in the running.
    fn sift(&self, hashes: &[Hash], mut candidates: Mask) -> Mask {
        let bytes = self.pages.whole();
        let mut positions = [0; GROUP];
        for probe in 0..self.shape.hashes {
            for index in members(candidates) {
                positions[index] = self.shape.position(hashes[index], probe);
                prefetch(&bytes[positions[index] / 8]);
            }
            let passes =
                |index: usize| Mask::from(bytes.view_bits::<Lsb0>()[positions[index]]) << index;
            candidates = members(candidates).map(passes).sum();
            if candidates == 0 {
                break;
            }
        }
        candidates
    }

    fn request(&self, hash: Hash) {
        let bytes = self.pages.whole();
        (0..self.shape.hashes)
            .for_each(|probe| prefetch(&bytes[self.shape.position(hash, probe) / 8]));
    }

    /// Sets the item's bits, and returns how many were clear.
    fn set(&mut self, hash: Hash) -> u64 {
        let bits = self.pages.whole_mut().view_bits_mut::<Lsb0>();
        let set_one = |probe| u64::from(!bits.replace(self.shape.position(hash, probe), true));
        (0..self.shape.hashes).map(set_one).sum()
    }
}

impl Shape for Bits {
    fn pages(&self) -> Pages {
        Pages::contiguous(self.bytes)
    }

    fn cells(&self) -> u64 {
        self.bits
    }

    fn cells_per_item(&self) -> u32 {
        self.hashes
    }

    fn read(&self, _: &Pages, fill: u64) -> Reading {
        let (bits, hashes) = (self.bits as f64, f64::from(self.hashes));
        let ratio = fill.min(self.bits - 1) as f64 / bits;
        Reading { error: pow(ratio, hashes), items: -bits / hashes * log1p(-ratio) }
    }

    fn cells_in_use(&self, bytes: &[u8]) -> u64 {
        bytes.view_bits::<Lsb0>().count_ones() as u64
    }

    fn successor(last: &Layer<Self>, _index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let rounded = matches!(spec.kind, Kind::RedisBloom { rounded: true, .. });
        Self::sized(
            last.plan.capacity.saturating_mul(spec.expansion.into()),
            last.plan.error / 2.0,
            rounded,
        )
    }
}

impl Bits {
    fn find(layers: &[Layer<Self>], hashes: &[Hash]) -> Mask {
        if let &[hash] = hashes {
            return layers.iter().rev().any(|layer| layer.holds(hash)).into();
        }
        layers
            .iter()
            .rev()
            .fold(0, |found, layer| found | layer.sift(hashes, first(hashes.len()) & !found))
    }

    fn insert(layer: &mut Layer<Self>, hashes: &[Hash], wanted: Mask) -> Mask {
        if layer.shape.bytes > CACHED_BYTES && hashes.len() > 1 {
            members(wanted).for_each(|index| layer.request(hashes[index]));
        }
        members(wanted).fold(0, |new, index| {
            let filled = layer.set(hashes[index]);
            layer.count_in((filled > 0).into(), filled);
            new | Mask::from(filled > 0) << index
        })
    }
}

impl Structure for Chain<Bits> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        Bits::find(&self.layers, hashes)
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        self.add_to_newest(hashes, write, Bits::find, Bits::insert)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        self.reach(spec, byte_limit)
    }

    fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        bloom_codec::write_header(spec, self, out);
    }
}
