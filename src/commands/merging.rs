//! `BF.MERGE`.

use super::{Failure, Response};
use crate::filter::{Family, Filter};
use crate::host::{Call, Limits, Reply, WriteCall};

/// The union of the destination, if it exists, and the sources.
fn union(call: &Call) -> Result<Filter, Failure> {
    let keys: Vec<_> = call.args[1..].iter().map(|name| call.read_key(name)).collect();
    let mut sources = Vec::from_iter(keys[0].any_filter()?);
    for (position, key) in keys.iter().enumerate().skip(1) {
        let missing = || format!("ERR not found: source number {position} does not exist");
        sources.push(key.any_filter()?.ok_or_else(missing)?);
    }
    Ok(Filter::union(sources[0], &sources[1..], &Limits::Command(call.context))?)
}

pub fn merge(call: &mut WriteCall) -> Response {
    let union = union(call)?;
    let mut destination = call.write_key();
    let changed = match destination.filter(Family::Bloom)? {
        Some(filter) => filter.become_union(union),
        None => {
            destination.store(union);
            true
        }
    };
    if changed {
        destination.replicate_verbatim();
        destination.close_changed().announce(c"bloom.merge");
    }
    Ok(Reply::OK)
}
