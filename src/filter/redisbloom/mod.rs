//! RedisBloom's two filter types, bit for bit, so that data can move in and back out.
//!
//! `bloom` and `cuckoo` are the structures; `bloom_codec` and `cuckoo_codec`
//! are their headers and RDB layouts. This file holds what the two share.

mod bloom;
mod bloom_codec;
mod cuckoo;
mod cuckoo_codec;
mod murmur;

use std::any::Any;
use std::ops::Range;

pub use bloom::Bits;
pub use cuckoo::Slots;
pub use murmur::hash;

use super::allowance::Allowance;
use super::chain::Chain;
use super::codec::{Chunk, Reader, Sink, Source};
use super::error::{Error, Result, validate};
use super::spec::{Family, Kind, Spec};
use super::structure::Structure;
use super::{Body, Filter};

/// The encoding version that is written.
pub const VERSION: u8 = 4;
/// Every later cursor is this plus the offset of its chunk's end.
pub const HEADER_CURSOR: u64 = 1;

/// A filter as a header or an RDB value describes it.
type Decoded = (Spec, Box<dyn Structure>);

/// The spec as it will read after a save and a load.
pub fn as_stored(spec: Spec) -> Spec {
    match spec.kind {
        Kind::RedisCuckoo(buckets) => Spec {
            reserved: spec.reserved,
            ..cuckoo::spec_of(buckets, Slots::first(&spec, buckets).shape.buckets, spec.expansion)
        },
        _ => spec,
    }
}

fn read_header(family: Family, reader: &mut Reader) -> Result<Decoded> {
    match family {
        Family::Bloom => bloom_codec::read_header(reader),
        Family::Cuckoo => cuckoo_codec::read_header(reader),
    }
}

/// Reads a header that sits inside a native one.
pub fn decode_chain(spec: &Spec, reader: &mut Reader) -> Result<Box<dyn Structure>> {
    let (own, chain) = read_header(spec.kind.family(), reader)?;
    validate(Spec { reserved: spec.reserved, ..own } == *spec, "the two headers disagree")?;
    Ok(chain)
}

pub fn header_chunk(spec: &Spec, dense: &dyn Structure) -> Chunk {
    let mut data = Vec::new();
    dense.encode(spec, &mut data);
    Chunk { cursor: HEADER_CURSOR, data }
}

/// As much of `piece` as lies in one layer, and where that ends.
pub fn stream_chunk(dense: &(dyn Structure + 'static), piece: Range<u64>) -> Option<(Chunk, u64)> {
    let end = dense.extents().find(|extent| extent.contains(&piece.start))?.end.min(piece.end);
    Some((Chunk { cursor: HEADER_CURSOR + end, data: dense.read_stream(piece.start..end) }, end))
}

pub fn chunk_start(cursor: u64, data: &[u8]) -> Result<u64> {
    cursor
        .checked_sub(HEADER_CURSOR + data.len() as u64)
        .ok_or(Error::Damaged("the chunk is longer than its cursor"))
}

pub fn from_header(family: Family, data: &[u8], allowance: &dyn Allowance) -> Result<Filter> {
    let has_header_length = match family {
        Family::Bloom => bloom_codec::is_header_length(data.len()),
        Family::Cuckoo => data.len() == cuckoo_codec::HEADER_BYTES,
    };
    if !has_header_length {
        return Err(Error::NotAHeader);
    }
    let mut reader = Reader(data);
    let (spec, mut dense) = read_header(family, &mut reader)?;
    reader.finish()?;
    dense.allocate(allowance)?;
    // RedisBloom sends no chunks for a cuckoo filter that has no items.
    if family == Family::Bloom || dense.layer(0).items > 0 {
        dense.await_all_chunks();
    }
    Ok(Filter { spec, body: Body::Dense(dense) })
}

pub fn save(spec: &Spec, dense: &dyn Structure, sink: &mut dyn Sink) {
    let dense: &dyn Any = dense;
    if let Some(chain) = dense.downcast_ref::<Chain<Bits>>() {
        bloom_codec::save(spec, chain, sink);
    } else if let Some(chain) = dense.downcast_ref::<Chain<Slots>>() {
        cuckoo_codec::save(spec, chain, sink);
    }
}

pub fn load(
    family: Family,
    version: u32,
    source: &mut dyn Source,
    allowance: &dyn Allowance,
) -> Result<Filter> {
    validate(version <= u32::from(VERSION), "the encoding version is newer than this module")?;
    let (spec, dense) = match family {
        Family::Bloom => bloom_codec::load(version, source, allowance)?,
        Family::Cuckoo => cuckoo_codec::load(version, source, allowance)?,
    };
    Ok(Filter { spec, body: Body::Dense(dense) })
}

fn narrowed<T: TryFrom<u64>>(value: u64) -> Result<T> {
    value.try_into().map_err(|_| Error::Damaged("a parameter is out of range"))
}
