//! A whole list for `load`: its entries, its exceptions, and a summary of what was read.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::mpsc;
use std::{panic, thread};

use anyhow::{Result, ensure};
use ironbloom::forms::domains::Reach;
use ironbloom::forms::{Entry, Form, Scope};

use super::items::{Items, Rank, Role, Standing};
use super::options::Input;
use super::rules::Rules;
use super::syntax::Purpose;
use super::table::Column;
use super::tally::Tally;
use crate::terminal::{counted, excerpt};

/// More than the number of top-level domains that exist.
const MAX_TOP_LEVEL_DOMAINS: usize = 2000;
/// How far the thread that reads may get ahead of the one that takes the entries.
const BATCHES_AHEAD: usize = 32;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    input: Input,
    /// Let every name of the list cover the names below it
    #[arg(long)]
    subdomains: bool,
    /// Items that must read absent, such as an allow list. It may be given several times
    #[arg(long, value_name = "FILE")]
    except: Vec<PathBuf>,
    /// The column of those files [default: that of --column, if they have it]
    #[arg(long, value_name = "N|NAME", requires = "except")]
    except_column: Option<Column>,
}

impl List {
    pub fn form(&self) -> Form {
        self.input.form.unwrap_or_default()
    }

    pub fn has_exceptions(&self) -> bool {
        !self.except.is_empty()
    }

    /// Refuses what can be refused before anything is read or created.
    pub fn check(&self) -> Result<()> {
        let form = self.form();
        ensure!(!self.subdomains || form == Form::Domains, "--subdomains is for --as domains");
        if let Some(exceptions) = self.exceptions() {
            let is_piped = |input: &Input| input.paths().any(|path| path.is_none());
            let is_shared = is_piped(&self.input) && is_piped(&exceptions);
            ensure!(!is_shared, "standard input cannot be both the list and its exceptions");
            exceptions.check()?;
        }
        self.input.check()
    }

    fn exceptions(&self) -> Option<Input> {
        let has_own_column = self.except_column.is_some();
        self.has_exceptions().then(|| Input {
            files: self.except.clone(),
            column: self.except_column.clone().or(self.input.column.clone()),
            delimiter: self.input.delimiter.filter(|_| !has_own_column),
            field: self.input.field.clone().filter(|_| !has_own_column),
            may_be_plain: !has_own_column,
            ..self.input
        })
    }

    /// Hands over the entries and exceptions, in any order and with repeats. After an error, which
    /// may come last, they are not the whole list.
    pub fn read(
        &self,
        is_forced: bool,
        mut take: impl FnMut(Role, Entry) -> Result<()>,
    ) -> Result<Summary> {
        let (form, mut top_level_domains) = (self.form(), BTreeSet::new());
        let mut take = |role, entry: Entry| {
            let is_notable = form == Form::Domains && covers_top_level_domain(entry);
            if is_notable && role == Role::Entry && top_level_domains.len() < MAX_TOP_LEVEL_DOMAINS
            {
                top_level_domains.insert(excerpt(entry.key));
            }
            take(role, entry)
        };
        let mut rules = Rules::new();
        let mut take_rule = |file: usize, role, standing, entry: Entry| {
            let role = match form {
                Form::Domains => rules.keep(file as u32, role, standing, entry)?,
                _ => Some(role),
            };
            role.map_or(Ok(()), |role| take(role, entry))
        };
        let mut tallies = read_rules(&self.input, form, |file, role, standing, mut entry| {
            if self.subdomains && role == Role::Entry && entry.scope == Scope::EXACT {
                entry = Reach::NameAndBelow.of(entry.key);
            }
            take_rule(file, role, standing, entry)
        })?;
        tallies.iter().try_for_each(Tally::check_has_items)?;
        if let Some(exceptions) = self.exceptions() {
            let mut more = read_rules(&exceptions, form, |file, _, standing, entry| {
                let standing = Standing { rank: Rank::Except, ..standing };
                take_rule(tallies.len() + file, Role::Exception, standing, entry)
            })?;
            more.iter_mut().for_each(Tally::call_exceptions);
            tallies.extend(more);
        }
        if !is_forced {
            tallies.iter().try_for_each(Tally::check_mostly_read)?;
        }
        let cancelled = rules.settle(take)?;
        Ok(Summary { tallies, cancelled, top_level_domains })
    }
}

/// Gives `take` each rule and the number of its file, while another thread reads on.
fn read_rules(
    input: &Input,
    form: Form,
    mut take: impl FnMut(usize, Role, Standing, Entry) -> Result<()>,
) -> Result<Vec<Tally>> {
    let (sender, batches) = mpsc::sync_channel::<(usize, Items)>(BATCHES_AHEAD);
    thread::scope(|scope| {
        let reader = scope.spawn(move || {
            input.read(&[form], Purpose::List, true, |file, batch| {
                Ok(sender.send((file, batch.reading(form).items.clone()))?)
            })
        });
        for (file, items) in batches {
            items
                .entries(0)
                .try_for_each(|(role, standing, entry)| take(file, role, standing, entry))?;
        }
        reader.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

#[inline]
fn covers_top_level_domain(entry: Entry) -> bool {
    entry.scope != Scope::EXACT && !entry.key.contains(&b'.')
}

/// What each file held, and what is worth knowing about them all.
pub struct Summary {
    tallies: Vec<Tally>,
    cancelled: u64,
    top_level_domains: BTreeSet<String>,
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.tallies.iter().map(Tally::report).collect();
        if self.cancelled > 0 {
            lines.push(format!("badfilter cancelled {}", counted(self.cancelled, "rule")));
        }
        if !self.top_level_domains.is_empty() {
            let names: Vec<_> = self.top_level_domains.iter().map(String::as_str).collect();
            let domains = counted(names.len() as u64, "whole top-level domain");
            lines.push(format!("the list covers {domains}: {}", names.join(", ")));
        }
        f.write_str(&lines.join("\n"))
    }
}
