//! Creating filters: from options and settings to a spec, a key and the replicas.

use super::options::{self, Dialect, Options};
use super::words::Words;
use super::{EXISTS, Failure, Response};
use crate::filter::{Buckets, Family, Filter, Format, Kind, MAX_TEXTBOOK_BITS, Spec};
use crate::host::settings::{self, Setting};
use crate::host::{Arg, Context, Key, Limits, Reply, Word};

pub fn reserve(dialect: Dialect, context: &Context, args: &[Arg]) -> Response {
    let (options, _) = options::parse(dialect, args, || context.must_obey())?;
    let spec = spec_for(context, dialect, &options, 0)?;
    reserve_spec(context, &args[1], spec, &options)
}

pub fn init_by_dimensions(context: &Context, args: &[Arg]) -> Response {
    let mut words = Words(&args[2..]);
    let (bits, hashes) = (
        words.whole_number("bits", 1..=MAX_TEXTBOOK_BITS)?,
        words.whole_number("hashes", 1..=u8::MAX.into())?,
    );
    reserve_spec(context, &args[1], Spec::textbook(bits, hashes as u8), &Options::default())
}

fn reserve_spec(context: &Context, name: &Arg, spec: Spec, options: &Options) -> Response {
    let family = spec.kind.family();
    let mut key = context.write_key(name);
    if key.filter(family)?.is_some() {
        return Err(EXISTS.into());
    }
    create(context, name, &mut key, spec, options)?;
    key.close_changed();
    announce(context, name, family, options);
    Ok(Reply::OK)
}

/// The filter that a command asks for, with room for `batch` items at least.
pub fn spec_for(
    context: &Context,
    dialect: Dialect,
    options: &Options,
    batch: u64,
) -> Result<Spec, Failure> {
    let family = dialect.family();
    // Our primaries send a native filter's creation as a header. So an obeyed
    // command that creates comes from RedisBloom, or makes a filter in its format.
    let obeyed = context.must_obey();
    let native_only = options.native_only(family);
    let format = options.format.unwrap_or_else(|| match (obeyed, native_only) {
        (true, None) => Format::RedisBloom,
        (true, Some(_)) => Format::Native,
        (false, _) => settings::format(),
    });
    if let (Format::RedisBloom, Some(option)) = (format, native_only) {
        return Err(format!("ERR RedisBloom's format has no {option}; use FORMAT NATIVE").into());
    }
    // A replica's settings stand for its RedisBloom primary's only if the operator says so.
    let built_in = obeyed && settings::format() == Format::Native;
    let setting = |setting: &Setting| {
        if built_in { setting.default_for(format) } else { setting.get_for(format) }
    };
    let family_setting = |bloom, cuckoo| setting(family.pick(bloom, cuckoo));

    let capacity = options
        .capacity
        .unwrap_or(family_setting(&settings::BF_INITIAL_SIZE, &settings::CF_INITIAL_SIZE));
    let configured_expansion =
        family_setting(&settings::BF_EXPANSION, &settings::CF_EXPANSION) as u16;
    let expansion =
        if options.non_scaling { 0 } else { options.expansion.unwrap_or(configured_expansion) };
    let buckets = Buckets {
        size: options.bucket_size.unwrap_or(setting(&settings::CF_BUCKET_SIZE) as u8),
        max_iterations: options
            .max_iterations
            .unwrap_or(setting(&settings::CF_MAX_ITERATIONS) as u16),
    };
    let (kind, least_capacity) = match (family, format, options.window) {
        (Family::Cuckoo, Format::Native, _) => {
            (Kind::Cuckoo(buckets), 2 * buckets.size.min(2) as u64)
        }
        (Family::Cuckoo, Format::RedisBloom, _) => {
            (Kind::RedisCuckoo(buckets), 2 * u64::from(buckets.size))
        }
        (Family::Bloom, Format::RedisBloom, _) => {
            let stored_expansion = if options.non_scaling { 2 } else { expansion };
            (Kind::RedisBloom { rounded: false, stored_expansion }, 1)
        }
        (Family::Bloom, Format::Native, Some(seconds)) => {
            (Kind::Window { seconds, refresh: options.refresh }, 1)
        }
        (Family::Bloom, Format::Native, None) => {
            (if options.counting { Kind::Counting } else { Kind::Bloom }, 1)
        }
    };
    if capacity < least_capacity {
        return Err(dialect.capacity_out_of_range());
    }
    Ok(Spec {
        kind,
        error: options.error.unwrap_or(f64::from_bits(family_setting(
            &settings::BF_ERROR_RATE,
            &settings::CF_ERROR_RATE,
        ))),
        capacity: capacity.max(batch),
        expansion,
        seed: options.seed.unwrap_or(0),
        // In RedisBloom's format, a creation by an add reaches replicas as a reserve.
        reserved: !(dialect.inserts() || (obeyed && format == Format::RedisBloom)),
    })
}

/// Creates the filter in an empty key, and propagates that with every parameter.
pub fn create(
    context: &Context,
    name: &Arg,
    key: &mut Key,
    spec: Spec,
    options: &Options,
) -> Result<(), Failure> {
    if let Some(wanted) = options.validate_scale_to.filter(|_| !context.must_obey()) {
        let limit = settings::MAX_SIZE.get();
        let most = Filter::scaled_capacity_of(spec, limit)?;
        if most < wanted {
            return Err(format!("ERR filter cannot scale to {wanted} items: it reaches {most} with bf-max-size at {limit} bytes").into());
        }
    }
    let filter = Filter::new(spec, &Limits(context))?;
    replicate_creation(context, name, &filter);
    key.store(filter);
    if let Some(seconds) = options.ex {
        let deadline = context.now() + seconds * 1000;
        key.expire_at(deadline as i64);
        context.replicate(c"PEXPIREAT", [Word::Arg(name), Word::Number(deadline)]);
    }
    Ok(())
}

/// Tells clients of a creation, once its key is closed.
pub fn announce(context: &Context, name: &Arg, family: Family, options: &Options) {
    context.announce(family.pick(c"bloom.reserve", c"cuckoo.reserve"), name);
    if options.ex.is_some() {
        context.announce_expiry(name);
    }
}

/// A filter in RedisBloom's format is created by a command that RedisBloom
/// knows too, so that it can be the replica or read the AOF.
fn replicate_creation(context: &Context, name: &Arg, filter: &Filter) {
    let spec = filter.spec();
    let (key, capacity) = (Word::Arg(name), Word::Number(spec.capacity));
    let expansion = [Word::Bytes(b"EXPANSION"), Word::Number(spec.expansion.into())];
    match spec.kind {
        Kind::RedisBloom { stored_expansion, .. } if stored_expansion != spec.expansion => {
            context.replicate(
                c"BF.RESERVE",
                [key, Word::Rate(spec.error), capacity, Word::Bytes(b"NONSCALING")],
            );
        }
        Kind::RedisBloom { .. } => {
            context.replicate(
                c"BF.RESERVE",
                [key, Word::Rate(spec.error), capacity].into_iter().chain(expansion),
            );
        }
        Kind::RedisCuckoo(Buckets { size, max_iterations }) => {
            let size = [Word::Bytes(b"BUCKETSIZE"), Word::Number(size.into())];
            let iterations = [Word::Bytes(b"MAXITERATIONS"), Word::Number(max_iterations.into())];
            context.replicate(
                c"CF.RESERVE",
                [[key, capacity], size, iterations, expansion].into_iter().flatten(),
            );
        }
        kind => {
            let chunk = filter.blank_chunk();
            let command = kind.family().pick(c"BF.LOADCHUNK", c"CF.LOADCHUNK");
            context.replicate(command, [key, Word::Number(chunk.cursor), Word::Bytes(&chunk.data)]);
        }
    }
}
