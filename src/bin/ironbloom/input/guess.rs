//! Which form a list is plainly in, whatever it was given as.

use ironbloom::forms::Form;

use super::items::Items;
use super::skip::Skip;
use super::syntax::{Line, Purpose, Syntax, split_before};

/// The lines that are looked at, besides comments.
const SAMPLE: u32 = 200;

pub struct Guess {
    /// The strictest form comes first, because an address is also a valid host.
    forms: [Candidate; 3],
    sampled: u32,
    has_unquoted: bool,
    items: Items,
}

struct Candidate {
    syntax: Syntax,
    fitting: u32,
    unfitting: u32,
}

impl Guess {
    pub fn new() -> Self {
        let candidate =
            |form| Candidate { syntax: Syntax::new(form, Purpose::List), fitting: 0, unfitting: 0 };
        let forms = [Form::Hex, Form::Ips, Form::Domains].map(candidate);
        Self { forms, sampled: 0, has_unquoted: false, items: Items::default() }
    }

    #[inline]
    pub fn note(&mut self, line: Line) {
        if self.sampled < SAMPLE {
            self.try_forms(line);
        }
    }

    fn try_forms(&mut self, line: Line) {
        let text = line.text;
        self.has_unquoted |= !matches!(text, [b'"', .., b'"'] | [b'"', .., b'"', b',']);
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

    /// As `jq` prints strings, and as some programs save a column.
    pub fn are_all_quoted(&self) -> bool {
        self.sampled > 0 && !self.has_unquoted
    }

    /// The form that reads nine lines in ten.
    pub fn form(&self) -> Option<Form> {
        let fits = |it: &&Candidate| it.fitting > 0 && it.fitting >= 9 * it.unfitting;
        self.forms.iter().find(fits).map(|candidate| candidate.syntax.form)
    }
}
