//! `BF.MERGE`, `BF.INTER` and `BF.OVERLAP`.

use super::{Failure, NO_FILTER, Response, guarding};
use crate::Overlap;
use crate::host::{Call, Limits, ReadKey, Reply, Trust, Word, WriteCall, WriteKey};
use crate::raw::{Chunk, Error, Family, Filter};

/// The filters of the keys, which must all exist.
fn sources<'a>(keys: &'a [ReadKey]) -> Result<Vec<&'a Filter>, Failure> {
    let missing = |number| format!("{NO_FILTER}: source number {number} does not exist").into();
    (1..).zip(keys).map(|(number, key)| key.any_filter()?.ok_or_else(|| missing(number))).collect()
}

fn keys<'a>(call: &'a Call) -> Vec<ReadKey<'a>> {
    call.args[1..].iter().map(|name| call.read_key(name)).collect()
}

enum Merge {
    /// A new filter to take the destination's place.
    Union(Filter),
    /// A few items to add to the destination as it is.
    InPlace(Chunk),
}

/// How to merge the sources, and whether any of them may lack items.
fn plan(call: &Call) -> Result<(Merge, bool), Failure> {
    let (keys, limits) = (keys(call), Limits::Command(call.context));
    let (destination, sources) = (keys[0].any_filter()?, sources(&keys[1..])?);
    let is_doubtful = sources.iter().any(|source| call.context.trust_in(source).is_broken());
    let Some(destination) = destination else {
        limits.permit_key()?;
        return Ok((Merge::Union(Filter::union(sources[0], &sources, &limits)?), is_doubtful));
    };
    // A primary sends this command only for a union, and a replica must arrive at the same bytes.
    let merge = match destination.merging_chunk(&sources)?.filter(|_| !call.context.must_obey()) {
        Some(chunk) => Merge::InPlace(chunk),
        None => Merge::Union(Filter::union(destination, &sources, &limits)?),
    };
    Ok((merge, is_doubtful))
}

/// Changes the destination and propagates that. Says whether it changed.
fn apply(merge: Merge, key: &mut WriteKey) -> Result<bool, Failure> {
    let limits = Limits::Command(key.context());
    let changed = match (merge, key.filter(Family::Bloom)?) {
        (Merge::Union(union), Some(filter)) => filter.become_union(union),
        (Merge::Union(union), None) => {
            key.store(union);
            true
        }
        (Merge::InPlace(Chunk { cursor, data }), filter) => {
            let outcome =
                filter.map_or(Ok(false), |it| it.load_chunk_within(cursor, &data, &limits));
            // If the allocator failed, some items may be in, and a replica must not lack them.
            if matches!(outcome, Ok(true) | Err(Error::OutOfMemory(_))) {
                key.replicate(
                    Family::Bloom,
                    "LOADCHUNK",
                    [Word::Number(cursor), Word::Bytes(&data)],
                );
            }
            return Ok(outcome?);
        }
    };
    if changed {
        key.replicate_verbatim();
    }
    Ok(changed)
}

pub fn merge(call: &mut WriteCall) -> Response {
    let plan = plan(call);
    let mut destination = call.write_key();
    let is_new = destination.peek().is_none();
    let outcome =
        plan.and_then(|(merge, is_doubtful)| Ok((apply(merge, &mut destination)?, is_doubtful)));
    let (changed, broken_by) = match outcome {
        Err(_) => (false, Some(Trust::Refused)),
        Ok((changed, _)) if is_new => (changed, Some(Trust::CreatedByMerge)),
        Ok((changed, is_doubtful)) => (changed, is_doubtful.then_some(Trust::MergedUntrusted)),
    };
    guarding::close(destination, changed.then_some(c"bloom.merge"), broken_by);
    outcome.map(|_| Reply::OK)
}

pub fn intersect(call: &mut WriteCall) -> Response {
    let common = {
        let (keys, limits) = (keys(call), Limits::Command(call.context));
        keys[0].filter(Family::Bloom)?;
        let sources = sources(&keys[1..])?;
        Filter::intersection(sources[0], &sources, &limits)?
    };
    let mut destination = call.write_key();
    destination.store(common);
    destination.replicate_verbatim();
    guarding::close(destination, Some(c"bloom.inter"), Some(Trust::CreatedByMerge));
    Ok(Reply::OK)
}

pub fn overlap(call: &Call) -> Response {
    let keys = keys(call);
    let filters = sources(&keys)?;
    let Overlap { union, intersection, error } = filters[0].overlap(filters[1])?;
    let fields = [(c"union", union), (c"intersection", intersection), (c"error", error)];
    Ok(Reply::Map(fields.map(|(label, value)| (label, Reply::count(value))).into()))
}
