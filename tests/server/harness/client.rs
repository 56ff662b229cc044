//! A connection that takes commands as one would type them.

use std::collections::HashMap;
use std::str::FromStr;

use redis::{Connection, FromRedisValue, RedisResult, ToRedisArgs, Value};

pub type Chunks = Vec<(u64, Vec<u8>)>;

pub struct Client(pub Connection, Names);

/// The names under which a client sends what is typed as `BF.*` and `CF.*`.
#[derive(Clone, Copy, PartialEq)]
enum Names {
    First,
    Second,
}

/// A command of the words in `line`, then `more`, which may be any bytes. So may a word, as `hex:00ff`.
pub fn command(line: &str, more: impl ToRedisArgs) -> redis::Cmd {
    let mut command = redis::Cmd::new();
    let bytes =
        |word: &str| word.strip_prefix("hex:").map_or(word.into(), |hex| hex::decode(hex).unwrap());
    command.arg(line.split_whitespace().map(bytes).collect::<Vec<Vec<u8>>>()).arg(more);
    command
}

const NOTHING: Option<&str> = None;

impl Client {
    pub fn connect(port: u16) -> Self {
        Self(
            redis::Client::open(("127.0.0.1", port)).unwrap().get_connection().unwrap(),
            Names::First,
        )
    }

    /// Makes this the client of a server that coexists, so that any test's steps can run there.
    pub fn by_second_names(self) -> Self {
        Self(self.0, Names::Second)
    }

    fn command(&self, line: &str, more: impl ToRedisArgs) -> redis::Cmd {
        if self.1 == Names::First {
            return command(line, more);
        }
        let renamed = format!(" {line}").replace(" BF.", " IBF.").replace(" CF.", " ICF.");
        command(&renamed.replace("'BF.", "'IBF.").replace(" bf.", " ironbloom."), more)
    }

    /// The reply, or the text of the first error in it.
    pub fn attempt<T: FromRedisValue>(
        &mut self,
        line: &str,
        more: impl ToRedisArgs,
    ) -> Result<T, String> {
        let reply: RedisResult<T> = self.command(line, more).query(&mut self.0);
        reply.map_err(|error| match (error.code(), error.detail()) {
            (Some(code), detail) => format!("{code} {}", detail.unwrap_or_default()),
            _ => panic!("{line}: {error}"),
        })
    }

    /// The reply as it is, errors included.
    pub fn raw(&mut self, line: &str, more: impl ToRedisArgs) -> Value {
        let command = self.command(line, more);
        redis::ConnectionLike::req_command(&mut self.0, &command).unwrap()
    }

    #[track_caller]
    pub fn with<T: FromRedisValue>(&mut self, line: &str, more: impl ToRedisArgs) -> T {
        match self.attempt(line, more) {
            Ok(reply) => reply,
            Err(error) => panic!("{line}: {error}"),
        }
    }

    #[track_caller]
    pub fn get<T: FromRedisValue>(&mut self, line: &str) -> T {
        self.with(line, NOTHING)
    }

    #[track_caller]
    pub fn run(&mut self, line: &str) {
        self.get::<Value>(line);
    }

    #[track_caller]
    pub fn int(&mut self, line: &str) -> i64 {
        self.get(line)
    }

    /// Asserts that the command fails with an error that contains `expected`.
    #[track_caller]
    pub fn refuses(&mut self, line: &str, expected: &str) {
        self.refuses_with(line, NOTHING, expected);
    }

    #[track_caller]
    pub fn refuses_with(&mut self, line: &str, more: impl ToRedisArgs, expected: &str) {
        match self.attempt::<Value>(line, more) {
            Err(error) => {
                assert!(error.contains(expected), "{line}: \"{error}\" lacks \"{expected}\"")
            }
            Ok(reply) => panic!("{line}: expected \"{expected}\", got {reply:?}"),
        }
    }

    #[track_caller]
    pub fn info<T: FromStr>(&mut self, field: &str) -> T {
        let info: redis::InfoDict = self.get("INFO everything");
        let value = info.get::<String>(field).and_then(|text| text.parse().ok());
        value.unwrap_or_else(|| panic!("INFO has no {field} of that type"))
    }

    /// A field of a reply that is a map.
    #[track_caller]
    pub fn field<T: FromRedisValue>(&mut self, line: &str, field: &str) -> T {
        T::from_redis_value_ref(&self.get::<HashMap<String, Value>>(line)[field]).unwrap()
    }

    #[track_caller]
    pub fn scan_dump(&mut self, family: &str, key: &str) -> Chunks {
        self.scan_dump_with(family, key, "", |_| {})
    }

    /// Calls `meanwhile` after each chunk.
    #[track_caller]
    pub fn scan_dump_with(
        &mut self,
        family: &str,
        key: &str,
        option: &str,
        mut meanwhile: impl FnMut(&mut Self),
    ) -> Chunks {
        let mut chunks = Chunks::new();
        loop {
            let cursor = chunks.last().map_or(0, |chunk| chunk.0);
            match self.get::<(u64, Option<Vec<u8>>)>(&format!(
                "{family}.SCANDUMP {key} {cursor} {option}"
            )) {
                (0, _) => return chunks,
                (cursor, data) => chunks.push((cursor, data.unwrap())),
            }
            meanwhile(self);
        }
    }

    #[track_caller]
    pub fn load_chunks(&mut self, family: &str, key: &str, chunks: &[(u64, Vec<u8>)]) {
        for chunk in chunks {
            self.with::<()>(&format!("{family}.LOADCHUNK {key}"), chunk);
        }
    }
}
