//! The rules for filters on a server, with no I/O of their own.
//!
//! Each operation is an `async` method of [`Remote`]. It needs no runtime: a [`Mailbox`] runs it
//! until it has [`Post`]s for some nodes, the caller sends their bytes and feeds them the replies,
//! and so on. The tool does that with its sockets, and Python with a blocking or an asyncio client.
//!
//! `link` finds the nodes and retries. The rest knows filters: which commands reach them, how shards
//! are found, and how a whole filter is downloaded, uploaded and swapped in.

mod asking;
mod download;
mod link;
mod litter;
mod module;
mod names;
mod replicas;
mod shards;
mod stats;
mod stored;
mod swap;
mod upload;

use std::fmt::{self, Display};

use anyhow::{Context, Result};
use redis::{Cmd, FromRedisValue, ToRedisArgs, Value};

pub use asking::{Answers, Question, Verb};
pub use link::{Address, Mailbox, Post, Remote, Request, Routes, Trouble, Unanswered};
pub use module::{Commands, Level, Module};
pub use names::shown;
pub use shards::{MAX_SHARDS, filter_of_shard};
pub use stats::Stats;
pub use stored::{Missing, State, Stored};
pub use upload::{Terms, Upload};

/// Any bytes.
pub type Key = Vec<u8>;

/// An error reply.
#[derive(Debug)]
pub struct Refused(pub String);

impl Refused {
    /// None unless the reply is an error.
    pub fn of(reply: &Value) -> Option<Self> {
        let Value::ServerError(error) = reply else { return None };
        let words = format!("{} {}", error.code(), error.details().unwrap_or_default());
        let cause = words.trim_start_matches("EXECABORT Transaction discarded because of: ");
        Some(Self(cause.trim_end().into()))
    }

    /// Its first word.
    pub fn code(&self) -> &str {
        match &*self.0 {
            // RedisBloom's commands have no codes.
            "ERR not found" | "Not found" => "NOFILTER",
            words => words.split(' ').next().unwrap_or_default(),
        }
    }
}

impl Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server says: {}", self.0)
    }
}

impl std::error::Error for Refused {}

/// Whether the reply is an error with one of these codes.
fn has_code(reply: &Value, codes: &[&str]) -> bool {
    Refused::of(reply).is_some_and(|refusal| codes.contains(&refusal.code()))
}

/// A command with its first arguments.
pub fn command(name: &str, arguments: impl ToRedisArgs) -> Cmd {
    let mut command = redis::cmd(name);
    command.arg(arguments);
    command
}

/// Fails if the reply, or a part of it, is an error.
pub fn parsed<T: FromRedisValue>(reply: Value) -> Result<T> {
    let parts = reply.as_sequence().unwrap_or_default();
    match Refused::of(&reply).or_else(|| parts.iter().find_map(Refused::of)) {
        Some(refusal) => Err(refusal.into()),
        None => T::from_redis_value(reply).context("the server's reply is not the usual one"),
    }
}
