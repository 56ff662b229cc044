//! Rust ends the process when an ordinary allocation fails. A filter asks for its own memory in a
//! way that can fail, and these do the same for the buffers around it.

use std::io::{self, Write};

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::protocol::MAX_SHARDS;
use crate::{Filter, Sharded};

/// The buffers for a chunk, which is up to a megabyte.
const MOST_CHUNK_BYTES: u64 = 4 << 20;
/// What a list's builder works in, beside the filter: for an entry, and at most.
const BUILDER_BYTES: [u64; 2] = [128, 200 << 20];
/// And whatever the entries: for a list, and for each of its shards.
const FIXED_BYTES: [u64; 2] = [256 << 10, 16 << 10];

/// Fails unless that much could be allocated now. Its pages are never touched.
fn ensure_room(bytes: u64) -> io::Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX))?;
    std::hint::black_box(room);
    Ok(())
}

fn bytes_of(filter: &Sharded) -> u64 {
    filter.shards().iter().map(Filter::bytes).sum()
}

/// For work on a filter that goes a chunk at a time.
pub fn ensure_room_for_chunks(filter: &Sharded) -> io::Result<()> {
    ensure_room((4 * bytes_of(filter)).min(MOST_CHUNK_BYTES))
}

/// Makes sure that a list could be built, whenever it has grown by an eighth.
pub struct ListRoom {
    /// Of the finished filter, for an entry.
    bytes: u64,
    fixed_bytes: u64,
    entries: u64,
    has_room_for: u64,
}

impl ListRoom {
    pub fn new(error: f64, shards: u64) -> io::Result<Self> {
        let fixed_bytes = FIXED_BYTES[0] + FIXED_BYTES[1] * shards.min(MAX_SHARDS.into());
        let bytes = 2 + (-error.log2() / 8.0) as u8 as u64;
        ensure_room(fixed_bytes).map(|()| Self { bytes, fixed_bytes, entries: 0, has_room_for: 0 })
    }

    pub fn add(&mut self, entries: usize) -> io::Result<()> {
        self.entries += entries as u64;
        if self.entries <= self.has_room_for {
            return Ok(());
        }
        self.has_room_for = self.entries + self.entries / 8;
        let [each, most] = BUILDER_BYTES;
        ensure_room(
            self.fixed_bytes + most.min(each * self.has_room_for) + self.bytes * self.has_room_for,
        )
    }
}

/// A filter's file.
pub struct File(Vec<u8>);

impl File {
    pub fn of(filter: &Sharded) -> io::Result<Self> {
        let (mut file, bytes) = (Self(Vec::new()), bytes_of(filter) as usize);
        file.0.try_reserve_exact(bytes + bytes / 64)?;
        ensure_room_for_chunks(filter)?;
        filter.write_to(&mut file).map(|()| file)
    }

    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.0.len(), |mut room| Ok(room.write_all(&self.0)?))
    }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
