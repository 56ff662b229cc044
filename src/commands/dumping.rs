//! `SCANDUMP` and `LOADCHUNK`.

use super::syntax::flag;
use super::words::{number, unknown_option, wrong_arity};
use super::{EXISTS, Failure, NOT_FOUND, Response, guarding};
use crate::host::registry::Parameter;
use crate::host::{Call, Limits, Reply, Trust, Word, WriteCall};
use crate::raw::{Error, Family, Filter};

pub const LIVE: Parameter = flag(c"LIVE");

pub fn scan(family: Family, call: &Call) -> Response {
    let args = call.args;
    let next_chunk = match &args[3..] {
        [] => Filter::scan,
        [word] if LIVE.is_named(word.bytes()) => Filter::scan_live,
        [word] => return Err(unknown_option(word.bytes())),
        _ => return Err(wrong_arity(args[0].bytes())),
    };
    let key = call.read_key(&args[1]);
    let filter = key.filter(family)?.ok_or(NOT_FOUND)?;
    let cursor = number(args[2].bytes())
        .ok_or(family.pick("Second argument must be numeric", "Invalid position"))?;
    let chunk = next_chunk(filter, cursor).map_err(|error| match error {
        Error::Unsuitable(why) if args.len() > 3 => format!("NOLIVE {why}").into(),
        _ => Failure::from(error),
    })?;
    Ok(Reply::Array(match chunk {
        Some(chunk) => vec![Reply::count(chunk.cursor), Reply::Bytes(chunk.data)],
        None => vec![Reply::count(0), family.pick(Reply::text(""), Reply::Null)],
    }))
}

pub fn load(family: Family, call: &mut WriteCall) -> Response {
    let (args, limits) = (call.args, Limits::Command(call.context));
    let data = args[3].bytes();
    let cursor = match number(args[2].bytes()) {
        None => Err(family.pick("ERR Second argument must be numeric", "Invalid position")),
        Some(0) => {
            Err(family.pick("ERR received bad data: no chunk has cursor 0", "Invalid position"))
        }
        Some(cursor) => Ok(cursor),
    }?;
    let mut key = call.write_key();
    match (key.filter(family)?, Filter::is_header_cursor(cursor)) {
        (Some(_), true) => return Err(EXISTS.into()),
        (None, false) => return Err(NOT_FOUND.into()),
        (None, true) => {
            limits.permit_key()?;
            match Filter::from_header(family, cursor, data, &limits) {
                Err(Error::NotAHeader) if family == Family::Cuckoo => {
                    return Err("Invalid header".into());
                }
                filter => key.store(filter?),
            }
        }
        (Some(filter), false) => {
            if !filter.load_chunk_within(cursor, data, &limits)? {
                return Ok(Reply::OK);
            }
            // The last chunk lets a filter in RedisBloom's format have RedisBloom's type.
            key.take_usual_type();
        }
    }
    key.replicate(family, "LOADCHUNK", args[2..].iter().map(Word::Arg));
    let event = family.pick(c"bloom.loadchunk", c"cuckoo.loadchunk");
    guarding::close(key, Some(event), Some(Trust::Loaded));
    Ok(Reply::OK)
}
