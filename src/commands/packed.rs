//! Many items in one argument, as `BF.PADD` and `BF.PEXISTS` take them.

use bitvec::prelude::*;

use super::Failure;
use super::options::{MAX_MILLISECONDS, Options};
use super::words::{Words, keyword, unknown_option, wrong_arity};
use crate::filter::Answers;

/// The most records or lines in one call; it bounds how long the server is held.
pub const MAX_ITEMS: usize = 20_000_000;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// The data, and how it is cut.
#[derive(Clone, Copy, Debug)]
pub enum Packed<'a> {
    /// Lines of text, which may start with a byte-order mark.
    Lines(&'a [u8]),
    /// Records of this many bytes.
    Records(usize, &'a [u8]),
}

/// The form of the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// How many items are reported.
    Count,
    /// A bit for each record or line.
    Bits,
    /// The reported items, packed.
    Items,
}

/// Which of the two commands is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// `BF.PADD`
    Add,
    /// `BF.PEXISTS`
    Check,
}

/// A whole command.
pub struct Request<'a> {
    /// Its items.
    pub packed: Packed<'a>,
    /// Its `REPLY` option.
    pub report: Option<Report>,
    /// Its `NOCREATE` and `AT` options.
    pub options: Options,
}

/// Evaluates `$body` with `$items` bound to an iterator over the items. Each
/// way of cutting gets a loop of its own, and the common widths a hash that
/// is compiled for them.
macro_rules! with_items {
    ($packed:expr, $items:ident => $body:expr) => {{
        use $crate::commands::packed::{Packed, fixed_records, lines};
        match $packed {
            Packed::Lines(data) => {
                let $items = lines(data).filter(|line| !line.is_empty());
                $body
            }
            Packed::Records(8, data) => {
                let $items = fixed_records::<8>(data);
                $body
            }
            Packed::Records(16, data) => {
                let $items = fixed_records::<16>(data);
                $body
            }
            Packed::Records(width, data) => {
                let $items = data.chunks_exact(width);
                $body
            }
        }
    }};
}
pub(crate) use with_items;

pub(crate) fn fixed_records<const WIDTH: usize>(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    data.as_chunks::<WIDTH>().0.iter().map(|record| record.as_slice())
}

/// Every line, the empty ones too, without its LF or CRLF.
pub(crate) fn lines(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = data.strip_prefix(UTF8_MARK).unwrap_or(data);
    std::iter::from_fn(move || {
        let Some(end) = memchr::memchr(b'\n', rest) else {
            return Some(std::mem::take(&mut rest)).filter(|last| !last.is_empty());
        };
        let line = &rest[..end];
        rest = &rest[end + 1..];
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    })
}

/// Reads a whole command. The data comes last, where `redis-cli -x` puts it.
pub fn parse<A: AsRef<[u8]>>(args: &[A], verb: Verb) -> Result<Request<'_>, Failure> {
    let [_, _key, between @ .., data] = args else {
        return Err(wrong_arity(args.first().map_or(b"", AsRef::as_ref)));
    };
    let (mut words, data) = (Words(between), data.as_ref());
    let (mut packed, mut report, mut options) = (None, None, Options::default());
    while let Some(word) = words.next() {
        match keyword(word).as_slice() {
            b"LINES" | b"WIDTH" if packed.is_some() => return Err(ONE_CUT.into()),
            b"LINES" => packed = Some(Packed::Lines(data)),
            b"WIDTH" => {
                packed = Some(Packed::Records(
                    words.whole_number("WIDTH", 1..=u32::MAX.into())? as usize,
                    data,
                ))
            }
            b"NOCREATE" if verb == Verb::Add => options.no_create = true,
            b"AT" if verb == Verb::Add => {
                options.at = Some(words.whole_number("AT", 0..=MAX_MILLISECONDS)?)
            }
            b"REPLY" => {
                report = Some(match words.next().map(keyword).as_deref() {
                    Some(b"COUNT") => Report::Count,
                    Some(b"BITS") => Report::Bits,
                    Some(b"ITEMS") => Report::Items,
                    _ => return Err("ERR REPLY must be COUNT, BITS or ITEMS".into()),
                });
            }
            _ => return Err(unknown_option(word)),
        }
    }
    let packed = packed.ok_or(ONE_CUT)?;
    packed.check()?;
    Ok(Request { packed, report, options })
}

const ONE_CUT: &str = "ERR give either LINES or WIDTH n, once, before the data";

impl<'a> Packed<'a> {
    fn check(self) -> Result<(), Failure> {
        let count = match self {
            Self::Lines([0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                return Err(
                    "ERR the data starts with a UTF-16 byte-order mark; save it as UTF-8".into()
                );
            }
            Self::Lines(data) if data.len() <= MAX_ITEMS => return Ok(()),
            Self::Lines(data) => {
                memchr::memchr_iter(b'\n', data).count() + usize::from(!data.ends_with(b"\n"))
            }
            Self::Records(width, data) if !data.len().is_multiple_of(width) => {
                return Err(format!(
                    "ERR the data is {} bytes, which is not a multiple of WIDTH {width}",
                    data.len()
                )
                .into());
            }
            Self::Records(width, data) => data.len() / width,
        };
        if count > MAX_ITEMS {
            return Err(format!(
                "ERR the data has {count} records or lines, but one call takes at most {MAX_ITEMS}"
            )
            .into());
        }
        Ok(())
    }

    /// How many items there are.
    pub fn count(self) -> u64 {
        with_items!(self, items => items.count() as u64)
    }

    /// The start of the data that holds just the first `count` items.
    pub fn prefix(self, count: usize) -> &'a [u8] {
        let (Self::Lines(data) | Self::Records(_, data)) = self;
        let next = with_items!(self, items => { items }.nth(count));
        next.map_or(data, |item| &data[..item.as_ptr().addr() - data.as_ptr().addr()])
    }

    /// A bit for each record or line, in `GETBIT` order. An empty line's is 0.
    pub fn bits(self, answers: &Answers) -> Vec<u8> {
        let Self::Lines(data) = self else { return answers.bitmap() };
        let mut answers = answers.iter();
        let mut bits: BitVec<u8, Msb0> =
            lines(data).map(|line| !line.is_empty() && answers.next() == Some(true)).collect();
        bits.set_uninitialized(false);
        bits.into_vec()
    }

    /// The items whose answer is yes, packed as they came. Each line ends in LF.
    pub fn select(self, answers: &Answers) -> Vec<u8> {
        let ending: &[u8] = if matches!(self, Self::Lines(_)) { b"\n" } else { b"" };
        let mut selected = Vec::new();
        with_items!(self, items => for (item, _) in items.zip(answers.iter()).filter(|&(_, answer)| answer) {
            selected.extend_from_slice(item);
            selected.extend_from_slice(ending);
        });
        selected
    }
}
