//! What a file held, what was left out of it, and whether it can be trusted as a whole list.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::batch::Items;
use crate::terminal::{self, counted, excerpt};

/// Enough to show a wrong form or column at a glance.
const FIRST_ITEMS: usize = 5;

/// Why a line gave no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Blank,
    Comment,
    Heading,
    Local,
    Address,
    Exception,
    PartialRule,
    Unreadable,
}

impl Skip {
    /// Whether the line is only there for a reader of the file.
    pub fn is_layout(self) -> bool {
        matches!(self, Self::Blank | Self::Comment | Self::Heading)
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Comment => "comment",
            Self::Heading => "heading",
            Self::Local => "localhost or its kin",
            Self::Address => "an address, not a name",
            Self::Exception => "adblock exception",
            Self::PartialRule => "not a rule for a whole host",
            Self::Unreadable => "not a domain name",
        }
    }
}

/// The lines of one sort, and the first of them.
struct Sighting {
    count: u64,
    number: u64,
    text: String,
}

pub struct Tally {
    name: String,
    lines: u64,
    lines_taken: u64,
    pub items: u64,
    first_items: Vec<String>,
    skipped: BTreeMap<Skip, Sighting>,
    other_encoding: Option<Sighting>,
    /// The last line, if it has no end and cannot be read.
    fragment: Option<Sighting>,
}

impl Tally {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            lines: 0,
            lines_taken: 0,
            items: 0,
            first_items: Vec::new(),
            skipped: BTreeMap::new(),
            other_encoding: None,
            fragment: None,
        }
    }

    fn line(&self, number: u64) -> String {
        format!("{}, line {number}", self.name)
    }

    pub(super) fn next_line(&self) -> String {
        self.line(self.lines + 1)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.lines_taken == 0 && self.skipped.keys().all(|&skip| skip == Skip::Blank)
    }

    fn sighting(&self, line: &[u8]) -> Sighting {
        Sighting { count: 1, number: self.lines + 1, text: excerpt(line) }
    }

    #[inline]
    pub(super) fn note_line(
        &mut self,
        line: &[u8],
        skip: Option<Skip>,
        lines: u64,
        is_unended: bool,
    ) {
        match skip {
            None => self.lines_taken += 1,
            Some(skip) => self.note_skip(line, skip, is_unended),
        }
        self.lines += lines;
    }

    fn note_skip(&mut self, line: &[u8], skip: Skip, is_unended: bool) {
        match self.skipped.get_mut(&skip) {
            Some(sighting) => sighting.count += 1,
            None => _ = self.skipped.insert(skip, self.sighting(line)),
        }
        if is_unended && matches!(skip, Skip::Unreadable | Skip::Address) {
            self.fragment = Some(self.sighting(line));
        }
    }

    pub(super) fn note_other_encoding(&mut self, line: &[u8]) {
        if self.other_encoding.is_none() {
            self.other_encoding = Some(self.sighting(line));
        }
    }

    pub(super) fn note_items(&mut self, items: &Items) {
        self.items += items.len() as u64;
        let wanted = FIRST_ITEMS - self.first_items.len();
        self.first_items.extend(items.iter().take(wanted).map(excerpt));
    }

    fn encoding_problem(&self) -> Option<String> {
        self.other_encoding.as_ref().map(|Sighting { number, text, .. }| {
            format!(
                "{}: {text} is not UTF-8; name the file's encoding, as in --encoding windows-1252",
                self.line(*number)
            )
        })
    }

    /// Refuses a file that must not become a filter.
    pub fn check_sound(&self) -> Result<()> {
        ensure!(!self.is_blank(), "{}: the input is empty", self.line(self.lines.max(1)));
        if let Some(problem) = self.encoding_problem() {
            bail!(problem);
        }
        let unreadable = self.skipped.get(&Skip::Unreadable);
        if let Some(Sighting { count, number, text }) =
            unreadable.filter(|s| s.count > self.lines_taken)
        {
            bail!(
                "{}: {text} is not a domain name, and the input is mostly unreadable ({count} of {}). \
                 For a CSV file, give --column",
                self.line(*number),
                counted(count + self.lines_taken, "line"),
            );
        }
        if let Some(Sighting { number, text, .. }) = &self.fragment {
            bail!("{}: the input is cut short, at {text}", self.line(*number));
        }
        Ok(())
    }

    /// For the verbs that go on past a line that they cannot read.
    pub fn warn_of_unread_lines(&self) {
        self.encoding_problem().into_iter().for_each(terminal::warn);
        if let Some(sighting) = self.skipped.get(&Skip::Unreadable) {
            terminal::warn(format_args!("{}: {}", self.name, skipped(Skip::Unreadable, sighting)));
        }
    }

    pub fn report(&self) -> String {
        let (items, lines) = (counted(self.items, "item"), counted(self.lines, "line"));
        let mut report = vec![format!("{}: read {items} from {lines}", self.name)];
        if self.items > 0 {
            report.push(format!("first items: {}", self.first_items.join(", ")));
        }
        report.extend(self.skipped.iter().map(|(&skip, sighting)| skipped(skip, sighting)));
        report.join("\n  ")
    }
}

fn skipped(skip: Skip, Sighting { count, number, text }: &Sighting) -> String {
    let summary = format!("skipped {}: {}", counted(*count, "line"), skip.reason());
    if skip == Skip::Blank { summary } else { format!("{summary} (line {number}: {text})") }
}
