//! Native Bloom filters.
//!
//! A layer is a run of 64-byte *lines*. An item picks a few lines and up to
//! seven cells in each, so a lookup of an absent item nearly always ends after
//! one cache miss. The cells are bits (`plain`, `window`) or counters (`counting`).

mod counting;
mod dimensions;
mod geometry;
mod kernel;
mod plain;
mod probe;
mod rates;
mod union;
mod window;

pub use counting::{Counters, SATURATED};
pub use dimensions::{Dimensions, MAX_TEXTBOOK_BITS};
pub use geometry::Lines;
pub use kernel::kernel_name;
pub use union::unite;
pub use window::{LIVE_SLICES, Slice};
