//! What every kind of filter is built from. Nothing here knows how a filter works.

pub mod answers;
pub mod budget;
pub mod error;
pub mod group;
pub mod hash;
#[allow(unsafe_code, reason = "it chooses instructions by what the CPU has")]
pub mod kernel;
pub mod pipeline;
pub mod spec;
#[expect(unsafe_code, reason = "it allocates, moves and prefetches memory")]
pub mod storage;
pub mod wire;
