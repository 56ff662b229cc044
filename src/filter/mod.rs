//! The filters. Nothing here knows of a server, a global or a clock.
//!
//! # The idea
//!
//! A filter answers "have I seen this?" in a few bits per item. It is never wrong about a no, and wrong
//! about a yes no more often than was asked for. Every item is hashed once, and all that follows sees
//! only the hash.
//!
//! A [`Filter`] is a `Spec`, which is what it was created with, and a body of one *kind*. Most kinds
//! start *small*: a sorted array of whole hashes, which takes very little memory. When the array would
//! take more memory than the filter proper, the body becomes *dense*. It then has *layers*, each an
//! array of bits, counters or fingerprints built for some capacity and a share of the error rate. A
//! lookup asks every layer, so the shares sum to the promise. A full filter gets another layer or, if it
//! is of bits, an *overflow table* of hash prefixes, which grows in small steps.
//!
//! ```text
//! Filter, 64 bytes
//! ┌──────┬──────┐   small  ┌──────┬──────┬─────┐
//! │ spec │ body ├──either─►│ hash │ hash │  …  │
//! └──────┴──┬───┘          └──────┴──────┴─────┘
//!           │ dense  ┌───────┬─────────┬─────────┐
//!           └──or───►│ state │ layer 0 │ layer 1 │   each: plan, counts, pages, shape
//!                    └───────┴────┬────┴────┬────┘
//!                pages of 1 MiB   ▼         ▼   directory, and leaves of about 200 prefixes
//!              ┌──────────┬──────────┬───┐ ┌──────┬──────┬───┐
//!              │ 64 bytes │ 64 bytes │ … │ │ leaf │ leaf │ … │
//!              └──────────┴──────────┴───┘ └──────┴──────┴───┘
//!               a block is a cache line: an item sets about six of its bits
//! ```
//!
//! Items go through in *groups* of 64, so that their cache misses overlap. A write asks a *budget*
//! before each allocation, and a refused item changes nothing. The budget decides whether a step
//! happens, never how. So the same spec and the same writes give the same bytes everywhere, which is
//! all that replication relies on.

// Each of these uses only those before it: error, parts, spec, figures, kinds, legacy, foreign,
// body, any (which is `Filter`) with spelling, merge, codec.
#![deny(unsafe_code)]
// So that the compiler names every place that a new kind needs.
#![deny(clippy::wildcard_enum_match_arm)]

mod any;
mod body;
pub(crate) mod codec;
mod error;
pub(crate) mod figures;
pub(crate) mod foreign;
pub(crate) mod kinds;
mod legacy;
mod merge;
pub(crate) mod parts;
pub(crate) mod spec;
mod spelling;

pub use any::Filter;
pub use error::{Error, Result};
pub use kinds::bloom::Overlap;
pub use parts::answers::Removal;
