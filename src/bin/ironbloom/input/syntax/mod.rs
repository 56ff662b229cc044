//! What a line says, in the syntaxes that the lists of each form are written in.
//!
//! A syntax finds the items in a line and says how far they reach. The form spells them.

mod adblock;
mod domains;
mod hex;
mod ips;
mod line;
mod resolvers;
mod zone;

use ironbloom::forms::{Entry, Form};
use ironbloom::raw::trimmed;

pub use domains::is_local;
pub use line::{Line, Purpose, split_before, unquoted, worst};

use super::items::Items;
use super::skip::Skip;
use domains::Domains;
use hex::Digests;
use line::uncommented;

/// Whether any text is an item of the form, so that a line has no syntax.
#[inline]
pub fn is_plain(form: Form) -> bool {
    matches!(form, Form::Lines | Form::Keys)
}

/// Reads the lines of one file, in order.
pub struct Syntax {
    pub form: Form,
    purpose: Purpose,
    pub domains: Domains,
    digests: Digests,
}

impl Syntax {
    pub fn new(form: Form, purpose: Purpose) -> Self {
        Self { form, purpose, domains: Domains::new(purpose), digests: Digests::default() }
    }

    /// Even after an error, it may have taken some of the line's items.
    #[inline]
    pub fn take(&mut self, line: Line, items: &mut Items) -> Result<(), Skip> {
        let clean = || Line { text: trimmed(line.text), ..line };
        match self.form {
            Form::Lines => {
                items.push(Entry::exact(line.text));
                Ok(())
            }
            Form::Keys => Ok(Form::Keys.entries(line.text, |entry| items.push(entry))?),
            Form::Domains => self.domains.take(clean(), items),
            Form::Ips => ips::take(uncommented(clean().text)?, self.purpose, items),
            Form::Hex => self.digests.take(clean(), self.purpose, items),
        }
    }
}
