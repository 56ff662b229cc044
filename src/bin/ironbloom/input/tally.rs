//! What a file held, what was left out of it, and whether it can be trusted as a whole list.

use std::mem::discriminant;

use anyhow::{Result, bail, ensure};
use ironbloom::forms::Form;

use super::guess::Guess;
use super::items::{Items, Role};
use super::skip::{Skip, noun};
use super::syntax::is_plain;
use crate::terminal::{self, counted, excerpt};

/// Enough to show a wrong form or column at a glance.
const FIRST_ITEMS: usize = 5;

/// The lines of one sort, and the first of them.
struct Sighting {
    skip: Skip,
    count: u64,
    number: u64,
    text: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Source {
    #[default]
    Lines,
    Table,
    Json,
}

#[derive(Default)]
pub struct Tally {
    name: String,
    form: Form,
    pub(super) source: Source,
    pub(super) guess: Guess,
    pub(super) lines: u64,
    lines_taken: u64,
    items: u64,
    exceptions: u64,
    first_items: Vec<String>,
    skipped: Vec<Sighting>,
    /// The last line, if it has no end and cannot be read.
    fragment: Option<Sighting>,
}

impl Tally {
    pub(super) fn new(name: String, form: Form) -> Self {
        Self { name, form, ..Self::default() }
    }

    fn line(&self, number: u64) -> String {
        format!("{}, line {number}", self.name)
    }

    pub(super) fn next_line(&self) -> String {
        self.line(self.lines + 1)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.lines_taken == 0 && self.skipped.iter().all(|seen| seen.skip == Skip::Blank)
    }

    fn sighting(&self, line: &[u8], skip: Skip) -> Sighting {
        Sighting { skip, count: 1, number: self.lines + 1, text: excerpt(line) }
    }

    /// Whatever the cause that it holds.
    fn place_of(&self, skip: Skip) -> Option<usize> {
        self.skipped.iter().position(|seen| discriminant(&seen.skip) == discriminant(&skip))
    }

    #[inline]
    pub(super) fn note_line(&mut self, line: &[u8], skip: Option<Skip>, is_unended: bool) {
        let Some(skip) = skip else {
            self.lines_taken += 1;
            return;
        };
        match self.place_of(skip) {
            Some(place) => self.skipped[place].count += 1,
            None => {
                self.skipped.push(self.sighting(line, skip));
                self.skipped.sort_by_key(|seen| seen.skip);
            }
        }
        if is_unended && matches!(skip, Skip::Unreadable(_)) {
            self.fragment = Some(self.sighting(line, skip));
        }
    }

    pub(super) fn note_entries(&mut self, items: &Items) {
        for (role, standing, entry) in items.entries(0) {
            match role {
                _ if standing.cancels => {}
                Role::Exception => self.exceptions += 1,
                Role::Entry | Role::Reinstated => {
                    self.items += 1;
                    if self.first_items.len() < FIRST_ITEMS {
                        self.first_items.push(excerpt(&self.form.written(entry)));
                    }
                }
            }
        }
    }

    /// For a file of `--except`.
    pub(super) fn call_exceptions(&mut self) {
        self.exceptions += std::mem::take(&mut self.items);
    }

    /// Why the line at hand cannot be read.
    pub(super) fn complaint(&self, line: &[u8], skip: Skip) -> String {
        self.complaint_of(&self.sighting(line, skip))
    }

    fn complaint_of(&self, Sighting { skip, number, text, .. }: &Sighting) -> String {
        let line = self.line(*number);
        if *skip != Skip::OtherEncoding {
            return format!("{line}: cannot read {text}: {}", skip.reason());
        }
        let may_be_exact = self.takes_any_text();
        let exact =
            if may_be_exact { "give --exact to take its bytes as they are, or " } else { "" };
        format!(
            "{line}: {text} is not UTF-8; {exact}name the file's encoding, as in --encoding windows-1252"
        )
    }

    fn takes_any_text(&self) -> bool {
        is_plain(self.form) && self.source != Source::Json
    }

    /// Refuses a file that must not become a filter.
    pub(super) fn check_sound(&self) -> Result<()> {
        ensure!(!self.is_blank(), "{}: the input is empty", self.line(self.lines.max(1)));
        for seen in self.skipped.iter().rev() {
            match seen.skip {
                Skip::OtherEncoding | Skip::Refused(_) => bail!(self.complaint_of(seen)),
                Skip::Unreadable(_) if seen.count > self.lines_taken => {
                    bail!(self.refusal(seen, "the input is mostly unreadable", &self.advice()))
                }
                _ => {}
            }
        }
        if let Some(doubt) = self.guess.doubt().filter(|_| self.takes_any_text()) {
            bail!("{}: {doubt}, or --exact to take each line as it is", self.name);
        }
        if let Some(Sighting { number, text, skip, .. }) = &self.fragment {
            bail!("{}: the input is cut short, at {text}: {}", self.line(*number), skip.reason());
        }
        Ok(())
    }

    /// A feed that came back empty must not go unnoticed among others.
    pub(super) fn check_has_items(&self) -> Result<()> {
        let advice = if self.exceptions > 0 { "; give exceptions with --except" } else { "" };
        ensure!(self.items > 0, "{}: the input has no items{advice}\n{}", self.name, self.report());
        Ok(())
    }

    /// A list may have a stray line, but many are a syntax that is not understood. The lines that
    /// are left out on purpose count for neither side.
    pub(super) fn check_mostly_read(&self) -> Result<()> {
        let Some(place) = self.place_of(Skip::Unreadable("")) else { return Ok(()) };
        let seen = &self.skipped[place];
        ensure!(
            seen.count * 100 <= (seen.count + self.lines_taken) * 5,
            self.refusal(
                seen,
                "over 5% of the input is unreadable",
                "Give --force to load the rest"
            )
        );
        Ok(())
    }

    fn advice(&self) -> String {
        match (self.other_form(), self.source) {
            (Some(form), _) => format!("It looks like --as {form}"),
            (_, Source::Lines) => "For a CSV file, give --column".into(),
            (_, Source::Table) => "Is it the right column?".into(),
            (_, Source::Json) => "Is it the right field and form?".into(),
        }
    }

    fn refusal(&self, seen: &Sighting, verdict: &str, advice: &str) -> String {
        let Sighting { skip, count, number, text } = seen;
        let cause = match skip.reason() {
            cause if cause.starts_with("not a") => cause.into(),
            cause => format!("not {}: {cause}", noun(self.form)),
        };
        let (line, lines) = (self.line(*number), counted(count + self.lines_taken, "line"));
        format!("{line}: {text} is {cause}; {verdict} ({count} of {lines}). {advice}")
    }

    fn other_form(&self) -> Option<Form> {
        self.guess.form().filter(|&form| form != self.form)
    }

    /// Names the first line of each sort at once, for a pipe may never end.
    pub(super) fn warn_if_first(&self, line: &[u8], skip: Skip) {
        if self.place_of(skip).is_none() {
            terminal::warn(self.complaint(line, skip));
        }
    }

    pub(super) fn unread_lines(&self) -> u64 {
        self.skipped.iter().filter(|seen| seen.skip.is_unread()).map(|seen| seen.count).sum()
    }

    pub(super) fn report(&self) -> String {
        let (items, exceptions) =
            (counted(self.items, "item"), counted(self.exceptions, "exception"));
        let read = match (self.items, self.exceptions) {
            (_, 0) => items,
            (0, _) => exceptions,
            _ => format!("{items} and {exceptions}"),
        };
        let mut report =
            vec![format!("{}: read {read} from {}", self.name, counted(self.lines, "line"))];
        if !self.first_items.is_empty() {
            report.push(format!("first items: {}", self.first_items.join(", ")));
        }
        report.extend(self.skipped.iter().map(|seen| self.skipped_line(seen)));
        // The first lines of a sorted list of hosts may all be addresses.
        report.extend(self.other_form().filter(|_| self.form == Form::Lines).map(|form| {
            let gain = match form {
                Form::Domains => "any spelling, URL or covered name",
                Form::Ips => "any spelling, and the addresses in a range,",
                Form::Lines | Form::Hex | Form::Keys => "either letter case",
            };
            format!("it looks like --as {form}, with which {gain} would match")
        }));
        report.join("\n  ")
    }

    fn skipped_line(&self, Sighting { skip, count, number, text }: &Sighting) -> String {
        let lines = counted(*count, "line");
        match skip {
            Skip::Blank => format!("skipped {lines}: blank"),
            Skip::NoValue => {
                format!("skipped {}: {} (line {number})", counted(*count, "record"), skip.reason())
            }
            // Each has its own cause.
            Skip::Unreadable(_) => {
                format!("skipped {lines}: not {} (line {number}: {text})", noun(self.form))
            }
            _ => format!("skipped {lines}: {} (line {number}: {text})", skip.reason()),
        }
    }
}
