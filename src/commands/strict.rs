//! The commands for thin clients. They take a filter of either family, never answer for a missing
//! one, and reply alike under both protocols.

use std::collections::HashSet;

use super::addition::Addition;
use super::options::{self, Dialect, Options, Purpose};
use super::packed::MAX_ITEMS;
use super::{Failure, NO_FILTER, Response, creating, deleting, specs, time};
use crate::host::{Arg, Call, Reply, WriteCall, metrics};
use crate::raw::{
    Answers, Error, Family, Filter, JavaLibrary, Kind, Outcome, Removal, Repeat, Spec,
};

const SHOWN_BYTES: usize = 100;
const EXPANSION: u16 = 2;

/// Refuses a filter that would misread the items.
#[inline]
fn check(spec: &Spec, options: &Options) -> Result<(), Failure> {
    if options.integers && matches!(spec.kind, Kind::Java { library: JavaLibrary::Guava, .. }) {
        return Err("BADTYPE a filter from Guava hashes no number as its decimal text".into());
    }
    options.form.map_or(Ok(()), |form| specs::check_same(spec, &Spec { form, ..*spec }))
}

/// Shows an unreadable item itself, since a client may have cut its caller's batch into several.
#[cold]
fn failure<'a>(error: Error, mut items: impl Iterator<Item = &'a [u8]>) -> Failure {
    let Error::Unreadable { index, cause } = error else { return error.into() };
    let item = items.nth(index).unwrap_or_default();
    let start = item[..item.len().min(SHOWN_BYTES)].escape_ascii();
    format!("BADITEM cannot read \"{start}\": {cause}").into()
}

fn digits(answers: impl Iterator<Item = bool>) -> Vec<u8> {
    answers.map(|answer| b'0' + u8::from(answer)).collect()
}

/// Each item has its length before it, in four bytes. Stops before one that is cut short.
fn unpack<'a>(data: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, mut rest) = data.split_first_chunk()?;
    let item = rest.split_off(..u32::from_le_bytes(*length) as usize)?;
    *data = rest;
    Some(item)
}

pub fn has(call: &Call) -> Response {
    let (options, items) = options::parse_strict(Purpose::Has, call.args)?;
    let key = call.read_key(&call.args[1]);
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    check(filter.spec(), &options)?;
    if !options.packed {
        return look_up(filter, items.iter().map(Arg::bytes));
    }
    let mut data = items[0].bytes();
    let (mut rest, mut count) = (data, 0);
    while count < MAX_ITEMS && unpack(&mut rest).is_some() {
        count += 1;
    }
    if !rest.is_empty() {
        let rule = format!("up to {MAX_ITEMS} items, each after its length in 4 bytes");
        return Err(format!("ERR PACKED takes {rule}").into());
    }
    look_up(filter, std::iter::from_fn(move || unpack(&mut data)))
}

#[inline]
fn look_up<'a>(filter: &Filter, items: impl Iterator<Item = &'a [u8]> + Clone) -> Response {
    let (now, mut rest) = (time::now_for(filter), items.clone());
    let answers = match (rest.next(), rest.next()) {
        (Some(item), None) => filter.contains_one(item, now).map(|yes| digits([yes].into_iter())),
        _ => filter.contains(items.clone(), now).map(|answers| digits(answers.iter())),
    };
    let answers = answers.map_err(|error| failure(error, items))?;
    let positives = answers.iter().filter(|&&digit| digit == b'1').count();
    metrics::note_lookups(answers.len() as u64, positives as u64);
    Ok(Reply::Bytes(answers))
}

pub fn copies(call: &Call) -> Response {
    let (options, items) = options::parse_strict(Purpose::Ask, call.args)?;
    let key = call.read_key(&call.args[1]);
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    check(filter.spec(), &options)?;
    let count = |item: &Arg| {
        let copies = filter.count(item.bytes());
        let copies = copies.map_err(|error| failure(error, [item.bytes()].into_iter()))?;
        metrics::note_lookups(1, copies.min(1));
        Ok(Reply::count(copies))
    };
    items.iter().map(count).collect::<Result<_, _>>().map(Reply::Array)
}

pub fn remove(call: &mut WriteCall) -> Response {
    let (options, items) = options::parse_strict(Purpose::Ask, call.args)?;
    let mut key = call.write_key();
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    check(filter.spec(), &options)?;
    let (family, bytes) = (filter.spec().kind.family(), items.iter().map(Arg::bytes));
    filter.spell_each(bytes.clone()).map_err(|error| failure(error, bytes))?;
    let removals = deleting::remove(key, family, items)?.unwrap_or_default();
    Ok(Reply::Bytes(digits(removals.into_iter().map(|removal| removal == Removal::Removed))))
}

pub fn put(call: &mut WriteCall) -> Response {
    let (mut options, items) = options::parse_strict(Purpose::Put, call.args)?;
    let (bytes, mut key) = (items.iter().map(Arg::bytes), call.write_key());
    let described = if options.cuckoo { Family::Cuckoo } else { Family::Bloom };
    let existing = key.any_filter()?.map(|filter| *filter.spec());
    if let Some(spec) = &existing {
        check(spec, &options)?;
    }
    if options.capacity.is_some() && !options.non_scaling {
        // The capacity is only a first size, even where the settings say that filters do not grow.
        let growing = existing.filter(Spec::scales);
        options.expansion.get_or_insert(growing.map_or(EXPANSION, |spec| spec.expansion));
    }
    match (&existing, options.capacity) {
        (None, None) => return Err(NO_FILTER.into()),
        (Some(spec), Some(_)) => {
            creating::check_existing(spec, Dialect::insert_of(described), &options, false)?;
        }
        _ => {}
    }
    let family = existing.map_or(described, |spec| spec.kind.family());
    let repeat = if options.nx { family.pick(Repeat::Usual, Repeat::Skip) } else { Repeat::Usual };
    let (mut addition, mut copies) = (Addition::to(key, family, &options, repeat), None);
    let outcome = addition.apply(
        || 0,
        |filter, adding| {
            if (family, repeat) == (Family::Cuckoo, Repeat::Usual) {
                match first_copies(filter, items) {
                    Ok(digits) => copies = Some(digits),
                    Err(error) => {
                        let (answers, refusal) = (Answers::default(), Some(error));
                        return Outcome { answers, changed: false, refusal };
                    }
                }
            }
            filter.add(bytes.clone(), adding)
        },
    )?;
    let changes = outcome.answers.changes();
    // As `INSERT`, which needs no description, and which RedisBloom knows too.
    addition.commit_arguments(true, || {
        items.iter().zip(changes.iter()).filter_map(|(item, changed)| changed.then_some(item))
    });
    let mut answers = copies.unwrap_or_else(|| digits(outcome.answers.iter()));
    answers.truncate(outcome.answers.iter().len());
    match outcome.refusal {
        None => Ok(Reply::Bytes(answers)),
        Some(error @ (Error::Unreadable { .. } | Error::Incomplete)) => Err(failure(error, bytes)),
        Some(error) => Err(format!("FULL [{}] {error}", answers.escape_ascii()).into()),
    }
}

/// A cuckoo filter's own add says yes for every copy. This says which will be an item's first.
fn first_copies(filter: &Filter, items: &[Arg]) -> Result<Vec<u8>, Error> {
    let (bytes, mut earlier) = (items.iter().map(Arg::bytes), HashSet::new());
    let (found, spelt) = (filter.contains(bytes.clone(), 0)?, filter.spell_each(bytes)?);
    Ok(digits(found.iter().zip(spelt).map(|(is_found, item)| !is_found && earlier.insert(item))))
}
