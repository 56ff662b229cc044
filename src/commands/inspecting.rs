//! The commands that describe a filter.

use std::ffi::CStr;
use std::time::Instant;

use super::syntax::{Choices, optional, required};
use super::words::wrong_arity;
use super::{Failure, NO_FILTER, NOT_FOUND, Response, time};
use crate::host::registry::Parameter;
use crate::host::{Call, Reply, Trust, server, settings, trust};
use crate::raw::{Buckets, Family, Filter, Kind, LayerReport};

/// Calls `describe` with the key's filter and the time.
fn inspect(
    family: Family,
    call: &Call,
    describe: impl FnOnce(&Filter, u64) -> Response,
) -> Response {
    let key = call.inspect_key(&call.args[1]);
    let filter = key.filter(family)?.ok_or(NOT_FOUND)?;
    describe(filter, time::now_for(filter))
}

pub fn cardinality(call: &Call) -> Response {
    let key = call.read_key(&call.args[1]);
    let items = |filter: &Filter| filter.figures(time::now_for(filter)).items;
    Ok(Reply::count(key.filter(Family::Bloom)?.map_or(0, items)))
}

/// A label, and its value for a filter at a time.
type Field = (&'static CStr, fn(&Filter, u64) -> Response);

const FIELDS: &Choices<Field, 7> = &Choices::new([
    (c"CAPACITY", (c"Capacity", |filter, _| Ok(Reply::count(filter.capacity())))),
    (c"SIZE", (c"Size", |filter, _| Ok(Reply::count(filter.bytes())))),
    (
        c"FILTERS",
        (c"Number of filters", |filter, now| Ok(Reply::count(stated_layers(filter, now)))),
    ),
    (
        c"ITEMS",
        (c"Number of items inserted", |filter, now| Ok(Reply::count(filter.figures(now).items))),
    ),
    (c"EXPANSION", (c"Expansion rate", |filter, _| Ok(expansion(filter)))),
    (c"ERROR", (c"Error rate", |filter, _| Ok(Reply::Double(filter.spec().error)))),
    (c"MAXSCALEDCAPACITY", (c"Max scaled capacity", |filter, _| scaled_capacity(filter))),
]);

/// How many fields a bare `BF.INFO` returns. Clients read them by position and reject unknown labels, so
/// never add one.
const PLAIN_FIELDS: usize = 5;

pub const INFO_FIELD: Parameter = optional(required(c"field", FIELDS.value()));

/// Clients expect RedisBloom's layers, one more at each step of the capacity. A Bloom filter of ours
/// grows in a table instead, so they are told the layers that it would have had.
fn stated_layers(filter: &Filter, now: u64) -> u64 {
    let figures = filter.figures(now);
    if figures.has_overflowed {
        filter.spec().capacity_step(figures.items).0
    } else {
        figures.layers
    }
}

fn expansion(filter: &Filter) -> Reply {
    if filter.spec().scales() { Reply::count(filter.spec().expansion.into()) } else { Reply::Null }
}

fn scaled_capacity(filter: &Filter) -> Response {
    Ok(Reply::count(filter.scaled_capacity(settings::MAX_SIZE.get())?))
}

pub fn bloom_info(call: &Call) -> Response {
    if call.args.len() > 3 {
        return Err(wrong_arity(call.args[0].bytes()));
    }
    inspect(Family::Bloom, call, |filter, now| {
        let read = |(label, value): Field| Ok::<_, Failure>((label, value(filter, now)?));
        let Some(selector) = call.args.get(2) else {
            return FIELDS
                .meanings()
                .take(PLAIN_FIELDS)
                .map(read)
                .collect::<Result<_, _>>()
                .map(Reply::Map);
        };
        let (label, value) =
            read(FIELDS.find(selector.bytes()).ok_or("Invalid information value")?)?;
        Ok(Reply::Labelled(label, value.into()))
    })
}

pub fn bloom_debug(call: &Call) -> Response {
    inspect(Family::Bloom, call, |filter, now| {
        let layers = filter.layers(now)?.into_iter().map(|LayerReport { bytes, cells, cells_per_item, capacity, items, error, .. }| {
            let ratio = server::format_general(error);
            format!("bytes:{bytes} bits:{cells} hashes:{cells_per_item} hashwidth:64 capacity:{capacity} size:{items} ratio:{ratio}")
        });
        Ok(Reply::Array(
            [format!("size:{}", filter.figures(now).items)]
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

pub fn cuckoo_info(call: &Call) -> Response {
    inspect(Family::Cuckoo, call, |filter, now| {
        let (tuning, buckets, tables) = cuckoo_shape(filter)?;
        let fields = [
            (c"Size", filter.bytes()),
            (c"Number of buckets", buckets),
            (c"Number of filters", tables),
            (c"Number of items inserted", filter.figures(now).items),
            (c"Number of items deleted", filter.figures(now).deletes),
            (c"Bucket size", tuning.size.into()),
            (c"Expansion rate", filter.spec().expansion.into()),
            (c"Max iterations", tuning.max_iterations.into()),
        ];
        Ok(Reply::Map(fields.map(|(label, value)| (label, Reply::count(value))).into()))
    })
}

pub fn cuckoo_debug(call: &Call) -> Response {
    inspect(Family::Cuckoo, call, |filter, now| {
        let (Buckets { size, max_iterations }, buckets, tables) = cuckoo_shape(filter)?;
        let (items, deletes, expansion) =
            (filter.figures(now).items, filter.figures(now).deletes, filter.spec().expansion);
        Ok(Reply::text(format!(
            "bktsize:{size} buckets:{buckets} items:{items} deletes:{deletes} filters:{tables} \
             max_iterations:{max_iterations} expansion:{expansion}"
        )))
    })
}

pub fn stats(call: &Call) -> Response {
    let key = call.inspect_key(&call.args[1]);
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    let now = time::now_for(filter);
    let (spec, estimate, layers) = (filter.spec(), filter.estimate(now)?, filter.layers(now)?);
    let (figures, trust) = (filter.figures(now), call.context.trust_in(filter));
    let is_trusted = trust == Trust::Trusted;
    let expiry = trust::expiry(filter).filter(|_| is_trusted).map(|at| at - Instant::now());
    let mut fields = vec![
        (c"kind", Reply::text(spec.kind.name())),
        (c"format", Reply::text(spec.kind.format().name())),
        (c"target_error", Reply::Double(spec.error)),
        (c"current_error", Reply::Double(estimate.error)),
        (c"items", Reply::count(figures.items)),
        (c"estimated_items", Reply::count(estimate.items)),
        (c"capacity", Reply::count(figures.capacity)),
        (c"fill_ratio", Reply::Double(estimate.fill_ratio)),
        (c"bytes", Reply::count(filter.bytes())),
        (c"layers", Reply::count(figures.layers)),
        (c"reserved", Reply::count(is_trusted.into())),
    ];
    let particular = match spec.kind {
        Kind::Window { seconds, refresh } => {
            vec![(c"window", seconds.into()), (c"refresh", refresh.into())]
        }
        Kind::Textbook { hashes, .. } | Kind::Java { hashes, .. } => {
            vec![(c"bits", layers[0].cells), (c"hashes", hashes.into())]
        }
        kind if kind.counts() => vec![(c"deletes", figures.deletes)],
        _ => vec![],
    };
    fields.extend(particular.into_iter().map(|(label, value)| (label, Reply::count(value))));
    fields.extend([
        (c"clock", figures.clock.map_or(Reply::Null, Reply::count)),
        (c"version", Reply::count(filter.version().into())),
        (c"overflow_items", Reply::count(figures.overflow_items)),
        (c"reserved_capacity", Reply::count(spec.capacity)),
        (c"expansion", Reply::count(spec.expansion.into())),
        (c"untrusted_because", if is_trusted { Reply::Null } else { Reply::text(trust.word()) }),
        (c"guarding", Reply::count(trust::is_guarding(filter).into())),
        (c"form", Reply::text(spec.form.name())),
        (c"trust_expires_in", expiry.map_or(Reply::Null, |left| Reply::count(left.as_secs()))),
    ]);
    Ok(Reply::Map(fields))
}
