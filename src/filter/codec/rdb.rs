//! RDB files and DUMP payloads: the header, then each page as a string of its own.

use super::header::{self, Header, TOO_NEW};
use super::stream::{CHUNK_BYTES, Stream};
use crate::filter::any::Filter;
use crate::filter::body::Body;
use crate::filter::error::{Result, validate};
use crate::filter::foreign::redisbloom::{self, bloom_codec, cuckoo_codec};
use crate::filter::kinds::contract::Store;
use crate::filter::kinds::stages::Stages;
use crate::filter::parts::budget::{Account, Budget};
use crate::filter::parts::layers::each_layer;
use crate::filter::parts::wire::{Reader, Sink, Source, Writer, checksum, seal, unseal, verify};
use crate::filter::spec::{Family, Format};

/// The encoding version of the native types. The format's version is in each filter's header,
/// so that an older module opens every filter that it knows.
const ENCODING: u8 = 1;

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
            Format::Native => ENCODING,
            Format::RedisBloom => redisbloom::VERSION,
        }
    }
}

pub fn save(filter: &Filter, format: Format, sink: &mut dyn Sink) {
    match (format, &filter.body, filter.body.dense()) {
        (Format::RedisBloom, Body::RedisBloom(Stages::Dense(chain)), _) => {
            bloom_codec::save(&filter.spec, chain, sink)
        }
        (Format::RedisBloom, Body::RedisCuckoo(Stages::Dense(chain)), _) => {
            cuckoo_codec::save(&filter.spec, chain, sink)
        }
        (_, _, None) => sink.bytes(&seal(header::write(filter), 0)),
        (_, _, Some(dense)) => save_dense(header::write(filter), dense, sink),
    }
}

fn save_dense(mut header: Vec<u8>, dense: &dyn Store, sink: &mut dyn Sink) {
    for gap in &dense.state().missing {
        header.put(gap.start).put(gap.end);
    }
    sink.bytes(&seal(header, 0));
    let mut place = 0;
    let mut save = |bytes: &[u8]| {
        place += 1;
        sink.bytes(bytes);
        sink.unsigned(checksum(bytes, place));
    };
    each_layer(dense).flat_map(|layer| layer.pages.iter()).for_each(&mut save);
    let mut bytes = Vec::new();
    for part in Stream::of(dense).loaded_parts(&dense.state().missing) {
        bytes.clear();
        dense.read_piece(&part, 0, &mut bytes);
        save(&bytes);
    }
}

pub fn load(
    stored: StoredType,
    version: u32,
    source: &mut dyn Source,
    budget: &dyn Budget,
) -> Result<Filter> {
    let (spec, body) = match (stored.format, stored.family) {
        (Format::Native, _) if version != u32::from(ENCODING) => return Err(TOO_NEW),
        (Format::Native, family) => return load_native(family, source, budget),
        (Format::RedisBloom, Family::Bloom) => {
            let (spec, chain) = bloom_codec::load(version, source, budget)?;
            (spec, Body::RedisBloom(Stages::of(chain)?))
        }
        (Format::RedisBloom, Family::Cuckoo) => {
            let (spec, chain) = cuckoo_codec::load(version, source, budget)?;
            (spec, Body::RedisCuckoo(Stages::of(chain)?))
        }
    };
    Ok(Filter::of(spec, body))
}

fn load_native(family: Family, source: &mut dyn Source, budget: &dyn Budget) -> Result<Filter> {
    let header = source.bytes()?;
    let mut reader = Reader(unseal(&header, 0)?);
    let mut filter = Header::read(&mut reader)?.outline()?;
    validate(filter.spec.kind.family() == family, "the filter is not of its data type")?;
    if let Some(dense) = filter.body.dense_mut() {
        dense.begin_loading(budget)?;
        read_gaps(dense, filter.spec.kind.format(), &mut reader)?;
        read_stream(dense, source, budget)?;
    }
    reader.finish()?;
    Ok(filter)
}

fn read_gaps(dense: &mut dyn Store, format: Format, reader: &mut Reader) -> Result<()> {
    let len = Stream::of(dense).len();
    let is_boundary =
        |at: u64| format == Format::RedisBloom || at.is_multiple_of(CHUNK_BYTES) || at == len;
    let missing = &mut dense.state_mut().missing;
    while !reader.0.is_empty() {
        let gap = reader.get()?..reader.get()?;
        let in_order = missing.last().is_none_or(|last| last.end < gap.start)
            && gap.start < gap.end
            && gap.end <= len;
        validate(
            in_order && is_boundary(gap.start) && is_boundary(gap.end),
            "the ranges of missing chunks are impossible",
        )?;
        missing.push(gap);
    }
    Ok(())
}

fn read_stream(dense: &mut dyn Store, source: &mut dyn Source, budget: &dyn Budget) -> Result<()> {
    let mut place = 0;
    let mut next = || {
        let bytes = source.bytes()?;
        place += 1;
        verify(&bytes, place, source.unsigned()?).map(|()| bytes)
    };
    for index in 0..dense.depth() {
        let layer = dense.layer_mut(index);
        while layer.pages.next_page_len().is_some() {
            layer.adopt(next()?)?;
        }
    }
    let (stream, gaps) = (Stream::of(dense), dense.state().missing.clone());
    let mut account = Account::new(budget, dense.footprint());
    stream
        .loaded_parts(&gaps)
        .try_for_each(|part| dense.write_piece(&part, &next()?, &mut account))?;
    dense.end_loading_if_whole();
    Ok(())
}
