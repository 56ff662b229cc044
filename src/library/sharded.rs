//! One logical filter in several parts, and the rule that sends an item to its part.

use std::io;
use std::path::Path;

use super::file::Reader;
use crate::filter::Filter;

/// The shards of one logical filter, as `ironbloom load --shards` makes them.
///
/// It also reads the file of an ordinary filter, as a single shard.
///
/// ```
/// # use ironbloom::{Filter, Sharded};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("blocked.ibf");
/// # let mut filter = Filter::bloom(10, 0.01)?;
/// # filter.insert("ads.example")?;
/// # filter.write_file(&path)?;
/// let blocked = Sharded::read_file(&path)?;
/// assert!(blocked.might_contain("ads.example"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Sharded(Vec<Filter>);

impl Sharded {
    /// Which of `shards` shards holds an item: its CRC-32, as zlib computes it, modulo `shards`.
    ///
    /// No filter uses that hash, so the items of one shard spread over all of its bits.
    ///
    /// ```
    /// assert_eq!(ironbloom::Sharded::shard_of("123456789", 1000), 0xcbf4_3926 % 1000);
    /// ```
    #[inline]
    pub fn shard_of(item: impl AsRef<[u8]>, shards: usize) -> usize {
        if shards < 2 { 0 } else { crc32fast::hash(item.as_ref()) as usize % shards }
    }

    /// Reads every shard in a file. It fails as [`Filter::read_file`] does.
    pub fn read_file(path: impl AsRef<Path>) -> io::Result<Self> {
        Reader::open(path.as_ref())?.collect::<io::Result<_>>().map(Self)
    }

    /// Asks the item's shard, as [`Filter::might_contain`] does.
    pub fn might_contain(&self, item: impl AsRef<[u8]>) -> bool {
        self.0[Self::shard_of(&item, self.0.len())].might_contain(item)
    }

    /// The shards, in order.
    pub fn into_shards(self) -> Vec<Filter> {
        self.0
    }
}
