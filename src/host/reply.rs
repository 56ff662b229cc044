//! What a handler answers, and how that is sent under either protocol.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_long};
use std::fmt;

use super::{Context, limits};
use crate::raw::{Answers, Error};

/// An error reply, with its prefix.
#[derive(Debug, PartialEq, Eq)]
pub struct Failure(Cow<'static, str>);

impl Failure {
    /// As every native type words it.
    pub const WRONG_TYPE: Self =
        Self(Cow::Borrowed("WRONGTYPE Operation against a key holding the wrong kind of value"));
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&'static str> for Failure {
    fn from(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Failure {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::OverLimit { name: limits::ROOM, .. } => "OOM",
            Error::Unreadable { .. } => "BADITEM",
            Error::Incomplete => "INCOMPLETE",
            Error::ScanInterrupted => "RESCAN",
            _ => "ERR",
        };
        format!("{code} {error}").into()
    }
}

pub enum Reply {
    Simple(&'static CStr),
    Error(Failure),
    Bool(bool),
    Integer(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Null,
    Array(Vec<Reply>),
    /// A flat array under RESP2.
    Map(Vec<(&'static CStr, Reply)>),
    /// A map of one under RESP3, and the value alone in an array under RESP2.
    Labelled(&'static CStr, Box<Reply>),
    /// An array of booleans, with nothing built for each.
    Bools(Answers),
    /// The same, as the integers 0 and 1 under both protocols.
    Bits(Answers),
}

impl Reply {
    pub const OK: Self = Self::Simple(c"OK");

    pub fn count(count: u64) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Bytes(text.into().into_bytes())
    }
}

impl Context {
    pub fn speaks_resp3(&self) -> bool {
        self.has_flag(redis_module::raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    #[inline(always)]
    pub(super) fn send_bool(&self, value: bool) {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplyWithBool)(self.raw(), value.into()) };
    }

    pub(super) fn send(&self, reply: &Reply) {
        let context = self.raw();
        // SAFETY: the context is a command's, and the server copies what it is given.
        unsafe {
            let array = |len: usize| api!(RedisModule_ReplyWithArray)(context, len as c_long);
            match reply {
                Reply::Simple(text) => {
                    _ = api!(RedisModule_ReplyWithSimpleString)(context, text.as_ptr())
                }
                Reply::Error(failure) => {
                    let text = CString::new(failure.0.replace(['\0', '\r', '\n'], " "))
                        .unwrap_or_default();
                    api!(RedisModule_ReplyWithError)(context, text.as_ptr());
                }
                Reply::Bool(value) => self.send_bool(*value),
                Reply::Integer(value) => _ = api!(RedisModule_ReplyWithLongLong)(context, *value),
                Reply::Double(value) => _ = api!(RedisModule_ReplyWithDouble)(context, *value),
                Reply::Bytes(bytes) => {
                    _ = api!(RedisModule_ReplyWithStringBuffer)(
                        context,
                        bytes.as_ptr().cast(),
                        bytes.len(),
                    )
                }
                Reply::Null => _ = api!(RedisModule_ReplyWithNull)(context),
                Reply::Array(replies) => {
                    array(replies.len());
                    replies.iter().for_each(|reply| self.send(reply));
                }
                Reply::Map(fields) => {
                    api!(RedisModule_ReplyWithMap)(context, fields.len() as c_long);
                    for (label, value) in fields {
                        self.send(&Reply::Simple(label));
                        self.send(value);
                    }
                }
                Reply::Labelled(label, value) => {
                    if self.speaks_resp3() {
                        api!(RedisModule_ReplyWithMap)(context, 1);
                        self.send(&Reply::Simple(label));
                    } else {
                        array(1);
                    }
                    self.send(value);
                }
                Reply::Bools(answers) => {
                    array(answers.iter().len());
                    answers.iter().for_each(|answer| self.send_bool(answer));
                }
                Reply::Bits(answers) => {
                    array(answers.iter().len());
                    let send = api!(RedisModule_ReplyWithLongLong);
                    answers.iter().for_each(|answer| _ = send(context, answer.into()));
                }
            }
        }
    }
}
