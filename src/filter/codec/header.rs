//! The native header: everything about a filter but its layers' bytes.

use super::wire::{Reader, Writer};
use crate::filter::allowance::Allowance;
use crate::filter::chain::{Chain, Layer, Shape};
use crate::filter::error::{Error, Result, validate};
use crate::filter::growth::{MAX_LAYERS, Plan};
use crate::filter::kinds::decode_chain;
use crate::filter::sparse::Sparse;
use crate::filter::spec::{Buckets, Kind, Spec};
use crate::filter::{Body, Filter};

const MAGIC: u32 = u32::from_le_bytes(*b"IRBL");
/// Changes with the layout, and with any change to hashing or sizing.
pub const VERSION: u8 = 1;

const BLANK: u8 = 0;
const SPARSE: u8 = 1;
const DENSE: u8 = 2;

/// A shape that the native header can hold.
pub trait Stored: Shape + Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(spec: &Spec, previous: Option<&Self>, reader: &mut Reader) -> Result<Self>;
}

/// What a header describes.
pub enum Header {
    /// A filter as it is when created.
    Blank(Spec),
    /// A filter whose layers, if it has any, are planned but not allocated.
    Outline(Filter),
}

impl Header {
    pub fn read(reader: &mut Reader) -> Result<Self> {
        validate(reader.get::<u32>()? == MAGIC, "this is not an ironbloom header")?;
        validate(reader.get::<u8>()? == VERSION, "the format version is newer than this module")?;
        let spec = read_spec(reader)?;
        let body = match reader.get()? {
            BLANK => return Ok(Self::Blank(spec)),
            SPARSE => Body::Sparse(Sparse::decode(&spec, reader)?),
            DENSE => Body::Dense(decode_chain(&spec, reader)?),
            _ => return Err(Error::Damaged("unknown form")),
        };
        Ok(Self::Outline(Filter { spec, body }))
    }
}

pub fn write_blank(spec: &Spec) -> Vec<u8> {
    start(spec, BLANK)
}

pub fn write(filter: &Filter) -> Vec<u8> {
    match &filter.body {
        Body::Sparse(sparse) => {
            let mut out = start(&filter.spec, SPARSE);
            sparse.encode(&mut out);
            out
        }
        Body::Dense(dense) => {
            let mut out = start(&filter.spec, DENSE);
            dense.encode(&filter.spec, &mut out);
            out
        }
    }
}

fn start(spec: &Spec, form: u8) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    out.put(MAGIC).put(VERSION);
    match spec.kind {
        Kind::Bloom => out.put(0u8),
        Kind::Counting => out.put(1u8),
        Kind::Window { seconds, refresh } => out.put(2u8).put(seconds).put(u8::from(refresh)),
        Kind::Textbook { lines, hashes } => out.put(3u8).put(lines).put(hashes),
        Kind::Cuckoo(buckets) => out.put(4u8).put(buckets.size).put(buckets.max_iterations),
        Kind::RedisBloom { rounded, stored_expansion } => {
            out.put(5u8).put(u8::from(rounded)).put(stored_expansion)
        }
        Kind::RedisCuckoo(buckets) => out.put(6u8).put(buckets.size).put(buckets.max_iterations),
    };
    out.put(spec.error).put(spec.capacity).put(spec.expansion).put(spec.seed);
    out.put(u8::from(spec.reserved)).put(form);
    out
}

fn read_spec(reader: &mut Reader) -> Result<Spec> {
    let buckets =
        |reader: &mut Reader| Ok(Buckets { size: reader.get()?, max_iterations: reader.get()? });
    let kind = match reader.get::<u8>()? {
        0 => Kind::Bloom,
        1 => Kind::Counting,
        2 => Kind::Window { seconds: reader.get()?, refresh: reader.flag()? },
        3 => Kind::Textbook { lines: reader.get()?, hashes: reader.get()? },
        4 => Kind::Cuckoo(buckets(reader)?),
        5 => Kind::RedisBloom { rounded: reader.flag()?, stored_expansion: reader.get()? },
        6 => Kind::RedisCuckoo(buckets(reader)?),
        _ => return Err(Error::Damaged("unknown kind of filter")),
    };
    let spec = Spec {
        kind,
        error: reader.get()?,
        capacity: reader.get()?,
        expansion: reader.get()?,
        seed: reader.get()?,
        reserved: reader.flag()?,
    };
    validate(spec.normalised() == Ok(spec), "a parameter is out of range")?;
    Ok(spec)
}

pub fn write_chain<S: Stored>(chain: &Chain<S>, out: &mut Vec<u8>) {
    out.put(chain.ledger.deletes).put(chain.ledger.history).put(chain.layers.len() as u16);
    for layer in &chain.layers {
        out.put(layer.plan.capacity).put(layer.plan.error).put(layer.plan.spare);
        out.put(layer.load).put(layer.items).put(layer.fill);
        layer.shape.encode(out);
    }
}

pub fn read_chain<S: Stored>(spec: &Spec, reader: &mut Reader) -> Result<Chain<S>> {
    let mut chain = Chain::<S>::of(Vec::new());
    (chain.ledger.deletes, chain.ledger.history) = (reader.tally()?, reader.get()?);
    let depth = usize::from(reader.get::<u16>()?);
    validate((1..=MAX_LAYERS).contains(&depth), "the number of layers is out of range")?;
    for _ in 0..depth {
        let plan = Plan { capacity: reader.count()?, error: reader.get()?, spare: reader.get()? };
        let rates_fit = plan.error > 0.0 && plan.spare >= 0.0 && plan.error + plan.spare < 1.0;
        validate(plan.capacity > 0 && rates_fit, "a layer's plan is impossible")?;
        let (load, items, fill) = (reader.tally()?, reader.tally()?, reader.tally()?);
        let shape = S::decode(spec, chain.layers.last().map(|layer| &layer.shape), reader)?;
        let fill = fill.min(shape.cells());
        chain.layers.push(Layer { load, items, fill, ..Layer::planned(plan, shape) });
    }
    chain.layers.shrink_to_fit();
    Ok(chain)
}

impl Filter {
    /// A copy, if the limits allow one.
    pub fn try_clone(&self, allowance: &dyn Allowance) -> Result<Self> {
        let source = match &self.body {
            Body::Sparse(sparse) => {
                return Ok(Self { spec: self.spec, body: Body::Sparse(sparse.clone()) });
            }
            Body::Dense(dense) => dense,
        };
        let mut outline = Vec::new();
        source.encode(&self.spec, &mut outline);
        let mut copy = decode_chain(&self.spec, &mut Reader(&outline))?;
        copy.allocate(allowance)?;
        copy.ledger_mut().missing.clone_from(&source.ledger().missing);
        for (index, original) in source.layers().enumerate() {
            let layer = copy.layer_mut(index);
            for (page, source) in layer.pages.iter_mut().zip(original.pages.iter()) {
                page.copy_from_slice(source);
                layer.fill += layer.shape.unstated_fill(source);
            }
        }
        Ok(Self { spec: self.spec, body: Body::Dense(copy) })
    }
}
