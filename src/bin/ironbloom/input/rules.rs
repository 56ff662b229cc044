//! Turns the rules of several files of hosts into the entries and exceptions of one list.
//!
//! A name is listed if, in any one file, the rule that wins for it is an entry, and no file of
//! `--except` covers it. A filter knows neither files nor ranks: there, the narrowest exception or
//! reinstated entry decides. So the verdict is worked out at each name that has a rule, and stored
//! wherever it differs from the verdict around that name.
//!
//! Only the rules above or below an exception can matter, but that exception may come last. So all
//! wait in a file, and just those are read back into memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result};
use ironbloom::forms::{Entry, Form, Scope, Scopes};
use tempfile::SpooledTempFile;

use super::items::{Rank, Role, Standing};

/// Rules up to this size need no file.
const MEMORY_BYTES: usize = 32 << 20;

/// Of two that cover the same names, an entry comes later, and so wins a tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rule {
    is_entry: bool,
    rank: Rank,
    file: u32,
}

/// The rules for each scope and name.
type Contested = HashMap<(Scope, Vec<u8>), BTreeSet<Rule>>;

pub struct Rules {
    /// It has no name, so nothing is left of it however the process ends.
    waiting: BufWriter<SpooledTempFile>,
    /// Each is a file, and the id of a rule in it.
    cancelled: HashSet<(u32, u64)>,
    has_ids: bool,
    /// The names of the files' own exceptions, and those together with the names above them.
    excepted: HashSet<Vec<u8>>,
    excepted_or_above: HashSet<Vec<u8>>,
}

fn no_room() -> String {
    format!("cannot keep the rules in {}; set TMPDIR", tempfile::env::temp_dir().display())
}

fn name_and_above(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'.', name).map(|dot| &name[dot + 1..]).chain([name])
}

impl Rule {
    /// What the rule is to the list whatever the other rules are, unless one cancels it.
    fn role(self) -> Option<Role> {
        match self.rank {
            Rank::Except => Some(Role::Exception),
            _ => self.is_entry.then_some(Role::Entry),
        }
    }
}

impl Rules {
    pub fn new() -> Self {
        Self {
            waiting: BufWriter::new(SpooledTempFile::new(MEMORY_BYTES)),
            cancelled: HashSet::new(),
            has_ids: false,
            excepted: HashSet::new(),
            excepted_or_above: HashSet::new(),
        }
    }

    /// Takes a rule, and gives its role in the list if no later line can change that.
    #[inline]
    pub fn keep(
        &mut self,
        file: u32,
        role: Role,
        Standing { rank, id, cancels }: Standing,
        Entry { scope, key }: Entry,
    ) -> Result<Option<Role>> {
        if cancels {
            self.cancelled.insert((file, id));
            return Ok(None);
        }
        let rule = Rule { is_entry: role == Role::Entry, rank, file };
        if rule.role().is_none() && self.excepted.insert(key.to_vec()) {
            self.excepted_or_above.extend(name_and_above(key).map(Vec::from));
        }
        self.has_ids |= id != 0;
        let length = u8::try_from(key.len()).expect("only hosts have rules");
        let head = [length, scope.0, rule.is_entry.into(), rank as u8];
        let record = [&head[..], &file.to_le_bytes(), &id.to_le_bytes(), key];
        record.iter().try_for_each(|field| self.waiting.write_all(field)).with_context(no_room)?;
        Ok(rule.role().filter(|_| id == 0))
    }

    /// Hands over the rest of the list, and says how many entries were cancelled.
    pub fn settle(mut self, mut take: impl FnMut(Role, Entry) -> Result<()>) -> Result<u64> {
        if !self.has_ids && self.excepted.is_empty() {
            return Ok(0);
        }
        self.waiting.rewind().with_context(no_room)?;
        let mut waiting = BufReader::new(self.waiting.get_mut());
        let (mut contested, mut key, mut cancelled) = (Contested::new(), Vec::new(), 0);
        while !waiting.fill_buf()?.is_empty() {
            let (mut head, mut file, mut id) = ([0; 4], [0; 4], [0; 8]);
            [&mut head[..], &mut file, &mut id]
                .into_iter()
                .try_for_each(|it| waiting.read_exact(it))?;
            let [length, scope, is_entry, rank] = head;
            key.resize(length.into(), 0);
            waiting.read_exact(&mut key)?;
            let (file, id) = (u32::from_le_bytes(file), u64::from_le_bytes(id));
            let rule = Rule { is_entry: is_entry == 1, rank: Rank::ALL[usize::from(rank)], file };
            if self.cancelled.contains(&(file, id)) {
                cancelled += u64::from(rule.is_entry);
                continue;
            }
            if let Some(role) = rule.role().filter(|_| id != 0) {
                take(role, Entry { scope: Scope(scope), key: &key })?;
            }
            if self.excepted_or_above.contains(&key)
                || name_and_above(&key).any(|name| self.excepted.contains(name))
            {
                contested.entry((Scope(scope), key.clone())).or_default().insert(rule);
            }
        }
        for ((scope, key), own) in &contested {
            let entry = Entry { scope: *scope, key };
            let wider = wider_rules(entry, &contested);
            match (is_listed(wider.iter()), is_listed(wider.iter().chain(own))) {
                (None | Some(true), Some(false)) => take(Role::Exception, entry)?,
                (Some(false), Some(true)) => take(Role::Reinstated, entry)?,
                _ => {}
            }
        }
        Ok(cancelled)
    }
}

/// The rules that cover all that the entry does and more, from the widest on.
fn wider_rules(entry: Entry, contested: &Contested) -> Vec<Rule> {
    let mut rules = Vec::new();
    Form::Domains.candidates(entry.key, &Scopes::from_bytes([u8::MAX; 32]), |wider| {
        if wider.scope != Scope::EXACT && wider != entry {
            rules.extend(contested.get(&(wider.scope, wider.key.to_vec())).into_iter().flatten());
        }
    });
    rules
}

/// The verdict on a name that has these rules, from the widest on. With none, there is none.
fn is_listed<'a>(rules: impl Iterator<Item = &'a Rule>) -> Option<bool> {
    let mut winners = BTreeMap::new();
    for rule in rules {
        if rule.rank == Rank::Except {
            return Some(false);
        }
        let winner = winners.entry(rule.file).or_insert(rule);
        if rule.rank.beats_wider(winner.rank) {
            *winner = rule;
        }
    }
    winners.values().map(|winner| winner.is_entry).max()
}
