//! RDB files and DUMP payloads: the header, then each page as a string of its own.

use super::dump::CHUNK_BYTES;
use super::header::{self, Header};
use super::wire::{Reader, Writer, checksum, seal, unseal, verify};
use crate::filter::allowance::{Allowance, Demand};
use crate::filter::error::{Error, Result, validate};
use crate::filter::spec::{Family, Format};
use crate::filter::structure::Structure;
use crate::filter::{Body, Filter, redisbloom};

/// Where a filter is saved.
pub trait Sink {
    /// Saves an integer.
    fn unsigned(&mut self, value: u64);
    /// Saves a float.
    fn double(&mut self, value: f64);
    /// Saves a string.
    fn bytes(&mut self, bytes: &[u8]);
}

/// Where a filter is loaded from.
pub trait Source {
    /// Loads an integer.
    fn unsigned(&mut self) -> Result<u64>;
    /// Loads a float.
    fn double(&mut self) -> Result<f64>;
    /// Loads a string.
    fn bytes(&mut self) -> Result<Box<[u8]>>;
}

/// The data type that a filter is saved as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredType {
    /// Bloom or cuckoo.
    pub family: Family,
    /// Ours or RedisBloom's.
    pub format: Format,
}

impl StoredType {
    /// The encoding version that is written.
    pub fn version(self) -> u8 {
        match self.format {
            Format::Native => header::VERSION,
            Format::RedisBloom => redisbloom::VERSION,
        }
    }
}

impl Filter {
    /// RedisBloom's types cannot say that chunks are missing, so a partly loaded filter is ours.
    pub fn stored_type(&self) -> StoredType {
        let format =
            if self.check_complete().is_ok() { self.spec.kind.format() } else { Format::Native };
        StoredType { family: self.spec.kind.family(), format }
    }

    /// Saves the filter as its [`stored_type`](Self::stored_type).
    pub fn save(&self, sink: &mut dyn Sink) {
        let Body::Dense(dense) = &self.body else {
            return sink.bytes(&seal(header::write(self), 0));
        };
        if self.stored_type().format == Format::RedisBloom {
            return redisbloom::save(&self.spec, &**dense, sink);
        }
        let mut header = header::write(self);
        for gap in &dense.ledger().missing {
            header.put(gap.start).put(gap.end);
        }
        sink.bytes(&seal(header, 0));
        for (page, place) in dense.layers().flat_map(|layer| layer.pages.iter()).zip(1..) {
            sink.bytes(page);
            sink.unsigned(checksum(page, place));
        }
    }

    /// Loads and validates a filter. Memory is taken only as its bytes arrive.
    pub fn load(
        stored: StoredType,
        version: u32,
        source: &mut dyn Source,
        allowance: &dyn Allowance,
    ) -> Result<Self> {
        if stored.format == Format::RedisBloom {
            return redisbloom::load(stored.family, version, source, allowance);
        }
        validate(
            version == u32::from(header::VERSION),
            "the format version is newer than this module",
        )?;
        let header = source.bytes()?;
        let mut reader = Reader(unseal(&header, 0)?);
        let Header::Outline(mut filter) = Header::read(&mut reader)? else {
            return Err(Error::Damaged("the header has no body"));
        };
        if let Body::Dense(dense) = &mut filter.body {
            Demand::whole(dense.bytes()).submit(allowance)?;
            read_gaps(&mut **dense, filter.spec.kind.format(), &mut reader)?;
            read_pages(&mut **dense, source)?;
        }
        reader.finish()?;
        validate(filter.stored_type() == stored, "the filter is not of its data type")?;
        Ok(filter)
    }
}

fn read_gaps(
    dense: &mut (dyn Structure + 'static),
    format: Format,
    reader: &mut Reader,
) -> Result<()> {
    let len = dense.stream_len();
    let is_boundary =
        |at: u64| format == Format::RedisBloom || at.is_multiple_of(CHUNK_BYTES) || at == len;
    let missing = &mut dense.ledger_mut().missing;
    while !reader.0.is_empty() {
        let gap = reader.get()?..reader.get()?;
        let in_order = missing.last().is_none_or(|last| last.end < gap.start)
            && gap.start < gap.end
            && gap.end <= len;
        validate(
            in_order && is_boundary(gap.start) && is_boundary(gap.end),
            "the list of missing chunks is impossible",
        )?;
        missing.push(gap);
    }
    Ok(())
}

fn read_pages(dense: &mut dyn Structure, source: &mut dyn Source) -> Result<()> {
    let mut place = 0;
    for index in 0..dense.depth() {
        let layer = dense.layer_mut(index);
        while layer.pages.next_page_len().is_some() {
            let page = source.bytes()?;
            place += 1;
            verify(&page, place, source.unsigned()?)?;
            layer.adopt(page)?;
        }
    }
    Ok(())
}
