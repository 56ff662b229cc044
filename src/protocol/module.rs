//! Which module a server runs, and so which commands reach a key.

use crate::Filter;
use crate::raw::{Family, Format};
use anyhow::{Context, Result, ensure};
use redis::{Cmd, Value};

use super::{Refused, Remote, Request, command, has_code, parsed};

/// How much a module can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Only RedisBloom's commands and format.
    Foreign,
    /// Also ironbloom's.
    Current,
}

/// The commands for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commands {
    /// Whether they are `BF.*` or `CF.*`.
    pub family: Family,
    /// What the module that holds the key can do.
    pub level: Level,
    pub(super) has_second_names: bool,
}

impl Commands {
    /// The command with this verb, such as `INSERT`, and its key.
    pub fn of(self, verb: &str, key: &[u8]) -> Cmd {
        let second = if self.has_second_names { "I" } else { "" };
        command(&format!("{second}{}.{verb}", self.family.pick("BF", "CF")), key)
    }
}

/// The filter modules of a server.
#[derive(Clone, Copy, Default)]
pub struct Module {
    /// None if the server has no filters at all.
    level: Option<Level>,
    /// Whether `BF.*` is another module's or nobody's, as with `coexist yes`.
    pub coexists: bool,
    has_redisbloom: bool,
}

impl Module {
    /// Asks the server, and refuses a release that is too old.
    pub(super) async fn behind(remote: &mut Remote) -> Result<Self> {
        let [current, second, ours, any] =
            has_commands(remote, ["IBF.PUT", "IBF.PADD", "BF.PADD", "BF.LOADCHUNK"]).await?;
        ensure!(
            current || !(second || ours),
            "the server runs a release of ironbloom before 0.4; upgrade its module first"
        );
        let level = if current { Some(Level::Current) } else { any.then_some(Level::Foreign) };
        Ok(Self { level, coexists: current && !ours, has_redisbloom: any && !ours })
    }

    /// None if the server has no filters at all.
    pub fn level(self) -> Option<Level> {
        self.level
    }

    /// The commands for a key of this `TYPE`, if it is a filter.
    pub fn for_type(self, name: &str) -> Option<Commands> {
        let (family, is_redisblooms) = match name {
            "ibloom-BF" => (Family::Bloom, false),
            "ibloom-CF" => (Family::Cuckoo, false),
            "MBbloom--" => (Family::Bloom, true),
            "MBbloomCF" => (Family::Cuckoo, true),
            _ => return None,
        };
        if is_redisblooms && self.coexists {
            return Some(Commands { family, level: Level::Foreign, has_second_names: false });
        }
        Some(Commands { family, level: self.level?, has_second_names: self.coexists })
    }

    /// The commands to try on a key whose type is not known.
    pub(super) fn usual(self) -> Result<Commands> {
        let level = self.level.context("the server has not loaded the ironbloom module")?;
        Ok(Commands { family: Family::Bloom, level, has_second_names: self.coexists })
    }

    /// The commands that create one of ironbloom's filters.
    pub fn native(self, family: Family) -> Result<Commands> {
        ensure!(
            self.level != Some(Level::Foreign),
            "the server has another Bloom filter module, and not ironbloom. \
             Load ironbloom beside it, with `coexist yes`"
        );
        Ok(Commands { family, ..self.usual()? })
    }

    /// The commands that load this filter's chunks. RedisBloom calls every item of another type's
    /// key absent, so a filter in its format goes back to it, unless ours is asked for.
    pub fn for_loading(self, filter: &Filter, as_ours: bool) -> Result<Commands> {
        let kind = filter.spec().kind;
        if self.has_redisbloom && kind.format() == Format::RedisBloom && !as_ours {
            let family = kind.family();
            return Ok(Commands { family, level: Level::Foreign, has_second_names: false });
        }
        self.native(kind.family())
    }
}

async fn has_commands<const N: usize>(remote: &mut Remote, names: [&str; N]) -> Result<[bool; N]> {
    let reply = remote.run(Request::to(None, command("COMMAND", ("INFO", &names[..])))).await?;
    if !has_code(&reply, &["NOPERM"]) {
        return Ok(parsed::<[Value; N]>(reply)?.map(|command| command != Value::Nil));
    }
    // A server counts a command's arguments before it checks the ACL, so any user can ask this way.
    // It adds to the server's error counts, though.
    let replies = remote.run_all(&names.map(|name| Request::to(None, redis::cmd(name)))).await?;
    let is_unknown = |reply| Refused::of(reply).is_some_and(|it| it.0.contains("unknown command"));
    Ok(std::array::from_fn(|index| !is_unknown(&replies[index])))
}
