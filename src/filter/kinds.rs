//! Which chain stands behind each kind.

use super::bloom::{Counters, Lines, Slice};
use super::chain::{Chain, Layer, Shape};
use super::codec::{Reader, read_chain};
use super::cuckoo::Table;
use super::error::Result;
use super::redisbloom;
use super::spec::{Kind, Spec};
use super::structure::Structure;

/// The chain that a filter starts with at time `slice`, planned but not allocated.
pub fn first_chain(spec: &Spec, slice: u64) -> Result<Box<dyn Structure>> {
    match spec.kind {
        Kind::Bloom | Kind::Textbook { .. } => starting_with(Lines::first(spec)),
        Kind::Counting => starting_with(Counters::first(spec)),
        Kind::Window { .. } => starting_with(Slice::first(spec, slice, 0)),
        Kind::Cuckoo(buckets) => starting_with(Table::first(spec, buckets)),
        Kind::RedisBloom { rounded, .. } => starting_with(redisbloom::Bits::first(spec, rounded)),
        Kind::RedisCuckoo(buckets) => starting_with(Ok(redisbloom::Slots::first(spec, buckets))),
    }
}

fn starting_with<S: Shape>(layer: Result<Layer<S>>) -> Result<Box<dyn Structure>>
where
    Chain<S>: Structure,
{
    Ok(Box::new(Chain::of(vec![layer?])))
}

/// Reads what [`Structure::encode`] wrote, into a chain that is planned but not allocated.
pub fn decode_chain(spec: &Spec, reader: &mut Reader) -> Result<Box<dyn Structure>> {
    Ok(match spec.kind {
        Kind::Bloom | Kind::Textbook { .. } => Box::new(read_chain::<Lines>(spec, reader)?),
        Kind::Counting => Box::new(read_chain::<Counters>(spec, reader)?),
        Kind::Window { .. } => Box::new(read_chain::<Slice>(spec, reader)?),
        Kind::Cuckoo(_) => Box::new(read_chain::<Table>(spec, reader)?),
        Kind::RedisBloom { .. } | Kind::RedisCuckoo(_) => redisbloom::decode_chain(spec, reader)?,
    })
}
