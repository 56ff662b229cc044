//! Keeps a list's items on disk until they are counted, for a filter is sized before it is filled.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use anyhow::{Context, Result};
use hyperloglockless::HyperLogLog;
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::batch::Items;
use crate::terminal;

/// A list up to this size needs no file.
const MEMORY_BYTES: usize = 8 << 20;
const BLOCK_BYTES: u64 = 256 << 10;
/// 2^16 registers estimate with a standard deviation of 0.4%.
const PRECISION: u8 = 16;
const FIVE_DEVIATIONS: f64 = 1.02;

pub struct Spool {
    /// It has no name, so nothing is left of it however the process ends.
    file: SpooledTempFile,
    items: u64,
    distinct: HyperLogLog,
}

impl Spool {
    pub fn new() -> Self {
        let distinct = HyperLogLog::seeded(PRECISION, 0);
        Self { file: SpooledTempFile::new(MEMORY_BYTES), items: 0, distinct }
    }

    pub fn push(&mut self, items: &Items) -> Result<()> {
        self.items += items.len() as u64;
        items.iter().for_each(|item| self.distinct.insert_hash(xxh3_64(item)));
        self.file.write_all(items.as_lines()).with_context(|| {
            let folder = tempfile::env::temp_dir();
            format!("cannot keep the items in {}; set TMPDIR, or give --capacity", folder.display())
        })
    }

    /// Room for the items without their repeats.
    pub fn capacity(&self) -> u64 {
        // Among a few items, two that share a register are more than the margin.
        self.items.min((self.distinct.raw_count() * FIVE_DEVIATIONS) as u64 + 10)
    }

    pub fn replay(mut self, mut take: impl FnMut(&[&[u8]]) -> Result<()>) -> Result<()> {
        let progress = terminal::progress("building", Some(self.file.stream_position()?));
        self.file.rewind()?;
        let (mut file, mut block) = (BufReader::new(progress.wrap_read(self.file)), Vec::new());
        while read_block(&mut file, &mut block)? {
            let mut start = 0;
            let items = memchr::memchr_iter(b'\n', &block)
                .map(|end| &block[std::mem::replace(&mut start, end + 1)..end]);
            take(&items.collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

/// Replaces `block` with the next whole lines; false once there are none.
fn read_block(file: &mut impl BufRead, block: &mut Vec<u8>) -> io::Result<bool> {
    block.clear();
    file.take(BLOCK_BYTES).read_to_end(block)?;
    file.read_until(b'\n', block)?;
    Ok(!block.is_empty())
}
