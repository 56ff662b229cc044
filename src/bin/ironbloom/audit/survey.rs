//! A walk over every key of every primary, in pipelined steps that do not block the server.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::findings::{Finding, Findings};
use super::node::{self, Counters};
use super::problems::{self, Limits, Problem};
use crate::protocol::{
    Address, Key, Level, Refused, Remote, Request, State, Unanswered, command, filter_of_shard,
    parsed,
};
use crate::server::Server;
use crate::terminal::{self, shown};

/// This fills several of the server's reads, so that it answers some keys while the tool reads
/// others.
const KEYS_A_STEP: usize = 2000;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub keys: u64,
    /// The further keys that the user's ACL does not let it look at.
    pub denied_keys: u64,
    pub filters: u64,
    pub bytes: u64,
}

pub struct Survey {
    pub totals: Totals,
    pub findings: Findings,
    pub nodes: BTreeMap<String, Counters>,
}

/// One database of one node.
struct Walk<'a> {
    survey: &'a mut Survey,
    server: &'a mut Server,
    node: &'a Address,
    database: i64,
    limits: &'a Limits,
    shards: BTreeMap<Key, BTreeSet<Key>>,
}

impl Survey {
    pub fn of(server: &mut Server, pattern: &[u8], most_examples: usize) -> Result<Self> {
        let findings = Findings::new(most_examples);
        let mut survey = Self { totals: Totals::default(), findings, nodes: BTreeMap::new() };
        // `STATS` leaves a key's idle time alone. From Redis 7.2, this makes every command do so.
        server.nodes.greet_with(command("CLIENT", ("NO-TOUCH", "ON")));
        let is_ours = server.remote.module.level() > Some(Level::Foreign);
        let own_database = server.nodes.url.database;
        for node in &server.run(Remote::primaries)? {
            let (mut limits, mut counters) = (None, None);
            let databases = node::databases(server, node);
            let databases = unless_refused(databases, "the counters or other databases", node)?;
            if is_ours {
                limits = unless_refused(node::limits(server, node), "the limits", node)?;
                counters = databases.is_some().then(|| node::counters(server, node)).transpose()?;
            }
            survey.nodes.insert(node.to_string(), counters.unwrap_or_default());
            let limits = &limits.unwrap_or_default();
            for database in databases.unwrap_or(vec![own_database]) {
                server.nodes.select(database);
                let (survey, shards) = (&mut survey, BTreeMap::new());
                Walk { survey, server, node, database, limits, shards }.run(pattern)?;
            }
        }
        Ok(survey)
    }
}

/// `INFO` and `CONFIG` are denied to many users, and the rest of an audit is still of use to them.
fn unless_refused<T>(asked: Result<T>, what: &str, node: &Address) -> Result<Option<T>> {
    match asked {
        Err(error) if !error.is::<Unanswered>() => {
            terminal::warn(format_args!("not checking {what} of {node}: {error}"));
            Ok(None)
        }
        asked => asked.map(Some),
    }
}

/// `SCAN` lists even keys that the user may not read. A command that is denied outright has a
/// different error.
fn is_denied_key(words: &str) -> bool {
    words.starts_with("NOPERM") && words.contains("permissions to access")
}

impl Walk<'_> {
    fn run(mut self, pattern: &[u8]) -> Result<()> {
        let progress = terminal::count_progress("keys");
        let (before, mut cursor) = (self.survey.totals, 0u64);
        let mut connections = self.server.nodes.connections_to(self.node);
        loop {
            let scan = command("SCAN", (cursor, "MATCH", pattern, "COUNT", KEYS_A_STEP));
            let (next, keys): (u64, Vec<Key>) = self.server.ask_node(self.node, scan)?;
            let now = self.server.nodes.connections_to(self.node);
            // After a restart, the old cursor would skip keys.
            if std::mem::replace(&mut connections, now) != now && cursor != 0 {
                (self.survey.totals, cursor) = (before, 0);
                continue;
            }
            self.visit(&keys)?;
            progress.set_position(self.survey.totals.keys);
            cursor = next;
            if cursor == 0 {
                return self.check_shards();
            }
        }
    }

    fn note(&mut self, problem: Problem, key: &[u8], bytes: u64, detail: String) {
        let (key, database, node) = (key.into(), self.database, self.node.to_string());
        self.survey
            .findings
            .note(problem, Finding { bytes: Reverse(bytes), key, database, node, detail });
    }

    fn visit(&mut self, keys: &[Key]) -> Result<()> {
        let types: Vec<_> = keys.iter().map(|k| Request::new(k, [command("TYPE", k)])).collect();
        let mut filters = Vec::new();
        for (key, reply) in keys.iter().zip(self.server.run(|remote| remote.run_all(&types))?) {
            if Refused::of(&reply).is_some_and(|it| is_denied_key(&it.0)) {
                self.survey.totals.denied_keys += 1;
                continue;
            }
            self.survey.totals.keys += 1;
            let type_name: String = parsed(reply)?;
            if let Some(detail) = problems::blocker(&type_name) {
                self.note(Problem::BlocksMigration, key, 0, detail.into());
            }
            filters.extend(
                self.server.remote.module.for_type(&type_name).map(|commands| (&key[..], commands)),
            );
        }
        for ((key, _), state) in
            filters.iter().zip(self.server.run(|remote| remote.states(&filters))?)
        {
            match state {
                State::Missing => continue,
                State::HalfLoaded => {
                    self.note(Problem::HalfLoaded, key, 0, "chunks are missing".into())
                }
                State::Whole(stats) => {
                    self.survey.totals.bytes += stats.bytes;
                    for (problem, detail) in problems::of_filter(&stats, self.limits) {
                        self.note(problem, key, stats.bytes, detail);
                    }
                }
            }
            self.survey.totals.filters += 1;
            if let Some(name) = filter_of_shard(key) {
                self.shards.entry(name.into()).or_default().insert(key.to_vec());
            }
        }
        Ok(())
    }

    /// Starts from the shards, because asking every hash whether it lists any would disturb eviction.
    fn check_shards(mut self) -> Result<()> {
        for (name, seen) in std::mem::take(&mut self.shards) {
            let listed = self.server.run(|remote| remote.shards_of(&name))?.unwrap_or_default();
            let found = self.server.run(|remote| remote.commands_for(&listed))?;
            let missing = found.iter().filter(|c| c.is_none()).count();
            // A load may have swapped the shards just now.
            if missing > 0
                && self.server.run(|remote| remote.shards_of(&name))?.as_ref() == Some(&listed)
            {
                let detail = format!("{missing} of {} shards are gone", listed.len());
                self.note(Problem::MissingShard, &name, 0, detail);
            }
            for key in seen.difference(&listed.into_iter().collect()) {
                // A shard with a TTL belongs to an upload, which may have been swapped in meanwhile.
                if self.server.ask::<i64>(command("TTL", key), key)? == -1
                    && !self
                        .server
                        .run(|remote| remote.shards_of(&name))?
                        .unwrap_or_default()
                        .contains(key)
                {
                    let detail = format!("once a shard of {}", shown(&name));
                    self.note(Problem::StrayShard, key, 0, detail);
                }
            }
        }
        Ok(())
    }
}
