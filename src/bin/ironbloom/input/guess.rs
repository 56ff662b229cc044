//! Which form a list is plainly in, whatever it was given as.

use ironbloom::forms::Form;

use super::items::Items;
use super::skip::Skip;
use super::syntax::{Line, Purpose, Syntax, split_before, unquoted};

/// The lines that are looked at, besides comments.
const SAMPLE: u32 = 200;

pub struct Guess {
    /// The strictest form comes first, because an address is also a valid host.
    forms: [Candidate; 3],
    sampled: u32,
    quoted: u32,
    /// Whether the first line opens a list in brackets, and whether the latest closes one.
    brackets: (bool, bool),
    items: Items,
}

struct Candidate {
    syntax: Syntax,
    fitting: u32,
    unfitting: u32,
}

impl Default for Guess {
    fn default() -> Self {
        let candidate =
            |form| Candidate { syntax: Syntax::new(form, Purpose::List), fitting: 0, unfitting: 0 };
        let forms = [Form::Hex, Form::Ips, Form::Domains].map(candidate);
        Self { forms, sampled: 0, quoted: 0, brackets: (false, false), items: Items::default() }
    }
}

impl Guess {
    #[inline]
    pub fn note(&mut self, line: Line) {
        self.brackets.1 = line.text.ends_with(b"]");
        if self.sampled < SAMPLE {
            self.try_forms(line);
        }
    }

    fn try_forms(&mut self, line: Line) {
        let text = line.text;
        let item = text.strip_suffix(b",").unwrap_or(text);
        self.quoted += u32::from(unquoted(item) != item);
        if let (0, [b'[', rest @ ..]) = (self.sampled, text) {
            let (inside, end) = split_before(rest, b"]");
            let has_several = inside.iter().any(|byte| b" ,".contains(byte));
            self.brackets.0 = end.is_empty() || end == b"]" && has_several;
        }
        // Long numbers are more likely ids, and URLs and mail addresses are meant whole.
        let first = split_before(text, b" \t").0;
        let is_meant_whole = text.iter().all(u8::is_ascii_digit)
            || !first.starts_with(b"@") && first.contains(&b'@')
            || !first.starts_with(b"|") && memchr::memmem::find(first, b"://").is_some();
        let mut is_remark = false;
        for Candidate { syntax, fitting, unfitting } in &mut self.forms {
            match syntax.take(line, &mut self.items) {
                Ok(()) if !is_meant_whole => *fitting += 1,
                Ok(()) | Err(Skip::Unreadable(_)) => *unfitting += 1,
                Err(skip) => is_remark |= skip.is_layout(),
            }
        }
        self.items.truncate(0);
        self.sampled += u32::from(!is_remark);
    }

    /// Why the lines are unlikely to be meant as they are, if so.
    pub fn doubt(&self) -> Option<&'static str> {
        if self.brackets == (true, true) {
            return Some("this is a list in brackets, but not JSON; give one item a line");
        }
        // As `jq` prints strings, and as some programs save a column.
        (2 * self.quoted > self.sampled)
            .then_some("most items are in quotes; give --column to read them as CSV")
    }

    /// The form that reads nine lines in ten.
    pub fn form(&self) -> Option<Form> {
        let fits = |it: &&Candidate| it.fitting > 0 && it.fitting >= 9 * it.unfitting;
        self.forms.iter().find(fits).map(|candidate| candidate.syntax.form)
    }
}
