//! Reading the file format. No byte is believed until its checksum has been verified.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{END, MAGIC, VERSION, family_tag};
use crate::filter::codec::Chunk;
use crate::filter::parts::budget::{Budget, Demand};
use crate::filter::spec::Family;
use crate::filter::{self, Error, Filter};

/// Gives one shard after another.
pub struct Reader<R> {
    input: R,
    checksum: u64,
    shards_left: u32,
    /// Whether bytes after the last shard count as damage. If not, they are left for the caller.
    ends_input: bool,
}

/// The bytes that have been read of a filter. A header alone may claim a terabyte, so the filter
/// gets its memory only once a sixteenth of that has come. Until then its chunks wait.
struct Evidence(u64);

impl Budget for Evidence {
    fn permit(&self, demand: Demand) -> filter::Result<()> {
        demand.fit_within(self.0.saturating_mul(16).max(64 << 20), "what the file holds")
    }
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

fn damaged(how: &str) -> io::Error {
    invalid(&format!("the file is damaged: {how}"))
}

fn refused(error: Error) -> io::Error {
    let out_of_memory = matches!(error, Error::OutOfMemory(_));
    io::Error::new(
        if out_of_memory { ErrorKind::OutOfMemory } else { ErrorKind::InvalidData },
        error,
    )
}

/// Reads up to `length` bytes. It allocates as they arrive, so a false length takes no memory.
fn read_up_to(input: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length.min(2 << 20) as usize)?;
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl Reader<BufReader<File>> {
    /// Starts on a file, which must hold nothing else.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::whole(BufReader::new(File::open(path)?))
    }
}

impl<R: Read> Reader<R> {
    /// Starts on input that must hold nothing else.
    pub fn whole(input: R) -> io::Result<Self> {
        Ok(Self { ends_input: true, ..Self::new(input)? })
    }

    pub(super) fn new(mut input: R) -> io::Result<Self> {
        if read_up_to(&mut input, MAGIC.len() as u64)? != MAGIC {
            return Err(invalid("this is not an ironbloom filter file"));
        }
        let mut reader = Self { input, checksum: 0, shards_left: 0, ends_input: false };
        let head = reader.block(8)?;
        if little_endian(&head[..4]) != u64::from(VERSION) {
            return Err(invalid("the file is of a newer format than this ironbloom reads"));
        }
        reader.shards_left = little_endian(&head[4..]) as u32;
        if reader.shards_left == 0 {
            return Err(damaged("it holds no filter"));
        }
        Ok(reader)
    }

    /// The shards that are still to be read.
    pub fn shards(&self) -> u32 {
        self.shards_left
    }

    pub(super) fn only(mut self) -> io::Result<Filter> {
        if self.shards_left > 1 {
            return Err(invalid("the file holds several shards; read it with Sharded::read_file"));
        }
        self.shard()
    }

    fn shard(&mut self) -> io::Result<Filter> {
        self.shards_left -= 1;
        let mut filter = self.started_filter()?;
        while let Some((_, chunk)) = self.chunk()? {
            filter.load_chunk(chunk.cursor, &chunk.data).map_err(refused)?;
        }
        filter.check_complete().map_err(|_| damaged("chunks are missing"))?;
        if self.shards_left == 0 && self.ends_input && !read_up_to(&mut self.input, 1)?.is_empty() {
            return Err(damaged("it goes on after its end"));
        }
        Ok(filter)
    }

    /// A filter with its memory, and with the chunks that had to be seen before it got that.
    fn started_filter(&mut self) -> io::Result<Filter> {
        let (family, header) = self.chunk()?.ok_or_else(|| damaged("a filter has no header"))?;
        let (mut waiting, mut seen) = (Vec::<Chunk>::new(), Evidence(header.data.len() as u64));
        let mut filter = loop {
            match Filter::from_header(family, header.cursor, &header.data, &seen) {
                Err(Error::OverLimit { .. }) => {
                    let (_, chunk) = self.chunk()?.ok_or_else(|| damaged("chunks are missing"))?;
                    seen.0 += chunk.data.len() as u64;
                    waiting.push(chunk);
                }
                filter => break filter.map_err(refused)?,
            }
        };
        for chunk in waiting {
            filter.load_chunk(chunk.cursor, &chunk.data).map_err(refused)?;
        }
        Ok(filter)
    }

    /// The next chunk of this shard, or none at its end.
    fn chunk(&mut self) -> io::Result<Option<(Family, Chunk)>> {
        let label = self.block(17)?;
        if label[0] == END {
            return Ok(None);
        }
        let family =
            [Family::Bloom, Family::Cuckoo].into_iter().find(|&f| family_tag(f) == label[0]);
        let family = family.ok_or_else(|| damaged("a chunk is of no known family"))?;
        let data = self.block(little_endian(&label[9..]))?;
        Ok(Some((family, Chunk { cursor: little_endian(&label[1..9]), data })))
    }

    fn block(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let bytes = read_up_to(&mut self.input, length)?;
        let stored = read_up_to(&mut self.input, 8)?;
        if stored.len() < 8 {
            return Err(invalid("the file is cut short"));
        }
        self.checksum = xxh3_64_with_seed(&bytes, self.checksum);
        if self.checksum != little_endian(&stored) {
            return Err(damaged("a checksum does not match"));
        }
        Ok(bytes)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = io::Result<Filter>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.shards_left > 0).then(|| self.shard().inspect_err(|_| self.shards_left = 0))
    }
}
