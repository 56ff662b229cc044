//! One file's lines, each turned into items or skipped for a reason.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ironbloom::forms::Form;
use ironbloom::raw::trimmed;

use super::batch::{Batch, Reading};
use super::items::Role;
use super::json::Json;
use super::options::Input;
use super::packing;
use super::rows::Rows;
use super::skip::Skip;
use super::syntax::{Line, Purpose, Syntax, is_local, is_plain, worst};
use super::table::Table;
use super::tally::{Source, Tally};
use super::text::{Ends, Text};

/// A column's name is shorter than any usual digest.
const MAX_HEADER_BYTES: usize = 31;
/// A fixed size, so that a list means the same however a pipe delivers it.
const PREVIEW_BYTES: usize = 64 << 10;
const REMARK: Skip = Skip::Unreadable("the cell holds a remark");
const PADDED: Skip = Skip::Refused(
    "check would trim the white space around this string; to keep it, give --field with --exact",
);

pub struct Reader<'a> {
    input: &'a Input,
    forms: &'a [Form],
    purpose: Purpose,
    syntaxes: Vec<Syntax>,
    /// None until the first lines have shown what the file is.
    rows: Option<Rows>,
    /// Whether the batch may have badly encoded text. Nearly every batch is plain ASCII, and then its
    /// lines need no check.
    is_doubtful: bool,
    header: Option<Range<usize>>,
    lines: Vec<Range<usize>>,
    readings: Vec<Reading>,
    doubts: Vec<(usize, String)>,
    pub tally: Tally,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a Input, forms: &'a [Form], purpose: Purpose, name: String) -> Self {
        Self {
            input,
            forms,
            purpose,
            syntaxes: forms.iter().map(|&form| Syntax::new(form, purpose)).collect(),
            rows: None,
            is_doubtful: false,
            header: None,
            lines: Vec::new(),
            readings: forms.iter().map(|&form| Reading::new(form)).collect(),
            doubts: Vec::new(),
            tally: Tally::new(name, forms[0]),
        }
    }

    pub fn is_json(&self) -> bool {
        self.tally.source == Source::Json
    }

    /// The whole lines that `text` holds, and how many bytes they take.
    pub fn batch<'b>(&'b mut self, text: &'b Text) -> Result<(Batch<'b>, usize)> {
        self.lines.clear();
        self.doubts.clear();
        for reading in &mut self.readings {
            reading.items.truncate(0);
            reading.ends.clear();
        }
        let start = self.tally.next_line();
        let ends = Ends { at_lone_cr: !self.input.exact, at_end_of_text: text.has_ended };
        let used = self.read_lines(&text.held, ends).with_context(|| self.tally.next_line())?;
        if self.purpose == Purpose::List {
            self.tally.note_entries(&self.readings[0].items);
        }
        let is_json = self.is_json();
        let (text, lines, readings, doubts) =
            (&text.held, &self.lines, &self.readings, &self.doubts);
        let header = self.header.take().map(|span| &text[span]);
        Ok((Batch { text, lines, is_json, readings, doubts, header, start }, used))
    }

    fn read_lines(&mut self, text: &[u8], ends: Ends) -> Result<usize> {
        let is_checked = !self.input.exact;
        if self.rows.is_none() || self.tally.lines == 0 {
            packing::refuse_others(text)?;
        }
        if is_checked && self.tally.is_blank() {
            refuse_other_formats(text)?;
        }
        if self.rows.is_none() {
            self.rows = self.begin(text, ends)?;
        }
        let Some(mut rows) = self.rows.take() else { return Ok(0) };
        self.is_doubtful = is_checked
            && !self.is_json()
            && !(text.is_ascii() && memchr::memchr(0, text).is_none());
        let mut start = 0;
        while let Some(extent) = rows.next(&text[start..], ends)? {
            let span = start..start + extent.without_end;
            let (row, is_unended) = (&text[span.clone()], extent.with_end == extent.without_end);
            match &mut rows {
                Rows::Lines => self.read_row(None, row, span, is_unended)?,
                Rows::Table(table) => self.read_row(Some(table), row, span, is_unended)?,
                Rows::Json(json) if json.is_punctuation() => {}
                Rows::Json(json) => self.read_values(json, row, span),
            }
            self.tally.lines += extent.lines;
            start += extent.with_end;
        }
        self.rows = Some(rows);
        Ok(start)
    }

    /// Works out what the file is from its start. Gives `None` if more text is needed.
    fn begin(&mut self, text: &[u8], ends: Ends) -> Result<Option<Rows>> {
        let rows = Rows::find(self.input, self.forms, self.purpose, text, ends)?;
        match rows {
            Some(Rows::Table(_)) => self.tally.source = Source::Table,
            Some(Rows::Json(_)) => self.tally.source = Source::Json,
            Some(Rows::Lines) if self.purpose == Purpose::List && self.forms == [Form::Domains] => {
                // A later line may tell what an earlier one means.
                match text.get(..PREVIEW_BYTES).or(ends.at_end_of_text.then_some(text)) {
                    Some(start) => self.syntaxes[0].domains.adblock.preview(start),
                    None => return Ok(None),
                }
            }
            _ => {}
        }
        Ok(rows)
    }

    #[inline]
    fn read_row(
        &mut self,
        table: Option<&mut Table>,
        line: &[u8],
        span: Range<usize>,
        is_unended: bool,
    ) -> Result<()> {
        if self.is_doubtful {
            ensure!(!line.contains(&0), NOT_TEXT);
            // The decoder puts this in place of an incomplete character.
            ensure!(
                !(is_unended && line.ends_with("\u{fffd}".as_bytes())),
                "the text is cut short"
            );
        }
        // Until a row has the column, the next could be a header that nobody has named.
        let may_be_header = table.as_ref().is_some_and(|table| !table.has_begun)
            && !self.forms.iter().copied().all(is_plain);
        let taken = table.map_or(Ok(Ok(line)), |table| table.cell(line))?.and_then(|cell| {
            let text = if self.input.exact { cell } else { trimmed(cell) };
            if text.is_empty() {
                return Err(Skip::Blank);
            }
            if may_be_header && is_column_name(text) {
                return Err(Skip::Header);
            }
            let is_indented = matches!(cell, [b' ' | b'\t', ..]);
            self.take(line, Line { text, is_indented, is_unended })
        });
        self.end_row(line, span, taken.err(), is_unended);
        Ok(())
    }

    /// JSON says exactly where a string ends, so none is trimmed.
    fn read_values(&mut self, json: &Json, row: &[u8], span: Range<usize>) {
        let are_plain = self.forms.iter().copied().all(is_plain);
        let taken = json.values(row, self.forms.contains(&Form::Keys)).map(|value| {
            let text = &*value?;
            if !are_plain && trimmed(text).iter().any(|byte| b"\r\n".contains(byte)) {
                return Err(Skip::Unreadable("the value has several lines"));
            }
            if self.purpose == Purpose::List && !self.input.exact && is_padded(self.forms[0], text)
            {
                return Err(PADDED);
            }
            match self.take(row, Line { text, is_indented: false, is_unended: false }) {
                Err(Skip::Blank) => Err(Skip::NoValue),
                Err(skip) if skip.is_layout() && self.purpose == Purpose::Questions => Err(REMARK),
                taken => taken,
            }
        });
        let skip = worst(taken).unwrap_or(Err(Skip::NoValue)).err();
        if self.purpose == Purpose::Questions && skip.is_some_and(Skip::is_unread) {
            // A record is answered whole or not at all.
            self.doubts.pop_if(|(place, _)| *place == self.lines.len());
            for Reading { items, ends, .. } in &mut self.readings {
                items.truncate(ends.last().copied().unwrap_or(0));
            }
        }
        self.end_row(row, span, skip, false);
    }

    #[inline]
    fn end_row(&mut self, line: &[u8], span: Range<usize>, skip: Option<Skip>, is_unended: bool) {
        match skip {
            _ if self.purpose == Purpose::List => {}
            Some(Skip::Header) => self.header = Some(span),
            Some(skip) if skip.is_layout() => {}
            Some(skip) if skip.is_unread() => self.tally.warn_if_first(line, skip),
            _ => {
                self.lines.push(span);
                self.readings.iter_mut().for_each(|reading| reading.ends.push(reading.items.len()));
            }
        }
        self.tally.note_line(line, skip, is_unended);
    }

    /// With several forms, a line need fit only one. A digest, for example, is simply absent from a
    /// list of addresses.
    #[inline]
    fn take(&mut self, row: &[u8], line: Line) -> Result<(), Skip> {
        if self.purpose == Purpose::List && !self.input.exact {
            self.tally.guess.note(line);
        }
        if self.forms.len() == 1 {
            return self.take_as(0, row, line);
        }
        let (mut as_plain, mut best) = (None, None);
        for (place, &form) in self.forms.iter().enumerate() {
            match self.take_as(place, row, line) {
                taken if is_plain(form) => as_plain = Some(taken),
                taken => best = best.into_iter().chain([taken]).min(),
            }
        }
        match (as_plain, best.unwrap_or(Ok(()))) {
            (Some(Ok(())), Err(skip)) => {
                // Any text fits the form `lines`, so fitting it does not show that the line was
                // understood.
                let place = self.lines.len();
                if skip.is_unread() && self.doubts.last().is_none_or(|(last, _)| *last != place) {
                    self.doubts.push((place, self.tally.complaint(row, skip)));
                }
                Ok(())
            }
            (_, taken) => taken,
        }
    }

    #[inline]
    fn take_as(&mut self, place: usize, row: &[u8], line: Line) -> Result<(), Skip> {
        let (syntax, items) = (&mut self.syntaxes[place], &mut self.readings[place].items);
        let before = items.len();
        let mut taken = syntax.take(line, items);
        // Bytes that are not text do harm only in an item: a comment or another column may have them.
        let is_item = is_plain(syntax.form) || matches!(taken, Err(Skip::Unreadable(_)));
        if self.is_doubtful && is_item && str::from_utf8(line.text).is_err() {
            taken = Err(Skip::OtherEncoding);
        }
        // A cell such as `#N/A` does not make a comment of its row.
        if taken == Err(Skip::Comment) && trimmed(row).first() != line.text.first() {
            taken = Err(REMARK);
        }
        if self.purpose == Purpose::Questions {
            if items
                .entries(before)
                .any(|(role, standing, _)| role != Role::Entry || standing.cancels)
            {
                taken = Err(Skip::Unreadable("an exception, which asks nothing"));
            }
            if taken.is_err() {
                items.truncate(before);
            }
        }
        taken
    }
}

/// Whether trimming would make another item of the text.
fn is_padded(form: Form, text: &[u8]) -> bool {
    trimmed(text).len() < text.len() && form.spell(text) != form.spell(trimmed(text))
}

/// A cell with a dot or a colon is more likely a misspelt item.
fn is_column_name(cell: &[u8]) -> bool {
    cell.len() <= MAX_HEADER_BYTES
        && !cell.iter().any(|byte| b".:".contains(byte))
        && !cell.iter().all(u8::is_ascii_hexdigit)
        && !is_local(cell)
}

const NOT_TEXT: &str = "this is not text, for it holds a zero byte. Unpack an archive other than \
    gzip or zstd, save a spreadsheet as CSV, give --encoding utf-16le for UTF-16 with no byte-order mark, \
    or give --exact to take any bytes";

/// Recognises the start of a failed download, or of the wrong type of file.
fn refuse_other_formats(text: &[u8]) -> Result<()> {
    let text = text.trim_ascii_start();
    let start = text[..text.len().min(16)].to_ascii_lowercase();
    let tags: [&[u8]; 6] = [b"<!doctype", b"<html", b"<head", b"<body", b"<h1", b"<?xml"];
    if tags.iter().any(|tag| start.starts_with(tag)) {
        bail!("this is an HTML or XML page, not a list");
    }
    ensure!(!start.contains(&0), NOT_TEXT);
    Ok(())
}
