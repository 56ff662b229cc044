//! The commands that ask about items. None of them writes.

use super::options::Report;
use super::packed::{self, Packed, Verb};
use super::{Failure, NO_FILTER, Response, time};
use crate::forms::{Form, domains};
use crate::host::{Arg, Call, Reply, metrics};
use crate::raw::{Answers, Family, Filter};

/// A missing key holds nothing.
#[inline]
fn look_up<'a>(
    call: &Call,
    filter: Option<&Filter>,
    at: Option<u64>,
    items: impl Iterator<Item = &'a [u8]>,
    count: impl FnOnce() -> usize,
) -> Result<Answers, Failure> {
    let answers = match filter {
        Some(filter) => filter.contains(items, time::of_lookup(call.context, filter, at)?)?,
        None => Answers::none(count()),
    };
    metrics::note_lookups(answers.iter().len() as u64, answers.positives());
    Ok(answers)
}

#[inline(always)]
pub fn look_up_one(filter: Option<&Filter>, item: &Arg) -> Result<bool, Failure> {
    let present = match filter {
        Some(filter) => filter.contains_one(item.bytes(), time::now_for(filter))?,
        None => false,
    };
    metrics::note_lookups(1, present.into());
    Ok(present)
}

#[inline]
pub fn exists(family: Family, call: &Call) -> Response {
    look_up_one(call.read_key(&call.args[1]).filter(family)?, &call.args[2]).map(Reply::Bool)
}

pub fn exists_many(family: Family, call: &Call) -> Response {
    let (key, items) = (call.read_key(&call.args[1]), &call.args[2..]);
    look_up(call, key.filter(family)?, None, items.iter().map(Arg::bytes), || items.len())
        .map(Reply::Bools)
}

/// A filter whose form cannot read the item does not hold it, as long as another form can. But a
/// browser may reach a listed host by a spelling that only `lines` and `keys` take.
pub fn check(call: &Call) -> Response {
    let (names, item) =
        (&call.args[1..call.args.len() - 1], call.args[call.args.len() - 1].bytes());
    let (mut holders, mut unread, mut is_read, mut may_be_listed) =
        (Vec::new(), None, false, false);
    for (number, name) in (1..).zip(names) {
        let key = call.read_key(name);
        let missing = || format!("{NO_FILTER}: key number {number} does not exist");
        let filter = key.any_filter()?.ok_or_else(missing)?;
        filter.check_complete()?;
        // Only `domains` finds the address in `192.0.2.7/x`.
        let host = (filter.form() == Form::Ips).then(|| Form::Domains.spell(item).ok()).flatten();
        let item = host.as_deref().filter(|host| domains::is_address(host)).unwrap_or(item);
        match look_up(call, Some(filter), None, [item].into_iter(), || 1) {
            Ok(found) if found.positives() > 0 => holders.push(Reply::Bytes(name.bytes().into())),
            Ok(_) => is_read = true,
            Err(cause) => {
                may_be_listed |= filter.form() != Form::Hex && domains::is_disguised(item);
                unread = unread.or(Some(cause));
            }
        }
    }
    let is_in_doubt = holders.is_empty() && (may_be_listed || !is_read);
    unread.filter(|_| is_in_doubt).map_or(Ok(Reply::Array(holders)), Err)
}

pub fn exists_packed(verb: Verb, call: &Call) -> Response {
    let packed::Request { packed, report, options } = packed::parse(call.args, verb)?;
    packed.check_uncompressed()?;
    // No default is safe: many clients decode a reply as text, which silently corrupts BITS.
    let report = report.ok_or("ERR give REPLY COUNT, BITS, DIGITS or ITEMS before the data")?;
    time::check_unit(options.at)?;
    let key = call.read_key(&call.args[1]);
    let filter = key.filter(verb.family())?;
    if options.strict && filter.is_none() {
        return Err(NO_FILTER.into());
    }
    filter.map_or(Ok(()), |filter| time::check_remembered(filter, options.at))?;
    let count = || packed.count() as usize;
    let answers =
        packed::with_items!(packed, items => look_up(call, filter, options.at, items, count)?);
    Ok(packed_reply(packed, report, &answers))
}

pub fn packed_reply(packed: Packed, report: Report, answers: &Answers) -> Reply {
    match report {
        Report::Count => Reply::count(answers.positives()),
        Report::Bits => Reply::Bytes(packed.bits(answers)),
        Report::Digits => Reply::Bytes(packed.digits(answers)),
        Report::Items => Reply::Bytes(packed.select(answers)),
    }
}

pub fn count(family: Family, call: &Call) -> Response {
    let key = call.read_key(&call.args[1]);
    let copies = key.filter(family)?.map_or(Ok(0), |filter| filter.count(call.args[2].bytes()))?;
    metrics::note_lookups(1, copies.min(1));
    Ok(Reply::count(copies))
}
