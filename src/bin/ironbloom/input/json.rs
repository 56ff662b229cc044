//! The values at one path of JSON or JSON Lines, as the text arrives.
//!
//! `serde_json` reads each string and number, and this keeps track of the brackets around them, so
//! that a document need not fit in memory. A *record* is a value at the top level, or an element of
//! an array there.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use serde_core::de::IgnoredAny;
use serde_json::Deserializer;

use super::skip::Skip;
use super::text::{Ends, Extent};
use crate::terminal::excerpt;

const SHOWN_BYTES: usize = 100;
const MAX_DEPTH: usize = 1000;
const EXPONENT: Skip = Skip::Refused("a key with an exponent would not match its digits");

/// Whether a file that starts with this text is JSON, or `None` if more text is needed to tell.
/// `[2001:db8::1]` and `[12:30] a log line` are not.
pub fn starts(text: &[u8]) -> Option<bool> {
    let [open @ (b'[' | b'{'), rest @ ..] = text.trim_ascii_start() else {
        return (!text.trim_ascii().is_empty()).then_some(false);
    };
    let rest = rest.trim_ascii_start();
    let (word, rest) = rest.split_at(rest.iter().position(|byte| !is_in_word(byte))?);
    match (word, rest.trim_ascii_start()) {
        ([], [next, ..]) => Some(b"\"'[]{}".contains(next)),
        _ if *open == b'{' || !is_literal(word) => Some(false),
        (_, [] | [b']']) => None,
        (_, rest) => Some(matches!(rest, [b',', ..] | [b']', b'\r' | b'\n', ..])),
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.".contains(byte)
}

/// A number, `true`, `false` or `null`, or what Python writes for a float that is no number.
fn is_literal(word: &[u8]) -> bool {
    matches!(word, b"NaN" | b"Infinity" | b"-Infinity")
        || serde_json::from_slice::<IgnoredAny>(word).is_ok()
}

/// What may come next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expected {
    #[default]
    Value,
    Key,
    Colon,
    Comma,
    Nothing,
}

/// An array or an object that has begun.
struct Open {
    is_array: bool,
    reached: Option<usize>,
}

#[derive(Default)]
pub struct Json {
    /// Each name, and a dot after it. It is empty for an array of items.
    path: Vec<u8>,
    /// Whether a row is a whole record, rather than one token.
    keeps_records: bool,
    open: Vec<Open>,
    expected: Expected,
    /// How much of the path leads to the next value; `None` if that is off the path.
    reached: Option<usize>,
    /// What has been read of the row at hand.
    row: Extent,
    /// Its tokens that are at the end of the path.
    values: Vec<Range<usize>>,
    ends_empty_record: bool,
    is_record_empty: bool,
    is_within_line: bool,
    has_record: bool,
    has_field: bool,
}

impl Json {
    pub fn new(field: Option<&str>, keeps_records: bool) -> Self {
        Self {
            path: field.map(|field| format!("{field}.").into()).unwrap_or_default(),
            keeps_records,
            reached: Some(0),
            is_record_empty: true,
            ..Self::default()
        }
    }

    /// Whether the row that was just read has no value, and does not end a record without any.
    #[inline]
    pub fn is_punctuation(&self) -> bool {
        self.values.is_empty() && !self.ends_empty_record
    }

    /// The values of the row that was just read, whose text is `row`.
    pub fn values<'a>(
        &self,
        row: &'a [u8],
        are_keys: bool,
    ) -> impl Iterator<Item = Result<Cow<'a, [u8]>, Skip>> {
        self.values.iter().map(move |span| match &row[span.clone()] {
            b"{" => {
                Err(Skip::Refused("the field holds an object; add one of its names to --field"))
            }
            b"true" | b"false" => Err(Skip::Refused("the field holds a boolean")),
            token if str::from_utf8(token).is_err() => Err(Skip::OtherEncoding),
            token @ [b'"', ..] => unescaped(token).ok_or(Skip::Refused("half of a surrogate pair")),
            number if are_keys && memchr::memchr2(b'e', b'E', number).is_some() => Err(EXPONENT),
            number => Ok(number.into()),
        })
    }

    /// Reads the first row of `text`, if all of it is there. If not, the next call goes on with it.
    pub fn next_row(&mut self, text: &[u8], ends: Ends) -> Result<Option<Extent>> {
        if self.row.with_end == 0 {
            self.values.clear();
            self.ends_empty_record = false;
        }
        loop {
            let Some((bytes, lines)) = self.take_token(&text[self.row.with_end..], ends)? else {
                return Ok(None);
            };
            let (end, lines_before) = (self.row.with_end + bytes, self.row.lines);
            self.row = Extent { without_end: end, with_end: end, lines: lines_before + lines };
            self.is_within_line = lines == 0;
            if !(self.keeps_records && self.is_within_record()) {
                return Ok(Some(std::mem::take(&mut self.row)));
            }
        }
    }

    fn is_within_record(&self) -> bool {
        !matches!(self.open[..], [] | [Open { is_array: true, .. }])
    }

    /// Gives the bytes and the line ends of the first token, if all of it is there.
    #[inline]
    fn take_token(&mut self, text: &[u8], ends: Ends) -> Result<Option<(usize, u64)>> {
        use Expected::*;
        let in_array = self.open.last().map(|open| open.is_array);
        let bytes = match (self.expected, text) {
            (_, [] | [b'\r']) if !ends.at_end_of_text => return Ok(None),
            (_, []) => return self.end(),
            (_, [b'\r', b'\n', ..]) => return Ok(Some((2, 1))),
            (_, [b'\r' | b'\n', ..]) => return Ok(Some((1, 1))),
            (_, [b' ' | b'\t', ..]) => text.iter().take_while(|byte| b" \t".contains(byte)).count(),
            // The byte-order mark of a file that was joined on.
            (_, [0xef, 0xbb, 0xbf, ..]) if in_array.is_none() => 3,
            (Colon, [b':', ..]) => {
                self.expected = Value;
                1
            }
            (Comma, [b',', ..]) => {
                self.start_member();
                1
            }
            (Value | Comma, [b']', ..]) if in_array == Some(true) => self.close(),
            (Key | Comma, [b'}', ..]) if in_array == Some(false) => self.close(),
            (Value, [b'{', ..]) if self.path.is_empty() => return self.refuse(text, ends),
            (Value, [bracket @ (b'[' | b'{'), ..]) => {
                ensure!(self.open.len() < MAX_DEPTH, "the JSON is over {MAX_DEPTH} levels deep");
                self.note_value(&text[..1]);
                self.open.push(Open { is_array: *bracket == b'[', reached: self.reached });
                self.start_member();
                1
            }
            (Key | Value, [b'"', ..]) => {
                let mut strings = Deserializer::from_slice(text).into_iter();
                match strings.next() {
                    Some(Ok(IgnoredAny)) => self.take_scalar(&text[..strings.byte_offset()]),
                    Some(Err(error)) if error.is_eof() => {
                        return if ends.at_end_of_text { self.cut_short() } else { Ok(None) };
                    }
                    _ => bail!("{} is not a JSON string", first_line(text)),
                }
            }
            (Value, _) => match text.iter().take_while(|byte| is_in_word(byte)).count() {
                bytes if bytes == text.len() && !ends.at_end_of_text => return Ok(None),
                bytes if is_literal(&text[..bytes]) => self.take_scalar(&text[..bytes]),
                _ => return self.refuse(text, ends),
            },
            _ => return self.refuse(text, ends),
        };
        Ok(Some((bytes, 0)))
    }

    fn start_member(&mut self) {
        let Some(open) = self.open.last() else { return };
        self.reached = open.reached;
        self.expected = if open.is_array { Expected::Value } else { Expected::Key };
    }

    #[inline]
    fn take_scalar(&mut self, token: &[u8]) -> usize {
        if self.expected == Expected::Key {
            // A key may have dots of its own, and is then several names of the path.
            self.reached = self.reached.and_then(|reached| {
                let key = unescaped(token)?;
                let rest = self.path[reached..].strip_prefix(&*key)?;
                rest.starts_with(b".").then_some(reached + key.len() + 1)
            });
            self.expected = Expected::Colon;
        } else {
            self.note_value(token);
            self.end_value();
        }
        token.len()
    }

    #[inline]
    fn note_value(&mut self, token: &[u8]) {
        if self.reached != Some(self.path.len()) {
            return;
        }
        self.has_field = true;
        if !matches!(token, b"[" | b"null" | b"NaN" | b"\"\"") {
            self.values.push(self.row.with_end..self.row.with_end + token.len());
            self.is_record_empty = false;
        }
    }

    fn close(&mut self) -> usize {
        let is_of_record = self.is_within_record();
        self.open.pop();
        if is_of_record {
            self.end_value()
        } else {
            self.expect_more()
        }
        1
    }

    #[inline]
    fn end_value(&mut self) {
        if !self.is_within_record() {
            self.ends_empty_record = std::mem::replace(&mut self.is_record_empty, true);
            self.has_record = true;
        }
        self.expect_more();
    }

    fn expect_more(&mut self) {
        (self.expected, self.reached) = match self.open[..] {
            // Without a field, each of several arrays may be meant as one item.
            [] if self.path.is_empty() => (Expected::Nothing, None),
            [] => (Expected::Value, Some(0)),
            _ => (Expected::Comma, None),
        };
    }

    fn end(&self) -> Result<Option<(usize, u64)>> {
        if !self.open.is_empty() {
            return self.cut_short();
        }
        let field = self.path.strip_suffix(b".").unwrap_or_default();
        ensure!(self.has_field || !self.has_record, "no record has the field {}", excerpt(field));
        // The last line counts even if it has no end.
        Ok(self.is_within_line.then_some((0, 1)))
    }

    fn cut_short<T>(&self) -> Result<T> {
        let is_array = self.open.first().is_some_and(|open| open.is_array);
        bail!("the JSON {} is cut short", if is_array { "array" } else { "record" })
    }

    /// It waits for more text, so that the message shows more than its start.
    #[cold]
    fn refuse<T>(&self, text: &[u8], ends: Ends) -> Result<Option<T>> {
        if !ends.at_end_of_text && ends.first_line(text).is_none() && text.len() < SHOWN_BYTES {
            return Ok(None);
        }
        let shown = first_line(text);
        match (&self.path[..], text) {
            ([], [b'{', ..]) => bail!(
                "cannot read {shown}: of JSON, only an array of items is read without --field; \
                 name the field that has them, or give --as lines --exact to take whole lines"
            ),
            ([], _) => bail!(
                "{shown} is out of place in a JSON array; give --as lines --exact to take whole lines"
            ),
            _ => bail!("{shown} is out of place in JSON"),
        }
    }
}

/// The text of a string that is well formed, unless it has no UTF-8 form.
#[inline]
fn unescaped(string: &[u8]) -> Option<Cow<'_, [u8]>> {
    if memchr::memchr(b'\\', string).is_none() {
        return Some(string[1..string.len() - 1].into());
    }
    serde_json::from_slice::<String>(string).ok().map(|text| text.into_bytes().into())
}

fn first_line(text: &[u8]) -> String {
    excerpt(&text[..memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len())])
}
