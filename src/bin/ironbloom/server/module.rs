//! Which module a server runs, and so which commands reach a key.

use anyhow::{Result, bail};
use ironbloom::Filter;
use ironbloom::filter::{Family, Format};
use redis::{Cmd, Value};

use super::node::{Node, command};

/// How much a module can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Only RedisBloom's commands and format.
    Foreign,
    /// ironbloom 0.1: `STATS`, and format version 1.
    First,
    /// Also `STRICT`, `LIVE` and format version 2.
    Current,
}

/// The commands for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commands {
    pub family: Family,
    pub level: Level,
    has_second_names: bool,
}

impl Commands {
    pub fn of(self, verb: &str, key: &[u8]) -> Cmd {
        let second = if self.has_second_names { "I" } else { "" };
        command(&format!("{second}{}.{verb}", self.family.pick("BF", "CF")), key)
    }
}

#[derive(Clone, Copy)]
pub struct Module {
    /// None if the server has no filters at all.
    level: Option<Level>,
    /// Whether `BF.*` is another module's or nobody's, as with `coexist yes`.
    pub coexists: bool,
}

impl Module {
    pub(super) fn on(node: &mut Node) -> Result<Self> {
        let names = ("INFO", "IBF.PADD", "BF.PADD", "BF.INSERT");
        let known: [Value; 3] = node.ask(command("COMMAND", names))?;
        let [second, ours, any] = known.map(|command| command != Value::Nil);
        let levels = [(second, Level::Current), (ours, Level::First), (any, Level::Foreign)];
        let level = levels.into_iter().find_map(|(has, level)| has.then_some(level));
        Ok(Self { level, coexists: second && !ours })
    }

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

    /// The commands that create one of ironbloom's filters.
    pub fn native(self, family: Family) -> Result<Commands> {
        match self.level {
            Some(Level::Foreign) => bail!(
                "the server has another Bloom filter module, and not ironbloom. \
                 Load ironbloom beside it, with `coexist yes`"
            ),
            Some(level) => Ok(Commands { family, level, has_second_names: self.coexists }),
            None => bail!("the server has not loaded the ironbloom module"),
        }
    }

    /// The commands that load this filter's chunks.
    pub fn for_loading(self, filter: &Filter) -> Result<Commands> {
        let kind = filter.spec().kind;
        match self.level {
            Some(level) if kind.format() == Format::RedisBloom => {
                Ok(Commands { family: kind.family(), level, has_second_names: self.coexists })
            }
            Some(Level::First) if filter.version() > 1 => bail!(
                "the filter is of format version {}, and the server runs ironbloom 0.1, which reads \
                 only version 1. Upgrade it, or load the list straight into it",
                filter.version()
            ),
            _ => self.native(kind.family()),
        }
    }
}
