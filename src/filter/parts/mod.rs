//! What the kinds are made of. Nothing here knows a kind, or the spec of a filter.

pub mod answers;
pub mod blocks;
pub mod budget;
pub mod counts;
pub mod group;
pub mod hash;
pub mod hash_array;
#[allow(unsafe_code, reason = "it chooses instructions by what the CPU has")]
pub mod kernel;
pub mod layers;
pub mod overflow;
pub mod pipeline;
#[expect(unsafe_code, reason = "it allocates, moves and prefetches memory")]
pub mod storage;
pub mod wire;
