//! `BF.MERGE`.

use super::{Failure, Response};
use crate::filter::{Family, Filter};
use crate::host::{Arg, Context, Limits, Reply};

pub fn merge(context: &Context, args: &[Arg]) -> Response {
    let name = &args[1];
    let mut destination = context.write_key(name);
    let union = {
        let keys: Vec<_> = args[2..].iter().map(|source| context.read_key(source)).collect();
        let mut sources = Vec::from_iter(destination.any_filter()?);
        for (key, position) in keys.iter().zip(1..) {
            let missing =
                || Failure::from(format!("ERR not found: source number {position} does not exist"));
            sources.push(key.any_filter()?.ok_or_else(missing)?);
        }
        Filter::union(sources[0], &sources[1..], &Limits(context))?
    };
    let changed = match destination.filter_mut(Family::Bloom)? {
        Some(filter) => filter.become_union(union),
        None => {
            destination.store(union);
            true
        }
    };
    if changed {
        destination.close_changed();
        context.replicate_verbatim();
        context.announce(c"bloom.merge", name);
    }
    Ok(Reply::OK)
}
