//! The commands that describe a filter, real or planned.

use std::ffi::CStr;

use super::options::{Dialect, Options};
use super::words::{Words, keyword, rate, unknown_option, wrong_arity};
use super::{Failure, NOT_FOUND, Response, creating, time_for};
use crate::filter::{Buckets, Dimensions, Family, Filter, Kind, LayerReport};
use crate::host::{Arg, Context, Reply, settings};

/// Calls `describe` with the key's filter and the time.
fn inspect(
    family: Family,
    context: &Context,
    name: &Arg,
    describe: impl FnOnce(&Filter, u64) -> Response,
) -> Response {
    let key = context.read_key(name);
    let filter = key.filter(family)?.ok_or(NOT_FOUND)?;
    describe(filter, time_for(context, filter))
}

pub fn cardinality(context: &Context, args: &[Arg]) -> Response {
    let key = context.read_key(&args[1]);
    Ok(Reply::count(
        key.filter(Family::Bloom)?.map_or(0, |filter| filter.items(time_for(context, filter))),
    ))
}

/// Clients read these by position and reject unknown labels, so the list is closed.
const PLAIN_FIELDS: [&[u8]; 5] = [b"CAPACITY", b"SIZE", b"FILTERS", b"ITEMS", b"EXPANSION"];

fn bloom_field(
    filter: &Filter,
    now: u64,
    selector: &[u8],
) -> Result<(&'static CStr, Reply), Failure> {
    Ok(match selector {
        b"CAPACITY" => (c"Capacity", Reply::count(filter.capacity())),
        b"SIZE" => (c"Size", Reply::count(filter.bytes())),
        b"FILTERS" => (c"Number of filters", Reply::count(filter.layers(now)?.len() as u64)),
        b"ITEMS" => (c"Number of items inserted", Reply::count(filter.items(now))),
        b"EXPANSION" => (c"Expansion rate", expansion(filter)),
        b"ERROR" => (c"Error rate", Reply::Double(filter.spec().error)),
        b"MAXSCALEDCAPACITY" => (
            c"Max scaled capacity",
            Reply::count(filter.scaled_capacity(settings::MAX_SIZE.get())?),
        ),
        _ => return Err("Invalid information value".into()),
    })
}

fn expansion(filter: &Filter) -> Reply {
    if filter.spec().scales() { Reply::count(filter.spec().expansion.into()) } else { Reply::Null }
}

pub fn bloom_info(context: &Context, args: &[Arg]) -> Response {
    if args.len() > 3 {
        return Err(wrong_arity(args[0].bytes()));
    }
    inspect(Family::Bloom, context, &args[1], |filter, now| match args.get(2) {
        None => PLAIN_FIELDS
            .iter()
            .map(|field| bloom_field(filter, now, field))
            .collect::<Result<_, _>>()
            .map(Reply::Map),
        Some(selector) => bloom_field(filter, now, &keyword(selector.bytes()))
            .map(|(label, value)| Reply::Labelled(label, value.into())),
    })
}

pub fn bloom_debug(context: &Context, args: &[Arg]) -> Response {
    inspect(Family::Bloom, context, &args[1], |filter, now| {
        let layers = filter.layers(now)?.into_iter().map(|LayerReport { bytes, cells, probes, capacity, items, error }| {
            let ratio = context.format_general(error);
            format!("bytes:{bytes} bits:{cells} hashes:{probes} hashwidth:64 capacity:{capacity} size:{items} ratio:{ratio}")
        });
        Ok(Reply::Array(
            [format!("size:{}", filter.items(now))]
                .into_iter()
                .chain(layers)
                .map(Reply::text)
                .collect(),
        ))
    })
}

/// The tuning, the first table's buckets, and the number of tables.
fn cuckoo_shape(filter: &Filter) -> Result<(Buckets, u64, u64), Failure> {
    let (tuning, tables) =
        (filter.spec().kind.buckets().ok_or(Failure::WRONG_TYPE)?, filter.layers(0)?);
    Ok((tuning, tables[0].cells / u64::from(tuning.size), tables.len() as u64))
}

pub fn cuckoo_info(context: &Context, args: &[Arg]) -> Response {
    inspect(Family::Cuckoo, context, &args[1], |filter, now| {
        let (tuning, buckets, tables) = cuckoo_shape(filter)?;
        let fields = [
            (c"Size", filter.bytes()),
            (c"Number of buckets", buckets),
            (c"Number of filters", tables),
            (c"Number of items inserted", filter.items(now)),
            (c"Number of items deleted", filter.deletes()),
            (c"Bucket size", tuning.size.into()),
            (c"Expansion rate", filter.spec().expansion.into()),
            (c"Max iterations", tuning.max_iterations.into()),
        ];
        Ok(Reply::Map(fields.map(|(label, value)| (label, Reply::count(value))).into()))
    })
}

pub fn cuckoo_debug(context: &Context, args: &[Arg]) -> Response {
    inspect(Family::Cuckoo, context, &args[1], |filter, now| {
        let (Buckets { size, max_iterations }, buckets, tables) = cuckoo_shape(filter)?;
        let (items, deletes, expansion) =
            (filter.items(now), filter.deletes(), filter.spec().expansion);
        Ok(Reply::text(format!(
            "bktsize:{size} buckets:{buckets} items:{items} deletes:{deletes} filters:{tables} \
             max_iterations:{max_iterations} expansion:{expansion}"
        )))
    })
}

pub fn stats(family: Family, context: &Context, args: &[Arg]) -> Response {
    inspect(family, context, &args[1], |filter, now| {
        let (spec, estimate, layers) = (filter.spec(), filter.estimate(now)?, filter.layers(now)?);
        let mut fields = vec![
            (c"kind", Reply::text(spec.kind.name())),
            (c"format", Reply::text(spec.kind.format().name())),
            (c"target_error", Reply::Double(spec.error)),
            (c"current_error", Reply::Double(estimate.error)),
            (c"items", Reply::count(filter.items(now))),
            (c"estimated_items", Reply::count(estimate.items)),
            (c"capacity", Reply::count(filter.capacity())),
            (c"fill_ratio", Reply::Double(estimate.fill_ratio)),
            (c"bytes", Reply::count(filter.bytes())),
            (c"layers", Reply::count(layers.len() as u64)),
            (c"reserved", Reply::count(spec.reserved.into())),
        ];
        let particular = match spec.kind {
            Kind::Window { seconds, refresh } => {
                vec![(c"window", seconds.into()), (c"refresh", refresh.into())]
            }
            Kind::Textbook { hashes, .. } => {
                vec![(c"bits", layers[0].cells), (c"hashes", hashes.into())]
            }
            kind if kind.counts() => vec![(c"deletes", filter.deletes())],
            _ => vec![],
        };
        fields.extend(particular.into_iter().map(|(label, value)| (label, Reply::count(value))));
        Ok(Reply::Map(fields))
    })
}

pub fn calculate(context: &Context, args: &[Arg]) -> Response {
    let (mut items, mut error, mut bits, mut hashes) = (None, None, None, None);
    let mut words = Words(&args[1..]);
    while let Some(word) = words.next() {
        match keyword(word).as_slice() {
            b"ITEMS" => items = Some(words.whole_number("ITEMS", 1..=i64::MAX as u64)?),
            b"BITS" => bits = Some(words.whole_number("BITS", 1..=i64::MAX as u64)?),
            b"HASHES" => hashes = Some(words.whole_number("HASHES", 1..=i64::MAX as u64)?),
            b"ERROR" => {
                error = Some(
                    words
                        .next()
                        .and_then(rate)
                        .ok_or("ERR ERROR must be a number between 0 and 1")?,
                )
            }
            _ => return Err(unknown_option(word)),
        }
    }
    let solved = Dimensions::solve(items, error, bits, hashes)?;
    let options =
        Options { error: Some(solved.error), capacity: Some(solved.items), ..Options::default() };
    let reserve_bytes =
        Filter::reserved_bytes(creating::spec_for(context, Dialect::BloomReserve, &options, 0)?);
    Ok(Reply::Map(vec![
        (c"items", Reply::count(solved.items)),
        (c"error", Reply::Double(solved.error)),
        (c"bits", Reply::count(solved.bits)),
        (c"hashes", Reply::count(solved.hashes)),
        (c"reserve_bytes", reserve_bytes.map_or(Reply::Null, Reply::count)),
    ]))
}
