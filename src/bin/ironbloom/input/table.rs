//! One column of a CSV file: finding the delimiter and the header, then each row's cell.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use super::tally::Skip;
use super::text::{Ends, Extent, trimmed};
use crate::terminal::{counted, excerpt};

/// The rows in which a header or a delimiter must show.
const FIRST_ROWS: usize = 50;
/// Past this, an open quote is a mistake and not a long cell.
const MAX_ROW_LINES: u64 = 100;
const DELIMITERS: &[u8] = b",;\t|:";

#[derive(Clone)]
pub enum Column {
    /// Counted from 0.
    Index(usize),
    Name(String),
}

impl FromStr for Column {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<usize>() {
            Ok(number) => number.checked_sub(1).map(Self::Index).ok_or("columns count from 1"),
            Err(_) if text.trim().is_empty() => Err("give a number or a name"),
            Err(_) => Ok(Self::Name(text.trim().to_owned())),
        }
    }
}

pub fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or \"tab\""),
    }
}

/// The cells of one row.
struct Row {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    len: usize,
}

impl Row {
    fn new(delimiter: u8) -> Self {
        let parser =
            ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Self { parser, bytes: Vec::new(), ends: Vec::new(), len: 0 }
    }

    /// Reads the first row of `text`, if all of it is there.
    fn read(&mut self, text: &[u8], ends: Ends) -> Result<Option<Extent>> {
        let Some(mut row) = ends.first_line(text) else { return Ok(None) };
        while !self.parse(&text[..row.without_end]) {
            ensure!(
                row.lines < MAX_ROW_LINES,
                "a quote is not closed within {MAX_ROW_LINES} lines"
            );
            let Some(line) = ends.first_line(&text[row.with_end..]) else {
                ensure!(!ends.at_end_of_text, "a quote is never closed: the file may be cut short");
                return Ok(None);
            };
            row = Extent {
                without_end: row.with_end + line.without_end,
                with_end: row.with_end + line.with_end,
                lines: row.lines + 1,
            };
        }
        Ok(Some(row))
    }

    /// Says whether the row is whole, with no quote left open.
    fn parse(&mut self, row: &[u8]) -> bool {
        self.len = 0;
        if trimmed(row).is_empty() {
            return true;
        }
        if self.ends.len() < row.len() + 2 {
            self.bytes.resize(row.len() + 2, 0);
            self.ends.resize(row.len() + 2, 0);
        }
        self.parser.reset();
        let (_, _, written, cells) = self.parser.read_record(row, &mut self.bytes, &mut self.ends);
        let (result, _, _, last) =
            self.parser.read_record(b"\n", &mut self.bytes[written..], &mut self.ends[cells..]);
        self.len = cells + last;
        result == ReadRecordResult::Record
    }

    fn cell(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends[..self.len].get(index)?;
        Some(&self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }
}

/// The first rows of a file, as one delimiter cuts them.
struct Sample {
    delimiter: u8,
    rows: Vec<Vec<String>>,
}

impl Sample {
    fn of(mut text: &[u8], delimiter: u8, ends: Ends) -> Self {
        let (mut row, mut rows) = (Row::new(delimiter), Vec::new());
        while let Ok(Some(extent)) = row.read(text, ends) {
            let cells = (0..).map_while(|index| row.cell(index));
            rows.push(cells.map(|cell| String::from_utf8_lossy(trimmed(cell)).into()).collect());
            text = &text[extent.with_end..];
            if rows.len() == FIRST_ROWS {
                break;
            }
        }
        Self { delimiter, rows }
    }

    fn data(&self) -> impl Iterator<Item = &Vec<String>> {
        self.rows.iter().filter(|row| row.first().is_some_and(|cell| !cell.starts_with('#')))
    }

    /// The rows that this delimiter cuts into enough columns. Colons also part URLs and times, so
    /// they count only in `HASH:count`.
    fn votes(&self, index: usize) -> usize {
        let is_hash = |cell: &str| cell.len() >= 16 && cell.bytes().all(|b| b.is_ascii_hexdigit());
        let rows = self.data().filter(|row| row.len() > index.max(1));
        rows.filter(|row| self.delimiter != b':' || is_hash(&row[0])).count()
    }

    /// The first row that has the name, and the columns in which it does.
    fn header(&self, name: &str) -> Option<(usize, Vec<usize>)> {
        let name = name.to_lowercase();
        let is_name = |cell: &str| cell.trim_start_matches(['#', ' ']).to_lowercase() == name;
        self.rows.iter().enumerate().find_map(|(number, row)| {
            let columns: Vec<_> = (0..row.len()).filter(|&index| is_name(&row[index])).collect();
            (!columns.is_empty()).then_some((number, columns))
        })
    }
}

pub struct Table {
    row: Row,
    index: usize,
    /// The rows still to come up to the header and with it.
    headings: usize,
    has_begun: bool,
}

impl Table {
    /// The layout that the start of a file shows, or none if that takes more text.
    pub fn find(
        column: &Column,
        delimiter: Option<u8>,
        text: &[u8],
        ends: Ends,
    ) -> Result<Option<Self>> {
        // The first line of a file that Excel is to open may name the delimiter.
        let declared = match text {
            &[b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(delimiter),
            _ => None,
        };
        let given = delimiter.or(declared);
        let candidates = given.as_ref().map_or(DELIMITERS, std::slice::from_ref);
        let samples: Vec<_> = candidates.iter().map(|&d| Sample::of(text, d, ends)).collect();
        let seen = samples.iter().map(|sample| sample.rows.len()).max().unwrap_or(0);
        let has_seen_enough = ends.at_end_of_text || seen == FIRST_ROWS;
        let layout = match column {
            _ if trimmed(text).is_empty() => ends.at_end_of_text.then_some((b',', 0, 0)),
            &Column::Index(index) if has_seen_enough || given.is_some() && seen > 0 => {
                Some((likeliest_delimiter(&samples, index)?, index, declared.iter().count()))
            }
            Column::Index(_) => None,
            Column::Name(name) => by_name(&samples, name, has_seen_enough)?,
        };
        Ok(layout.map(|(delimiter, index, headings)| Self {
            row: Row::new(delimiter),
            index,
            headings,
            has_begun: false,
        }))
    }

    pub fn next_row(&mut self, text: &[u8], ends: Ends) -> Result<Option<Extent>> {
        self.row.read(text, ends)
    }

    /// Whether the header, or any row with the column, has been read.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn last_cell(&self) -> Option<&[u8]> {
        self.row.cell(self.index)
    }

    /// The cell of the row that was just read, whose text is `line`.
    pub fn cell(&mut self, line: &[u8], has_comments: bool) -> Result<Result<&[u8], Skip>> {
        let is_comment = line.starts_with(b"#");
        if self.headings > 0 {
            self.headings -= 1;
            self.has_begun = self.row.len > self.index && !line.starts_with(b"sep=");
            return Ok(Err(Skip::Heading));
        }
        Ok(match self.row.cell(self.index) {
            _ if is_comment && has_comments => Err(Skip::Comment),
            Some(cell) if cell.contains(&b'\n') && trimmed(cell).contains(&b'\n') => {
                bail!("the cell has several lines; a quote may be missing: {}", excerpt(cell))
            }
            Some(cell) => {
                self.has_begun |= !cell.is_empty();
                Ok(if cell.contains(&b'\n') { trimmed(cell) } else { cell })
            }
            None if (0..).map_while(|i| self.row.cell(i)).all(|cell| trimmed(cell).is_empty()) => {
                Err(Skip::Blank)
            }
            None if is_comment => Err(Skip::Comment),
            None if !self.has_begun => Err(Skip::Heading),
            None => bail!("the row has no column {}: {}", self.index + 1, excerpt(line)),
        })
    }
}

fn likeliest_delimiter(samples: &[Sample], index: usize) -> Result<u8> {
    let most = samples.iter().map(|sample| sample.votes(index)).max().unwrap_or(0);
    let best: Vec<_> = samples.iter().filter(|sample| sample.votes(index) == most).collect();
    match best[..] {
        _ if samples.len() == 1 && samples[0].rows.len() < FIRST_ROWS => Ok(samples[0].delimiter),
        // A list of one column, in which a few items have a delimiter of their own.
        _ if index == 0 && most * 2 < samples[0].data().count().max(1) => Ok(samples[0].delimiter),
        [only] if most > 0 || index == 0 => Ok(only.delimiter),
        [first, second, ..] if most > 0 => bail!(
            "both {:?} and {:?} could part the columns; give --delimiter",
            char::from(first.delimiter),
            char::from(second.delimiter)
        ),
        _ => bail!("there is no column {}: {}", index + 1, first_row(samples)),
    }
}

/// The delimiter, the column, and the rows down to the header.
fn by_name(
    samples: &[Sample],
    name: &str,
    is_last_try: bool,
) -> Result<Option<(u8, usize, usize)>> {
    let headers = samples.iter().filter_map(|sample| Some((sample, sample.header(name)?)));
    // A title may be just the name, or have it after a colon, but the header has more columns.
    let width = |sample: &Sample, row: usize| {
        sample.rows[row].len() * usize::from(sample.delimiter != b':')
    };
    let widest = headers.min_by_key(|(sample, (row, _))| usize::MAX - width(sample, *row));
    match widest {
        Some((sample, (row, _))) if width(sample, row) < 2 && !is_last_try && samples.len() > 1 => {
            Ok(None)
        }
        Some((sample, (row, columns))) => {
            ensure!(columns.len() == 1, "several columns are named \"{name}\"; give its number");
            Ok(Some((sample.delimiter, columns[0], row + 1)))
        }
        None if is_last_try => bail!("no column is named \"{name}\": {}", first_row(samples)),
        None => Ok(None),
    }
}

/// Describes the first row as the delimiter that finds most in it reads it.
fn first_row(samples: &[Sample]) -> String {
    let rows = samples.iter().filter_map(|sample| sample.data().next());
    let row = rows.max_by_key(|row| row.len()).map_or(&[][..], Vec::as_slice);
    let cells: Vec<_> = row.iter().take(10).map(|cell| excerpt(cell.as_bytes())).collect();
    format!("the first row has {} ({})", counted(row.len() as u64, "column"), cells.join(", "))
}
