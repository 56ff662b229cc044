//! The lines that one read gave, and the items in them.

use std::borrow::Cow;
use std::ops::Range;

use ironbloom::forms::Form;

use super::items::Items;

/// The items that one form found in a batch.
pub struct Reading {
    form: Form,
    pub items: Items,
    /// For each line, where its items end. It has none if its cell is empty, say.
    pub(super) ends: Vec<usize>,
}

impl Reading {
    pub(super) fn new(form: Form) -> Self {
        Self { form, items: Items::default(), ends: Vec::new() }
    }

    /// For each line, the `answers` for its own items.
    pub fn by_line<'a, T>(&self, answers: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &answers[std::mem::replace(&mut start, end)..end])
    }
}

pub struct Batch<'a> {
    pub(super) text: &'a [u8],
    /// The lines that could be read, and are not blank, comments or headings.
    pub(super) lines: &'a [Range<usize>],
    pub(super) is_json: bool,
    pub(super) readings: &'a [Reading],
    /// The lines that fit none of the forms that were asked for, except `lines`: each one's index,
    /// and the cause.
    pub doubts: &'a [(usize, String)],
    /// The row that names a table's columns, if it comes before these lines.
    pub header: Option<&'a [u8]>,
    /// The file and the line at which it starts.
    pub start: String,
}

impl Batch<'_> {
    pub fn reading(&self, form: Form) -> &Reading {
        self.readings.iter().find(|reading| reading.form == form).expect("it was asked for")
    }

    /// Each line as it was written, without its line ending. A record of JSON is put on one line.
    pub fn lines(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        self.lines.iter().map(|span| match &self.text[span.clone()] {
            record if self.is_json && memchr::memchr2(b'\r', b'\n', record).is_some() => {
                let lines = record.split(|byte| b"\r\n".contains(byte));
                lines.flat_map(<[u8]>::trim_ascii).copied().collect()
            }
            line => Cow::Borrowed(line),
        })
    }
}
