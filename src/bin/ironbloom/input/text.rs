//! A file's bytes as UTF-8, a read at a time, and the lines in them.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Result, ensure};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::packing::Packing;
use crate::interrupt::Interruptible;
use crate::terminal;

/// Small enough that a batch stays in the CPU's cache.
const READ_BYTES: usize = 64 << 10;
/// Bounds the memory that a file with no line ends can take.
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_RECORD_BYTES: usize = 64 << 20;

pub fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("give a name such as windows-1252, utf-16le or shift_jis")
}

pub struct Text {
    input: Box<dyn Read>,
    packing: Packing,
    /// What has been read and not yet consumed.
    pub held: Vec<u8>,
    pub has_ended: bool,
}

impl Text {
    pub fn open(
        path: Option<&Path>,
        encoding: Option<&'static Encoding>,
        shows_progress: bool,
    ) -> io::Result<Self> {
        let file = match path {
            Some(path) => File::open(path)?,
            None => io::stdin().as_fd().try_clone_to_owned()?.into(),
        };
        let length = Some(file.metadata()?).filter(Metadata::is_file).map(|file| file.len());
        let mut input: Box<dyn Read> = Box::new(Interruptible(file));
        if shows_progress {
            input = Box::new(terminal::progress("reading", length).wrap_read(input));
        }
        let (packing, mut start) = Packing::find(&mut input)?;
        // The decoder waits for three bytes, which may be a byte-order mark. CRLF makes up the third.
        if matches!(start[..], [first, b'\n'] if first != b'\r')
            && encoding.is_none_or(Encoding::is_ascii_compatible)
        {
            start.insert(1, b'\r');
        }
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(packing.unpack(Cursor::new(start).chain(input))?);
        Ok(Self { input: Box::new(decoded), packing, held: Vec::new(), has_ended: false })
    }

    pub fn read_more(&mut self, is_json: bool) -> Result<()> {
        let (row, most) =
            if is_json { ("record", MAX_RECORD_BYTES) } else { ("line", MAX_LINE_BYTES) };
        ensure!(self.held.len() <= most, "the {row} is longer than {} MiB", most >> 20);
        // A long string is searched from its start after each call, so the calls must be few.
        let enough = if self.held.len() > READ_BYTES { most.min(2 * self.held.len()) } else { 0 };
        loop {
            let start = self.held.len();
            self.held.resize(start + READ_BYTES, 0);
            let read = self.input.read(&mut self.held[start..]);
            self.held.truncate(start + read.map_err(|error| self.packing.explain(error))?);
            self.has_ended = self.held.len() == start;
            if self.has_ended || self.held.len() >= enough || self.held[start..].contains(&b'\n') {
                return Ok(());
            }
        }
    }
}

/// How lines end in the text at hand.
#[derive(Clone, Copy)]
pub struct Ends {
    pub at_lone_cr: bool,
    /// Whether nothing follows, so that the last line needs no end.
    pub at_end_of_text: bool,
}

/// The size of a line, a CSV row or a record.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub without_end: usize,
    pub with_end: usize,
    pub lines: u64,
}

impl Ends {
    /// The first line of `text`, if all of it is there.
    #[inline]
    pub fn first_line(self, text: &[u8]) -> Option<Extent> {
        let line = |without_end, with_end| Extent { without_end, with_end, lines: 1 };
        let end = memchr::memchr2(b'\n', if self.at_lone_cr { b'\r' } else { b'\n' }, text);
        let Some(end) = end else {
            return (self.at_end_of_text && !text.is_empty()).then(|| line(text.len(), text.len()));
        };
        match text[end..] {
            [b'\r', b'\n', ..] => Some(line(end, end + 2)),
            // Its LF may come with the next read.
            [b'\r'] if !self.at_end_of_text => None,
            _ => Some(line(end - usize::from(text[..end].ends_with(b"\r")), end + 1)),
        }
    }
}
