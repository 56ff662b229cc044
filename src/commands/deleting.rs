//! The commands that take items or memory out of a filter.

use std::ffi::CStr;

use super::{Failure, NOT_FOUND, Response};
use crate::filter::{self, Family, Filter, Removal};
use crate::host::{Arg, Context, Reply};

/// Applies a change that replicas can repeat as given. It says whether it changed anything.
/// Returns false if there is no such key.
fn apply(
    context: &Context,
    name: &Arg,
    family: Family,
    event: &CStr,
    change: impl FnOnce(&mut Filter) -> filter::Result<bool>,
) -> Result<bool, Failure> {
    let mut key = context.write_key(name);
    let Some(changed) = key.filter_mut(family)?.map(change).transpose()? else {
        return Ok(false);
    };
    if changed {
        key.close_changed();
        context.replicate_verbatim();
        context.announce(event, name);
    }
    Ok(true)
}

/// What became of each item, or `None` if there is no such key.
fn remove(
    family: Family,
    context: &Context,
    args: &[Arg],
) -> Result<Option<Vec<Removal>>, Failure> {
    let mut removals = Vec::new();
    let found =
        apply(context, &args[1], family, family.pick(c"bloom.del", c"cuckoo.del"), |filter| {
            // A filter that refuses one delete refuses the first, so an error changes nothing.
            removals = args[2..]
                .iter()
                .map(|item| filter.remove(item.bytes()))
                .collect::<Result<_, _>>()?;
            Ok(removals.contains(&Removal::Removed))
        })?;
    Ok(found.then_some(removals))
}

pub fn delete_counted(context: &Context, args: &[Arg]) -> Response {
    let removals = remove(Family::Bloom, context, args)?
        .unwrap_or_else(|| vec![Removal::Absent; args.len() - 2]);
    let code = |removal| match removal {
        Removal::Removed => 1,
        Removal::Absent => 0,
        Removal::Kept => -1,
    };
    Ok(Reply::Array(removals.into_iter().map(code).map(Reply::Integer).collect()))
}

fn delete_fingerprints(context: &Context, args: &[Arg]) -> Result<Vec<Reply>, Failure> {
    let removals = remove(Family::Cuckoo, context, args)?.ok_or("Not found")?;
    Ok(removals.into_iter().map(|removal| Reply::Bool(removal == Removal::Removed)).collect())
}

pub fn delete(context: &Context, args: &[Arg]) -> Response {
    Ok(delete_fingerprints(context, args)?.swap_remove(0))
}

pub fn delete_many(context: &Context, args: &[Arg]) -> Response {
    delete_fingerprints(context, args).map(Reply::Array)
}

pub fn clear(family: Family, context: &Context, args: &[Arg]) -> Response {
    let found = apply(
        context,
        &args[1],
        family,
        family.pick(c"bloom.clear", c"cuckoo.clear"),
        Filter::clear,
    )?;
    if found { Ok(Reply::OK) } else { Err(NOT_FOUND.into()) }
}

pub fn compact(context: &Context, args: &[Arg]) -> Response {
    let found = apply(context, &args[1], Family::Cuckoo, c"cuckoo.compact", Filter::compact)?;
    if found { Ok(Reply::OK) } else { Err("Cuckoo filter was not found".into()) }
}
