//! The commands that ask about items. None of them writes.

use super::packed::{self, Packed, Report};
use super::words::wrong_arity;
use super::{Failure, Response, time_for};
use crate::filter::{Answers, Family, Filter};
use crate::host::{Arg, Context, Reply, metrics};

/// A missing key holds nothing.
#[inline]
fn look_up<'a>(
    context: &Context,
    filter: Option<&Filter>,
    items: impl Iterator<Item = &'a [u8]>,
    count: impl FnOnce() -> usize,
) -> Result<Answers, Failure> {
    let answers = match filter {
        Some(filter) => filter.contains(items, time_for(context, filter))?,
        None => Answers::none(count()),
    };
    metrics::note_lookups(answers.iter().len() as u64, answers.positives());
    Ok(answers)
}

#[inline(always)]
fn look_up_one(context: &Context, filter: Option<&Filter>, item: &Arg) -> Result<bool, Failure> {
    let present = match filter {
        Some(filter) => filter.contains_one(item.bytes(), time_for(context, filter))?,
        None => false,
    };
    metrics::note_lookups(1, present.into());
    Ok(present)
}

#[inline]
pub fn exists(family: Family, context: &Context, args: &[Arg]) -> Response {
    look_up_one(context, context.read_key(&args[1]).filter(family)?, &args[2]).map(Reply::Bool)
}

pub fn exists_many(family: Family, context: &Context, args: &[Arg]) -> Response {
    let (key, items) = (context.read_key(&args[1]), &args[2..]);
    look_up(context, key.filter(family)?, items.iter().map(Arg::bytes), || items.len())
        .map(Reply::Bools)
}

pub fn exists_packed(context: &Context, args: &[Arg]) -> Response {
    let packed::Request { packed, report, .. } = packed::parse(args, packed::Verb::Check)?;
    let key = context.read_key(&args[1]);
    let filter = key.filter(Family::Bloom)?;
    let answers = packed::with_items!(packed, items => look_up(context, filter, items, || packed.count() as usize)?);
    Ok(packed_reply(packed, report.unwrap_or(Report::Bits), &answers))
}

pub fn packed_reply(packed: Packed, report: Report, answers: &Answers) -> Reply {
    match report {
        Report::Count => Reply::count(answers.positives()),
        Report::Bits => Reply::Bytes(packed.bits(answers)),
        Report::Items => Reply::Bytes(packed.select(answers)),
    }
}

pub fn count(family: Family, context: &Context, args: &[Arg]) -> Response {
    let key = context.read_key(&args[1]);
    let copies = key.filter(family)?.map_or(Ok(0), |filter| filter.count(args[2].bytes()))?;
    metrics::note_lookups(1, copies.min(1));
    Ok(Reply::count(copies))
}

/// Says "absent" only on the word of a filter that is whole and was built on
/// purpose. One that an add created, as after an eviction, lacks the older rows.
pub fn guard(context: &Context, args: &[Arg]) -> Response {
    let cached = match args {
        [_, _, _] => None,
        [_, _, _, cache_key] => context.get_string(cache_key)?,
        _ => return Err(wrong_arity(args[0].bytes())),
    };
    let key = context.read_key(&args[1]);
    let trusted = key
        .any_filter()?
        .filter(|filter| filter.spec().reserved && filter.check_complete().is_ok());
    let verdict = match (&cached, trusted) {
        (Some(_), _) => c"hit",
        (None, None) => c"unguarded",
        (None, Some(_)) if look_up_one(context, trusted, &args[2])? => c"maybe",
        (None, Some(_)) => c"absent",
    };
    Ok(Reply::Array(vec![Reply::Simple(verdict), cached.map_or(Reply::Null, Reply::Bytes)]))
}
