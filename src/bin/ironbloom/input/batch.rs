//! The lines that one read gave, and the items in them.

use std::ops::Range;

/// Items end to end, each followed by LF, which no item holds.
#[derive(Default)]
pub struct Items {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Items {
    /// Returns the copy, for changes that keep its length.
    #[inline]
    pub fn push(&mut self, item: &[u8]) -> &mut [u8] {
        let span = self.bytes.len()..self.bytes.len() + item.len();
        self.bytes.extend_from_slice(item);
        self.bytes.push(b'\n');
        self.spans.push(span.clone());
        &mut self.bytes[span]
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }

    pub fn as_lines(&self) -> &[u8] {
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }
}

/// A line that is not blank, a comment or a heading.
pub struct Line {
    /// Where it is in the text, without its end.
    pub span: Range<usize>,
    /// How many of the items are its own; none if it was skipped.
    pub items: usize,
}

pub struct Batch<'a> {
    pub(super) text: &'a [u8],
    pub(super) lines: &'a [Line],
    pub items: &'a Items,
}

impl Batch<'_> {
    /// Each line as it was written, and whether any of its items has a yes among `answers`.
    pub fn verdicts(&self, mut answers: &[bool]) -> impl Iterator<Item = (&[u8], bool)> {
        self.lines.iter().map(move |line| {
            let own;
            (own, answers) = answers.split_at(line.items);
            (&self.text[line.span.clone()], own.contains(&true))
        })
    }
}
