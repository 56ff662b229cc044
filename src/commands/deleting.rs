//! The commands that take items or memory out of a filter.

use super::{Failure, NO_FILTER, Response, creating, guarding};
use crate::host::{Arg, Limits, Reply, Trust, Word, WriteCall, WriteKey};
use crate::raw::{Family, Filter, Removal};

/// What became of each item, or `None` if there is no such key.
pub fn remove(
    mut key: WriteKey,
    family: Family,
    items: &[Arg],
) -> Result<Option<Vec<Removal>>, Failure> {
    let context = key.context();
    let Some(filter) = key.filter(family)? else { return Ok(None) };
    let spells = filter.spec().spells();
    let remove_all = |filter: &mut Filter| {
        let spelt = filter.spell_each(items.iter().map(Arg::bytes))?;
        // If a filter refuses deletes, it refuses the very first one, so an error changes nothing.
        let removals = spelt.iter().map(|item| filter.remove(item)).collect::<Result<Vec<_>, _>>();
        removals.map(|removals| (spelt, removals))
    };
    let (spelt, removals) = filter.replaying(|| context.must_obey(), remove_all)?;
    if removals.contains(&Removal::Removed) {
        if key.has_redisblooms_type() || spells {
            let removed = spelt.iter().zip(&removals).filter(|(_, how)| **how == Removal::Removed);
            removed.for_each(|(item, _)| key.replicate(family, "DEL", [Word::Bytes(item)]));
        } else {
            key.replicate_verbatim();
        }
        key.close_changed().announce(family.pick(c"bloom.del", c"cuckoo.del"));
    }
    Ok(Some(removals))
}

pub fn delete_counted(call: &mut WriteCall) -> Response {
    let items = &call.args[2..];
    let removals = remove(call.write_key(), Family::Bloom, items)?;
    let removals = removals.unwrap_or_else(|| vec![Removal::Absent; items.len()]);
    let code = |removal| match removal {
        Removal::Removed => 1,
        Removal::Absent => 0,
        Removal::Kept => -1,
    };
    Ok(Reply::Array(removals.into_iter().map(code).map(Reply::Integer).collect()))
}

fn delete_fingerprints(call: &mut WriteCall) -> Result<Vec<Reply>, Failure> {
    let items = &call.args[2..];
    let removals = remove(call.write_key(), Family::Cuckoo, items)?.ok_or("Not found")?;
    Ok(removals.into_iter().map(|removal| Reply::Bool(removal == Removal::Removed)).collect())
}

pub fn delete(call: &mut WriteCall) -> Response {
    Ok(delete_fingerprints(call)?.swap_remove(0))
}

pub fn delete_many(call: &mut WriteCall) -> Response {
    delete_fingerprints(call).map(Reply::Array)
}

pub fn clear(call: &mut WriteCall) -> Response {
    let limits = Limits::Command(call.context);
    let mut key = call.write_key();
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    let (family, changed) = (filter.spec().kind.family(), filter.clear_within(&limits)?);
    if changed {
        if key.has_redisblooms_type() {
            key.replicate_deletion();
            creating::replicate(&key);
            key.replicate_deadline();
        } else {
            key.replicate(family, "CLEAR", []);
        }
    }
    let event = changed.then_some(family.pick(c"bloom.clear", c"cuckoo.clear"));
    guarding::close(key, event, Some(Trust::Cleared));
    Ok(Reply::OK)
}

pub fn compact(call: &mut WriteCall) -> Response {
    let limits = Limits::Command(call.context);
    let mut key = call.write_key();
    if key.filter(Family::Cuckoo)?.ok_or("Cuckoo filter was not found")?.compact_within(&limits)? {
        key.replicate(Family::Cuckoo, "COMPACT", []);
        key.close_changed().announce(c"cuckoo.compact");
    }
    Ok(Reply::OK)
}
