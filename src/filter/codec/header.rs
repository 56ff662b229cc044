//! The native header: everything about a filter but its layers' bytes.

use crate::filter::any::Filter;
use crate::filter::body::{Body, Version, each_kind};
use crate::filter::error::{Error, Result, validate};
use crate::filter::kinds::stages::NO_STAGE;
use crate::filter::parts::wire::{Field, Reader, Writer};
use crate::filter::spec::{Buckets, JavaLibrary, Kind, Spec};
use crate::forms::Form;

const MAGIC: u32 = u32::from_le_bytes(*b"IRBL");

pub const TOO_NEW: Error = Error::Damaged("the format version is newer than this module");

/// The byte in which 0.1 and 0.2 stored trust. It is ignored when read, and written as false so that
/// those releases do not trust the filter. Format 3 stores the form there.
pub const RETIRED: bool = false;

/// What a header describes.
pub enum Header {
    /// A filter as it is when created.
    Blank(Spec, Version),
    /// A filter whose layers, if it has any, are planned but not allocated.
    Outline(Filter),
}

impl Header {
    pub fn read(reader: &mut Reader) -> Result<Self> {
        validate(reader.get::<u32>()? == MAGIC, "this is not an ironbloom header")?;
        let version = Version::from_number(reader.get()?).ok_or(TOO_NEW)?;
        let spec = Spec {
            kind: reader.get()?,
            error: reader.get()?,
            capacity: reader.get()?,
            expansion: reader.get()?,
            seed: reader.get()?,
            form: match version {
                Version::V3 | Version::V4 => {
                    Form::from_code(reader.get()?).ok_or(Error::Damaged("unknown form"))?
                }
                Version::V1 | Version::V2 => reader.get().map(|_retired: bool| Form::Lines)?,
            },
        };
        validate(spec.normalised() == Ok(spec), "a parameter is out of range")?;
        Ok(match reader.get()? {
            NO_STAGE => Self::Blank(spec, version),
            stage => Self::Outline(Filter::of(spec, Body::decode(&spec, version, stage, reader)?)),
        })
    }

    pub fn outline(self) -> Result<Filter> {
        let Self::Outline(filter) = self else {
            return Err(Error::Damaged("the header has no body"));
        };
        Ok(filter)
    }
}

pub fn write_blank(filter: &Filter, retired: bool) -> Vec<u8> {
    let mut out = start(&filter.spec, filter.body.version(&filter.spec), retired);
    out.put(NO_STAGE);
    out
}

pub fn write(filter: &Filter) -> Vec<u8> {
    let mut out = start(&filter.spec, filter.stored_version(), RETIRED);
    each_kind!(&filter.body, kind => kind.encode(&filter.spec, &mut out));
    out
}

fn start(spec: &Spec, version: Version, retired: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    out.put(MAGIC).put(version as u8).put(spec.kind);
    out.put(spec.error).put(spec.capacity).put(spec.expansion).put(spec.seed);
    out.put(if version >= Version::V3 { spec.form.code() } else { retired.into() });
    out
}

/// Gives each kind its number and its fields in their stored order, once for writing and reading.
macro_rules! stored_kinds {
    ($($number:literal => $kind:ident { $($field:tt: $name:ident),* })*) => {
        impl Field for Kind {
            fn write(self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$kind { $($field: $name),* } => _ = out.put($number)$(.put($name))*,)*
                }
            }

            fn read(bytes: &mut &[u8]) -> Result<Self> {
                match u8::read(bytes)? {
                    $($number => Ok(Self::$kind { $($field: Field::read(bytes)?),* }),)*
                    _ => Err(Error::Damaged("unknown kind of filter")),
                }
            }
        }
    };
}

stored_kinds! {
    0u8 => Bloom {}
    1u8 => Counting {}
    2u8 => Window { seconds: a, refresh: b }
    3u8 => Textbook { lines: a, hashes: b }
    4u8 => Cuckoo { 0: a }
    5u8 => RedisBloom { rounded: a, stored_expansion: b }
    6u8 => RedisCuckoo { 0: a }
    7u8 => Java { library: a, hashes: b, words: c, unused_bits: d }
    8u8 => List {}
}

impl Field for Buckets {
    fn write(self, out: &mut Vec<u8>) {
        out.put(self.size).put(self.max_iterations);
    }

    fn read(bytes: &mut &[u8]) -> Result<Self> {
        Ok(Self { size: Field::read(bytes)?, max_iterations: Field::read(bytes)? })
    }
}

impl Field for JavaLibrary {
    fn write(self, out: &mut Vec<u8>) {
        out.put(self == Self::Redisson);
    }

    fn read(bytes: &mut &[u8]) -> Result<Self> {
        Ok(if bool::read(bytes)? { Self::Redisson } else { Self::Guava })
    }
}
