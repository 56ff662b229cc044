//! The native kinds of filter. Each has its own stages, encoding and figures.
//!
//! `contract` says what a kind must and may do. `stages` takes a filter from its small stage to its
//! layers, and `absorbing` is the small stage that most kinds use.

pub mod absorbing;
pub mod bloom;
pub mod contract;
pub mod counting;
pub mod cuckoo;
pub mod list;
pub mod stages;
pub mod window;
