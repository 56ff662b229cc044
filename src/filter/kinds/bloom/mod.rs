//! The blocked Bloom layer.
//!
//! A layer is a run of 64-byte *blocks*. An item *probes* a few blocks and takes
//! up to seven cells in each, so a lookup of an absent item nearly always ends
//! after one cache miss. The cells are bits, or in a counting filter counters.

mod dimensions;
mod geometry;
pub mod insert;
pub mod probe;
mod rates;
mod reach;

pub use dimensions::{Dimensions, MAX_TEXTBOOK_BITS};
pub use geometry::Blocks;
pub use reach::reach;
