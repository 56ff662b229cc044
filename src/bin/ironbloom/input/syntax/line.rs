//! A line as every syntax gets it, and the ways to take one apart.

use crate::input::skip::Skip;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Every item that can be read counts.
    #[default]
    List,
    /// A line is answered whole or not at all.
    Questions,
}

/// A line or a cell, which is not blank.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Trimmed, unless `--exact` was given.
    pub text: &'a [u8],
    pub is_indented: bool,
    /// Whether the file stops here with no line end, as a download that broke would.
    pub is_unended: bool,
}

#[inline]
pub fn uncommented(line: &[u8]) -> Result<&[u8], Skip> {
    match line {
        [b'#' | b';', ..] | [b'/', b'/', ..] | [b'!'] | [b'!', b' ', ..] => Err(Skip::Comment),
        _ => Ok(line),
    }
}

#[inline]
pub fn unquoted(word: &[u8]) -> &[u8] {
    match word {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        _ => word,
    }
}

pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The text before the first of these bytes, and the rest from that byte on.
#[inline]
pub fn split_before<'a>(text: &'a [u8], ends: &[u8]) -> (&'a [u8], &'a [u8]) {
    text.split_at(text.iter().position(|byte| ends.contains(byte)).unwrap_or(text.len()))
}

pub fn is_among(word: &[u8], known: &[&str]) -> bool {
    known.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// Combines the outcomes of a line's parts, so that any lost item is reported.
pub fn worst(parts: impl Iterator<Item = Result<(), Skip>>) -> Option<Result<(), Skip>> {
    parts.max_by_key(|taken| (taken.err().filter(|skip| skip.is_unread()), taken.is_ok()))
}
