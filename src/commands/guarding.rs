//! `BF.GUARD`, and the breaks in the trust that lets it say "absent".

use std::ffi::CStr;

use super::words::wrong_arity;
use super::{Response, lookups};
use crate::host::{Call, Reply, Trust, WriteCall, WriteKey, metrics, trust};

pub const TRUST_EVENT: &CStr = c"bloom.trust";

pub fn guard(call: &mut Call) -> Response {
    let args = call.args;
    let cached = match args {
        [_, _, _] => None,
        [_, _, _, cache_key] => call.get_string(cache_key)?,
        _ => return Err(wrong_arity(args[0].bytes())),
    };
    let may_be_replaced = call.context.may_be_replaced();
    let key = call.read_key(&args[1]);
    let filter = key.any_filter()?.inspect(|filter| trust::note_guarding(filter));
    let trust = filter.map(|filter| call.context.trust_in(filter)).filter(|_| !may_be_replaced);
    let (verdict, counter) = match (&cached, trust) {
        (Some(_), _) => (c"hit", &metrics::GUARD_HIT),
        (None, Some(Trust::Trusted)) if lookups::look_up_one(filter, &args[2])? => {
            (c"maybe", &metrics::GUARD_MAYBE)
        }
        (None, Some(Trust::Trusted)) => (c"absent", &metrics::GUARD_ABSENT),
        (None, cause) => {
            metrics::GUARD_EXPIRED.add((cause == Some(Trust::Expired)).into());
            metrics::GUARD_MISSED.add((cause == Some(Trust::Missed)).into());
            (c"unguarded", &metrics::GUARD_UNGUARDED)
        }
    };
    counter.add(1);
    Ok(Reply::Array(vec![Reply::Simple(verdict), cached.map_or(Reply::Null, Reply::Bytes)]))
}

/// Runs an add. If it is refused for whatever reason, the writer may still store its row.
#[inline(always)]
pub fn adding(add: impl FnOnce(&mut WriteCall) -> Response, call: &mut WriteCall) -> Response {
    add(call).inspect_err(|_| close(call.write_key(), None, Some(Trust::Refused)))
}

/// Records the latest cause, and says whether the trust was unbroken until now.
#[cold]
pub fn break_trust(key: &WriteKey, cause: Trust) -> bool {
    key.peek().is_some_and(|filter| {
        let was_unbroken = !key.context().trust_in(filter).is_broken();
        cause.set(filter);
        was_unbroken
    })
}

/// Ends a command that may have changed the filter, or broken its trust, or both.
pub fn close(key: WriteKey, change: Option<&CStr>, broken_by: Option<Trust>) {
    let distrusted = broken_by.is_some_and(|cause| break_trust(&key, cause));
    if change.is_some() || distrusted {
        let key = key.close_changed();
        let events = change.into_iter().chain(distrusted.then_some(TRUST_EVENT));
        events.for_each(|event| key.announce(event));
    }
}
