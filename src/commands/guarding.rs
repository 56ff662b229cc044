//! `BF.GUARD`, and the trust that lets it say "absent".

use std::ffi::CStr;

use super::syntax::{Choices, required};
use super::words::wrong_arity;
use super::{NOT_FOUND, Response, lookups};
use crate::filter::Family;
use crate::host::registry::Parameter;
use crate::host::{Call, Reply, Word, WriteCall, WriteKey, metrics, origin, server};

const ANSWERS: &Choices<bool, 2> = &Choices::new([(c"YES", true), (c"NO", false)]);
pub const YES_OR_NO: Parameter = required(c"trusted", ANSWERS.value());

pub const TRUST_EVENT: &CStr = c"bloom.trust";

/// Says "absent" only on the word of a filter that is whole, was built on purpose, and has taken
/// every item. One that an add created, as after an eviction, lacks the older rows.
pub fn guard(call: &mut Call) -> Response {
    let args = call.args;
    let cached = match args {
        [_, _, _] => None,
        [_, _, _, cache_key] => call.get_string(cache_key)?,
        _ => return Err(wrong_arity(args[0].bytes())),
    };
    let key = call.read_key(&args[1]);
    // Nobody is told when trust in a filter of RedisBloom's type ends, so it lasts only while this server stays the primary.
    let trusted = key.any_filter()?.filter(|filter| {
        filter.spec().reserved
            && filter.check_complete().is_ok()
            && !(key.has_redisblooms_type()
                && (server::is_replica() || filter.mark() != origin::term()))
    });
    let (verdict, counter) = match (&cached, trusted) {
        (Some(_), _) => (c"hit", &metrics::GUARD_HIT),
        (None, None) => (c"unguarded", &metrics::GUARD_UNGUARDED),
        (None, Some(_)) if lookups::look_up_one(trusted, &args[2])? => {
            (c"maybe", &metrics::GUARD_MAYBE)
        }
        (None, Some(_)) => (c"absent", &metrics::GUARD_ABSENT),
    };
    counter.add(1);
    Ok(Reply::Array(vec![Reply::Simple(verdict), cached.map_or(Reply::Null, Reply::Bytes)]))
}

pub fn trust(call: &mut WriteCall) -> Response {
    let trusted = ANSWERS.choose("the last argument", Some(call.args[2].bytes()))?;
    let context = call.context;
    let mut key = call.write_key();
    let completeness = key.any_filter()?.ok_or(NOT_FOUND)?.check_complete();
    // A stale backup must be able to lose its trust before its last chunk lets it answer.
    if trusted && !context.must_obey() {
        completeness?;
    }
    if set_trust(&mut key, trusted) {
        key.close_changed().announce(TRUST_EVENT);
    }
    Ok(Reply::OK)
}

/// Says whether anything changed. RedisBloom's types can neither store trust nor propagate it,
/// so a filter in its format has our type for as long as it has been told to be trusted.
pub fn set_trust(key: &mut WriteKey, trusted: bool) -> bool {
    let flipped =
        matches!(key.any_filter().map(|f| f.map(|f| f.set_reserved(trusted))), Ok(Some(true)));
    let was_stored = !key.has_redisblooms_type();
    let must_send = if was_stored { flipped } else { trusted };
    if must_send {
        replicate_trust(key, trusted);
        if trusted { key.take_own_type() } else { key.take_usual_type() }
    }
    flipped || must_send
}

pub fn replicate_trust(key: &WriteKey, trusted: bool) {
    key.replicate(Family::Bloom, "TRUST", [Word::Bytes(if trusted { b"YES" } else { b"NO" })]);
}
