//! The time at which a command sees a filter.

use super::Failure;
use crate::filter::Spec;
use crate::host::{Context, server};

/// How far a client's clock may run ahead of the server's.
const CLOCK_SKEW_MS: u64 = 60_000;

/// Most filters have no use for the time, and skip the clock.
#[inline]
pub fn now_for(spec: &Spec) -> u64 {
    if spec.is_timed() { server::now() } else { 0 }
}

/// The time of a call that may have given `AT`. A window filter's clock never steps back,
/// so a future time would expire every item at once, and then stop expiry.
#[inline]
pub fn of_call(context: &Context, spec: &Spec, at: Option<u64>) -> Result<u64, Failure> {
    let now = now_for(spec);
    match at.filter(|_| spec.is_timed()) {
        None => Ok(now),
        Some(at) if at <= now || context.must_obey() => Ok(at),
        Some(at) if at - now <= CLOCK_SKEW_MS => Ok(now),
        Some(at) => Err(format!(
            "ERR AT is {} seconds in the future, and at most {} are allowed; it takes Unix time in milliseconds",
            (at - now).div_ceil(1000),
            CLOCK_SKEW_MS / 1000
        )
        .into()),
    }
}
