//! Creating filters, here and on the replicas.

use super::options::{self, Dialect, Options};
use super::words::Words;
use super::{EXISTS, Failure, Response, specs};
use crate::host::{Changed, Limits, Reply, Trust, Word, WriteCall, WriteKey, server, settings};
use crate::raw::{Buckets, Family, Filter, Format, Kind, MAX_TEXTBOOK_BITS, Spec};

/// RedisBloom refuses to reserve more, though it loads such a filter.
const REDISBLOOM_MAX_CAPACITY: u64 = 1 << 30;

pub fn reserve(dialect: Dialect, call: &mut WriteCall) -> Response {
    let obeyed = call.context.must_obey();
    let (options, _) = options::parse(dialect, call.args, || obeyed)?;
    let mut key = call.write_key();
    if options.nx
        && let Some(existing) = key.filter(dialect.family())?.map(|filter| *filter.spec())
    {
        return check_existing(&existing, dialect, &options, obeyed).map(|()| Reply::OK);
    }
    reserve_spec(key, specs::spec_for(dialect, &options, 0, obeyed)?, &options)
}

/// Refuses unless `existing` serves as the filter that the options describe.
pub fn check_existing(
    existing: &Spec,
    dialect: Dialect,
    options: &Options,
    obeyed: bool,
) -> Result<(), Failure> {
    let mut options = options.clone();
    // A filter that came from RedisBloom is still the one that the application asks for.
    if existing.kind.format() == Format::RedisBloom || settings::format() == Format::RedisBloom {
        let is_possible = options.native_only(dialect.family()).is_none();
        let format = if is_possible { existing.kind.format() } else { Format::Native };
        options.format = options.format.or(Some(format));
    }
    let wanted = Filter::settled(specs::spec_for(dialect, &options, 0, obeyed)?)?;
    let capacity = if existing.scales() { existing.capacity } else { wanted.capacity };
    specs::check_same(existing, &Spec { capacity, ..wanted })
}

pub fn init_by_dimensions(call: &mut WriteCall) -> Response {
    let mut words = Words(&call.args[2..]);
    let (bits, hashes) = (
        words.whole_number("bits", 1..=MAX_TEXTBOOK_BITS)?,
        words.whole_number("hashes", 1..=u8::MAX.into())?,
    );
    reserve_spec(call.write_key(), Spec::textbook(bits, hashes as u8), &Options::default())
}

fn reserve_spec(mut key: WriteKey, spec: Spec, options: &Options) -> Response {
    let family = spec.kind.family();
    if key.filter(family)?.is_some() {
        return Err(EXISTS.into());
    }
    // With NX, the caller does not know that the filter is new, and so will not fill it.
    create(&mut key, spec, options, if options.nx { Trust::CreatedByNx } else { Trust::Filling })?;
    announce(&key.close_changed(), family, options);
    Ok(Reply::OK)
}

/// Creates the filter in an empty key, and propagates that with every parameter.
pub fn create(
    key: &mut WriteKey,
    spec: Spec,
    options: &Options,
    trust: Trust,
) -> Result<(), Failure> {
    let (limits, obeyed) = (Limits::Command(key.context()), key.context().must_obey());
    if let Some(wanted) = options.validate_scale_to.filter(|_| !obeyed) {
        let limit = settings::MAX_SIZE.get();
        let most = Filter::scaled_capacity_of(spec, limit)?;
        if most < wanted {
            return Err(format!("ERR filter cannot scale to {wanted} items: it reaches {most} with bf-max-size at {limit} bytes").into());
        }
    }
    // A primary sends the creation of a later format version as a header, so a replayed command
    // means version 1.
    let filter =
        if obeyed { Filter::of_version(1, spec, &limits) } else { Filter::new(spec, &limits) }?;
    if obeyed { Trust::Loaded } else { trust }.set(&filter);
    key.store(filter);
    replicate(key);
    if let Some(seconds) = options.ex {
        expire_in(key, seconds);
    }
    Ok(())
}

pub fn expire_in(key: &mut WriteKey, seconds: u64) {
    key.expire_at(server::now() + seconds * 1000);
    key.replicate_deadline();
}

/// Tells clients of a creation.
pub fn announce(key: &Changed, family: Family, options: &Options) {
    key.announce(family.pick(c"bloom.reserve", c"cuckoo.reserve"));
    if options.ex.is_some() {
        key.announce_expiry();
    }
}

/// Propagates the creation of the empty filter in `key`.
pub fn replicate(key: &WriteKey) {
    let Some(filter) = key.peek() else { return };
    let (spec, family) = (filter.spec(), filter.spec().kind.family());
    let is_redisblooms = spec.kind.format() == Format::RedisBloom;
    if let Some(words) = as_redisbloom_reserve(spec, key.name().bytes()) {
        key.replicate(family, "RESERVE", words);
    } else {
        // An empty filter in RedisBloom's format needs no chunk but its header.
        let header = if is_redisblooms { filter.scan(0).ok().flatten() } else { None };
        let header = header.unwrap_or_else(|| filter.blank_chunk());
        key.replicate(
            family,
            "LOADCHUNK",
            [Word::Number(header.cursor), Word::Bytes(&header.data)],
        );
    }
}

/// The reserve that gives this very filter in RedisBloom, if there is one. That is better than a
/// header, which RedisBloom does not always pass on to its own replicas and AOF.
fn as_redisbloom_reserve(spec: &Spec, name: &[u8]) -> Option<Vec<Word<'static>>> {
    if spec.capacity > REDISBLOOM_MAX_CAPACITY
        || options::is_read_as_option(spec.kind.family(), name)
    {
        return None;
    }
    let option =
        |name: &'static str, value: u16| [Word::Bytes(name.as_bytes()), Word::Number(value.into())];
    let (error, capacity) = (Word::Rate(spec.error), Word::Number(spec.capacity));
    let expansion = option("EXPANSION", spec.expansion);
    match spec.kind {
        Kind::RedisBloom { rounded: false, stored_expansion }
            if stored_expansion == spec.expansion =>
        {
            Some([error, capacity].into_iter().chain(expansion).collect())
        }
        Kind::RedisBloom { rounded: false, stored_expansion: 2 } => {
            Some(vec![error, capacity, Word::Bytes(b"NONSCALING")])
        }
        Kind::RedisCuckoo(Buckets { size, max_iterations }) => {
            let tuning = [
                option("BUCKETSIZE", size.into()),
                option("MAXITERATIONS", max_iterations),
                expansion,
            ];
            Some(std::iter::once(capacity).chain(tuning.into_iter().flatten()).collect())
        }
        _ => None,
    }
}
