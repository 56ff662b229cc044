//! The Bloom filters of Guava and Redisson: one array of bits that never grows or refuses.
//!
//! They differ in their hash, in the steps between probes, and in how Java stores them.
//! Here both are stored in the native format, with bit `n` as Guava has it.

pub mod guava;
pub mod redisson;

use super::scattered::{self, Scattered};
use crate::filter::base::budget::Allowance;
use crate::filter::base::error::{Error, Result, validate};
use crate::filter::base::group::{Added, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::bits_set;
use crate::filter::base::spec::{Dialect, Kind, Spec, Version};
use crate::filter::base::storage::Pages;
use crate::filter::base::wire::Reader;
use crate::filter::kinds::chain::{Chain, Layer, Plan, Reading, Shape, Structure, Write};

#[derive(Clone, Copy)]
pub struct JavaBits {
    dialect: Dialect,
    hashes: u8,
    bits: u64,
}

impl JavaBits {
    fn of(spec: &Spec) -> Result<Self> {
        let Kind::Java { dialect, hashes, words, unused_bits } = spec.kind else {
            return Err(Error::Unsuitable("this filter is not from Java"));
        };
        Ok(Self { dialect, hashes, bits: 64 * u64::from(words) - u64::from(unused_bits) })
    }
}

pub fn planned(spec: &Spec) -> Result<Chain<JavaBits>> {
    let layer = Layer::planned(Plan::first(spec.capacity, spec.error, false), JavaBits::of(spec)?);
    Ok(Chain::of(Version::V2, vec![layer]))
}

pub fn decode(spec: &Spec, version: Version, reader: &mut Reader) -> Result<Chain<JavaBits>> {
    let chain = Chain::read_from(version, reader, |_, _| JavaBits::of(spec))?;
    validate(
        version >= Version::V2 && chain.layers.len() == 1,
        "a filter from Java is impossible",
    )?;
    Ok(chain)
}

/// The filter whose bytes, in our order, start with `bytes`. Java keeps no count, so it is estimated.
fn imported(
    spec: Spec,
    mut bytes: impl Iterator<Item = u8>,
    budget: &dyn Allowance,
) -> Result<(Spec, Chain<JavaBits>)> {
    let spec = spec.normalised()?;
    let mut chain = planned(&spec)?;
    chain.allocate(budget)?;
    let layer = &mut chain.layers[0];
    for page in layer.pages.iter_mut() {
        page.iter_mut().zip(&mut bytes).for_each(|(byte, source)| *byte = source);
    }
    let fill = layer.pages.iter().map(bits_set).sum();
    layer.count_in(scattered::reading(&layer.shape, fill).items.round() as u64, fill);
    // Two imports of the same size must not pass for one in a scan.
    let sums: Vec<_> = layer.pages.iter().map(xxhash_rust::xxh3::xxh3_64).collect();
    sums.into_iter().for_each(|sum| chain.state.note_change(sum));
    Ok((spec, chain))
}

impl Scattered for JavaBits {
    #[inline(always)]
    fn position(&self, hash: Hash, probe: u32) -> u64 {
        let probe = u64::from(probe);
        // Guava steps by the second half of the hash, and Redisson by each half in turn.
        let (firsts, seconds) = match self.dialect {
            Dialect::Guava => (1, probe),
            Dialect::Redisson => (1 + probe / 2, probe.div_ceil(2)),
        };
        let sum = hash.low.wrapping_mul(firsts).wrapping_add(hash.high.wrapping_mul(seconds));
        (sum & i64::MAX as u64) % self.bits
    }

    #[inline(always)]
    fn byte(pages: &Pages, index: u64) -> &u8 {
        &pages.block::<1>(index)[0]
    }

    #[inline(always)]
    fn byte_mut(pages: &mut Pages, index: u64) -> &mut u8 {
        &mut pages.block_mut::<1>(index)[0]
    }
}

impl Shape for JavaBits {
    fn pages(&self) -> Pages {
        Pages::planned(self.bits.div_ceil(64) * 8)
    }

    fn cells(&self) -> u64 {
        self.bits
    }

    fn cells_per_item(&self) -> u32 {
        self.hashes.into()
    }

    fn read(&self, _: &Pages, fill: u64) -> Reading {
        scattered::reading(self, fill)
    }
}

impl Structure for Chain<JavaBits> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        scattered::find(&self.layers, hashes)
    }

    fn add(&mut self, hashes: &[Hash], _: &Write) -> Added {
        Added::all(hashes, scattered::insert(self.newest_mut(), hashes, first(hashes.len())))
    }

    fn scaled_capacity(&self, spec: &Spec, _: u64) -> u64 {
        spec.capacity
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, |_, _| {});
    }
}
