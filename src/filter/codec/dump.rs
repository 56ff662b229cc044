//! SCANDUMP and LOADCHUNK: a header chunk, then the stream in pieces.

use std::ops::Range;

use super::header::{self, Header};
use super::wire::{Reader, checksum, seal, unseal};
use crate::filter::allowance::Allowance;
use crate::filter::error::{Error, Result, validate};
use crate::filter::spec::{Family, Format, Spec};
use crate::filter::structure::Structure;
use crate::filter::{Body, Filter, redisbloom};

/// Small enough that sending one does not stall the server.
pub const CHUNK_BYTES: u64 = 1 << 20;

/// A piece of a dump, and the cursor that goes with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Gets the next chunk from the source, and loads this one into the copy.
    pub cursor: u64,
    /// The bytes to load.
    pub data: Vec<u8>,
}

/// A native cursor. It stays under 2^53, where Lua and JavaScript are exact,
/// and over any offset that RedisBloom's format uses as a cursor.
#[derive(Clone, Copy)]
struct Cursor {
    /// 0 for the header, then 1 for the first piece of the stream.
    number: u64,
    /// Tells this state of this filter from any other.
    stamp: u64,
    is_last: bool,
}

impl Cursor {
    const NUMBER_BITS: u32 = 21;
    const STAMP_BITS: u32 = 30;
    const LAST: u64 = 1 << 51;
    const NATIVE: u64 = 1 << 52;
    const ONLY_CHUNK: Self = Self { number: 0, stamp: 0, is_last: true };

    fn pack(self) -> u64 {
        Self::NATIVE
            | (Self::LAST * u64::from(self.is_last))
            | self.stamp << Self::NUMBER_BITS
            | self.number
    }

    fn unpack(cursor: u64) -> Option<Self> {
        (cursor / Self::NATIVE == 1).then_some(Self {
            number: cursor % (1 << Self::NUMBER_BITS),
            stamp: (cursor >> Self::NUMBER_BITS) % (1 << Self::STAMP_BITS),
            is_last: cursor & Self::LAST != 0,
        })
    }
}

fn stamp(spec: &Spec, dense: &dyn Structure) -> u64 {
    checksum(&header::write_blank(spec), dense.ledger().history) % (1 << Cursor::STAMP_BITS)
}

fn sealed(cursor: Cursor, bytes: Vec<u8>) -> Chunk {
    Chunk { cursor: cursor.pack(), data: seal(bytes, cursor.pack()) }
}

impl Filter {
    /// The chunk after the one that `cursor` came with, or the first for 0.
    pub fn scan(&self, cursor: u64) -> Result<Option<Chunk>> {
        let native = Cursor::unpack(cursor);
        if native.is_some_and(|cursor| cursor.is_last) {
            return Ok(None);
        }
        self.check_complete()?;
        let dense = match &self.body {
            Body::Dense(dense) => &**dense,
            Body::Sparse(_) if cursor == 0 => return Ok(Some(self.header_chunk())),
            Body::Sparse(_) => return Err(Error::ScanInterrupted),
        };
        let ledger = dense.ledger();
        if cursor == 0 {
            ledger.scanned_at.set(Some(ledger.history));
            return Ok(Some(self.header_chunk()));
        }
        let offset = match (self.spec.kind.format(), native) {
            (Format::Native, Some(cursor)) if cursor.stamp == stamp(&self.spec, dense) => {
                cursor.number * CHUNK_BYTES
            }
            (Format::RedisBloom, None) if ledger.scanned_at.get() == Some(ledger.history) => {
                cursor - 1
            }
            _ => return Err(Error::ScanInterrupted),
        };
        Ok(self.stream_chunk(dense, offset..dense.stream_len()).map(|(chunk, _)| chunk))
    }

    /// The chunks that rebuild the filter as it is, even partly loaded.
    pub fn for_each_chunk(&self, mut take: impl FnMut(Chunk)) {
        take(self.header_chunk());
        let Body::Dense(dense) = &self.body else { return };
        for mut range in dense.loaded_ranges() {
            while let Some((chunk, end)) = self.stream_chunk(&**dense, range.clone()) {
                take(chunk);
                range.start = end;
            }
        }
    }

    /// The one chunk that creates an empty filter with every parameter of this one.
    pub fn blank_chunk(&self) -> Chunk {
        sealed(Cursor::ONLY_CHUNK, header::write_blank(&self.spec))
    }

    fn header_chunk(&self) -> Chunk {
        match &self.body {
            Body::Dense(dense) if self.spec.kind.format() == Format::RedisBloom => {
                redisbloom::header_chunk(&self.spec, &**dense)
            }
            Body::Dense(dense) => {
                let cursor =
                    Cursor { number: 0, stamp: stamp(&self.spec, &**dense), is_last: false };
                sealed(cursor, header::write(self))
            }
            Body::Sparse(_) => sealed(Cursor::ONLY_CHUNK, header::write(self)),
        }
    }

    /// The first chunk of `range`, and where it ends.
    fn stream_chunk(
        &self,
        dense: &(dyn Structure + 'static),
        range: Range<u64>,
    ) -> Option<(Chunk, u64)> {
        if range.is_empty() {
            return None;
        }
        let piece = range.start..range.end.min(range.start + CHUNK_BYTES);
        if self.spec.kind.format() == Format::RedisBloom {
            return redisbloom::stream_chunk(dense, piece);
        }
        let cursor = Cursor {
            number: piece.start / CHUNK_BYTES + 1,
            stamp: stamp(&self.spec, dense),
            is_last: piece.end == dense.stream_len(),
        };
        Some((sealed(cursor, dense.read_stream(piece.clone())), piece.end))
    }

    /// Whether a chunk with this cursor starts a dump.
    pub fn is_header_cursor(cursor: u64) -> bool {
        Cursor::unpack(cursor)
            .map_or(cursor == redisbloom::HEADER_CURSOR, |cursor| cursor.number == 0)
    }

    /// A filter from the first chunk of a dump. It refuses to answer until it has the rest.
    pub fn from_header(
        family: Family,
        cursor: u64,
        data: &[u8],
        allowance: &dyn Allowance,
    ) -> Result<Self> {
        if cursor == redisbloom::HEADER_CURSOR {
            return redisbloom::from_header(family, data, allowance);
        }
        let mut reader = Reader(unseal(data, cursor)?);
        let header = Header::read(&mut reader)?;
        reader.finish()?;
        let (Header::Blank(spec) | Header::Outline(Self { spec, .. })) = &header;
        validate(spec.kind.family() == family, "the dump is of the other family of filters")?;
        validate(spec.kind.format() == Format::Native, "a native header holds a foreign filter")?;
        match header {
            Header::Blank(spec) => Self::new(spec, allowance),
            Header::Outline(mut filter) => {
                if let Body::Dense(dense) = &mut filter.body {
                    dense.allocate(allowance)?;
                    dense.await_all_chunks();
                }
                Ok(filter)
            }
        }
    }

    /// Loads a later chunk, in any order. Says whether anything changed.
    pub fn load_chunk(&mut self, cursor: u64, data: &[u8]) -> Result<bool> {
        const FOREIGN: Error = Error::Damaged("the chunk belongs to another dump");
        let Body::Dense(dense) = &mut self.body else { return Err(FOREIGN) };
        match (self.spec.kind.format(), Cursor::unpack(cursor)) {
            (Format::RedisBloom, None) => {
                dense.load_stream(redisbloom::chunk_start(cursor, data)?, data)
            }
            (Format::Native, Some(parts)) if parts.number > 0 => {
                let bytes = unseal(data, cursor)?;
                if parts.stamp != stamp(&self.spec, &**dense) {
                    return Err(FOREIGN);
                }
                let start = (parts.number - 1) * CHUNK_BYTES;
                let expected = dense.stream_len().saturating_sub(start).min(CHUNK_BYTES);
                validate(bytes.len() as u64 == expected, "the chunk has the wrong length")?;
                dense.load_stream(start, bytes)
            }
            _ => Err(FOREIGN),
        }
    }
}
