//! A line of a list of digests: a digest, and then perhaps a count or a note.

use ironbloom::forms::{Entry, Form};

use super::line::{Line, Purpose, split_before, uncommented, unquoted};
use crate::input::items::Items;
use crate::input::skip::Skip;

/// MD5, SHA-1 and the sizes of SHA-2.
const USUAL_DIGITS: [usize; 6] = [32, 40, 56, 64, 96, 128];

#[derive(Default)]
pub struct Digests {
    /// A reusable buffer. The longest lists are in upper case, and the form would allocate for each
    /// of their lines.
    lower_case: Vec<u8>,
    last_digits: usize,
}

impl Digests {
    #[inline]
    pub fn take(&mut self, line: Line, purpose: Purpose, items: &mut Items) -> Result<(), Skip> {
        self.lower_case.clear();
        self.lower_case
            .extend(unquoted(uncommented(line.text)?).iter().map(u8::to_ascii_lowercase));
        let digest = Form::Hex.spell(&self.lower_case)?;
        let last_digits = std::mem::replace(&mut self.last_digits, digest.len());
        let is_cut = line.is_unended && line.text.len() < last_digits;
        if is_cut && purpose == Purpose::List && !USUAL_DIGITS.contains(&digest.len()) {
            return Err(Skip::Unreadable("a digest that is shorter than the one before"));
        }
        items.push(Entry::exact(&digest));
        let note = &self.lower_case[digest.len()..];
        if note.len() >= digest.len().min(USUAL_DIGITS[0]) && has_other(note, &digest) {
            return Err(Skip::Unreadable(
                "two digests: give --column, or put each on its own line",
            ));
        }
        Ok(())
    }
}

/// A second digest may be an item or a note, so it is neither taken nor dropped in silence.
fn has_other(note: &[u8], digest: &[u8]) -> bool {
    let words = split_before(note, b"#").0.split(|byte| b" \t:;,|".contains(byte));
    let mut others = words.filter_map(|word| Form::Hex.spell(unquoted(word)).ok());
    others.any(|it| it != digest && (it.len() == digest.len() || USUAL_DIGITS.contains(&it.len())))
}
