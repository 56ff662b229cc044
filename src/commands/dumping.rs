//! `SCANDUMP` and `LOADCHUNK`.

use super::words::number;
use super::{EXISTS, NOT_FOUND, Response};
use crate::filter::{Error, Family, Filter};
use crate::host::{Arg, Context, Limits, Reply};

pub fn scan(family: Family, context: &Context, args: &[Arg]) -> Response {
    let key = context.read_key(&args[1]);
    let filter = key.filter(family)?.ok_or(NOT_FOUND)?;
    let cursor = number(args[2].bytes())
        .ok_or(family.pick("Second argument must be numeric", "Invalid position"))?;
    Ok(Reply::Array(match filter.scan(cursor)? {
        Some(chunk) => vec![Reply::count(chunk.cursor), Reply::Bytes(chunk.data)],
        None => vec![Reply::count(0), family.pick(Reply::text(""), Reply::Null)],
    }))
}

pub fn load(family: Family, context: &Context, args: &[Arg]) -> Response {
    let (name, data) = (&args[1], args[3].bytes());
    let cursor = match number(args[2].bytes()) {
        None => Err(family.pick("ERR Second argument must be numeric", "Invalid position")),
        Some(0) => {
            Err(family.pick("ERR received bad data: no chunk has cursor 0", "Invalid position"))
        }
        Some(cursor) => Ok(cursor),
    }?;
    let mut key = context.write_key(name);
    match (key.filter_mut(family)?, Filter::is_header_cursor(cursor)) {
        (Some(_), true) => return Err(EXISTS.into()),
        (None, false) => return Err(NOT_FOUND.into()),
        (None, true) => match Filter::from_header(family, cursor, data, &Limits(context)) {
            Err(Error::NotAHeader) if family == Family::Cuckoo => {
                return Err("Invalid header".into());
            }
            filter => key.store(filter?),
        },
        (Some(filter), false) => {
            let stored_as = filter.stored_type();
            if !filter.load_chunk(cursor, data)? {
                return Ok(Reply::OK);
            }
            // The last chunk gives a filter in RedisBloom's format its own data type.
            if filter.stored_type() != stored_as {
                let whole = filter.take();
                key.store(whole);
            }
        }
    }
    key.close_changed();
    context.replicate_verbatim();
    context.announce(family.pick(c"bloom.loadchunk", c"cuckoo.loadchunk"), name);
    Ok(Reply::OK)
}
