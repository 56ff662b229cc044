//! The native kinds of filter, each with its own encoding.
//!
//! `chain` is what they share with the foreign ones, and `bloom` is the blocked
//! Bloom layer that `plain`, `counting` and `window` are made of. `small` is
//! the form that a filter has until it needs a layer, and `overflow` the table
//! that takes what comes once its layers are full.

pub mod bloom;
pub mod chain;
pub mod counting;
mod counts;
pub mod cuckoo;
pub mod overflow;
pub mod plain;
pub mod small;
pub mod window;
