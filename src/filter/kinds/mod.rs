//! The native kinds of filter, each with its own encoding.
//!
//! `chain` is what they share with the foreign ones, and `bloom` is the blocked
//! Bloom layer that `plain`, `counting` and `window` are made of. `small` is
//! the form that a filter has until it needs a layer.

pub mod bloom;
pub mod chain;
pub mod counting;
mod counts;
pub mod cuckoo;
pub mod plain;
pub mod small;
pub mod window;
