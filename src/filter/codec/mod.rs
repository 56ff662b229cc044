//! The stored forms of a filter, which `docs/format.md` lays out.
//!
//! All of them are a `header` and then the layers' bytes, taken as one
//! `stream`. `dump` cuts that into the chunks of SCANDUMP and the AOF, and
//! `rdb` into the strings of RDB files and DUMP payloads.

mod dump;
mod header;
mod rdb;
mod stream;
mod wire;

pub use dump::Chunk;
pub use header::{Stored, read_chain, write_chain};
pub use rdb::{Sink, Source, StoredType};
pub use wire::{Reader, Writer, capped_tally, checked_count};
