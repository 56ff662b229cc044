//! The file format: a filter's `SCANDUMP` chunks, in blocks that each end in a checksum.
//!
//! ```text
//! file   = MAGIC, block(u32 version, u32 shards), then for each shard: chunk …, end
//! chunk  = block(u8 family, u64 cursor, u64 length), block(the chunk's bytes)
//! end    = block(17 zero bytes)
//! block  = its bytes, then their XXH3-64, seeded with the checksum before it
//! ```
//!
//! A length is checked before it is used, and the chain of seeds catches a block that was dropped
//! or moved. All of this is part of the format promise; `docs/format.md` has it too.

mod reader;
mod writer;

use std::io::{self, Read, Write};
use std::path::Path;

use crate::filter::Filter;
use crate::filter::spec::Family;

pub use reader::Reader;
pub use writer::{Replacement, Writer};

/// As in PNG's, the first byte and the line end show a transfer that took the file for text.
const MAGIC: &[u8; 12] = b"\x89ironbloom\r\n";
const VERSION: u32 = 1;
const END: u8 = 0;

fn family_tag(family: Family) -> u8 {
    family.pick(b'B', b'C')
}

impl Filter {
    /// Writes the filter, a megabyte at a time, in the format of [`write_file`](Self::write_file).
    ///
    /// ```
    /// # use ironbloom::Filter;
    /// let mut fruit = Filter::bloom(1000, 0.01)?;
    /// fruit.insert("apple")?;
    /// let mut bytes = Vec::new();
    /// fruit.write_to(&mut bytes)?;
    /// assert!(Filter::read_from(&bytes[..])?.might_contain("apple"));
    /// assert!(Filter::read_from(&bytes[..bytes.len() - 1]).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_to(&self, output: impl Write) -> io::Result<()> {
        Writer::new(output, 1)?.write(self)
    }

    /// Reads what [`write_to`](Self::write_to) wrote, and no byte more.
    ///
    /// Data that is damaged, cut short or of a newer format gives [`io::ErrorKind::InvalidData`].
    pub fn read_from(input: impl Read) -> io::Result<Self> {
        Reader::new(input)?.only()
    }

    /// Writes a file that `ironbloom` takes as `file:PATH`.
    ///
    /// It replaces the file atomically: readers, and a restart after a crash, find the old filter or
    /// the new one.
    ///
    /// ```
    /// # use ironbloom::Filter;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("fruit.ibf");
    /// let mut fruit = Filter::bloom(1000, 0.01)?;
    /// fruit.insert("apple")?;
    /// fruit.write_file(&path)?;
    /// assert!(Filter::read_file(&path)?.might_contain("apple"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut replacement = Replacement::of(path.as_ref())?;
        self.write_to(replacement.output())?;
        replacement.commit(true)
    }

    /// Reads a file of [`write_file`](Self::write_file) or of `ironbloom`.
    ///
    /// It fails as [`read_from`](Self::read_from) does. A file with shards needs
    /// [`Sharded`](crate::Sharded).
    pub fn read_file(path: impl AsRef<Path>) -> io::Result<Self> {
        Reader::open(path.as_ref())?.only()
    }
}
