//! Finds the delimiter, the header and the column from the first rows of a CSV file.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use ironbloom::raw::trimmed;

use super::row::Row;
use crate::input::text::Ends;
use crate::terminal::{counted, excerpt};

/// The rows in which a header or a delimiter must show, besides comments.
const FIRST_ROWS: usize = 50;
const FIRST_ROWS_WITH_COMMENTS: usize = 2000;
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

#[derive(Default)]
pub struct Layout {
    pub delimiter: u8,
    /// The column, from 0.
    pub index: usize,
    /// The number of rows up to and including the header.
    pub headings: usize,
}

impl Layout {
    /// Gives `None` if more text is needed.
    pub fn find(
        column: &Column,
        given: Option<u8>,
        is_exact: bool,
        text: &[u8],
        ends: Ends,
    ) -> Result<Option<Self>> {
        if trimmed(text).is_empty() {
            return Ok(ends.at_end_of_text.then_some(Self { delimiter: b',', ..Self::default() }));
        }
        // The first line of a file that Excel is to open may name the delimiter.
        let declared = match text {
            &[b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(delimiter),
            _ => None,
        };
        let given = given.or(declared);
        let candidates = given.as_ref().map_or(DELIMITERS, std::slice::from_ref);
        let samples: Vec<_> =
            candidates.iter().map(|&d| Sample::of(text, Row::new(d, is_exact), ends)).collect();
        let is_last_try = ends.at_end_of_text || samples.iter().any(|s| s.is_full);
        Ok(match column {
            Column::Name(name) => by_name(&samples, name, is_last_try)?,
            &Column::Index(index) => {
                let fitting = given.filter(|_| samples[0].data().any(|row| row.len() > index));
                let delimiter = match fitting {
                    None if is_last_try => Some(likeliest_delimiter(&samples, index)?),
                    fitting => fitting,
                };
                let headings = declared.iter().count();
                delimiter.map(|delimiter| Self { delimiter, index, headings })
            }
        })
    }
}

/// The first rows of a file, as one delimiter cuts them.
#[derive(Default)]
struct Sample {
    delimiter: u8,
    rows: Vec<Vec<String>>,
    /// Whether each row is a comment.
    comments: Vec<bool>,
    is_full: bool,
    has_ended: bool,
}

impl Sample {
    fn of(mut text: &[u8], mut row: Row, ends: Ends) -> Self {
        let (delimiter, has_ended) = (row.delimiter, ends.at_end_of_text);
        let mut sample = Self { delimiter, has_ended, ..Self::default() };
        let mut data_rows = 0;
        while let (false, Ok(Some(extent))) = (sample.is_full, row.read(text, ends)) {
            let is_comment = row.is_comment(&text[..extent.without_end]);
            let cells = row.cells().map(|cell| String::from_utf8_lossy(trimmed(cell)).into());
            sample.rows.push(cells.collect());
            sample.comments.push(is_comment);
            data_rows += usize::from(!is_comment);
            sample.is_full =
                data_rows == FIRST_ROWS || sample.rows.len() == FIRST_ROWS_WITH_COMMENTS;
            text = &text[extent.with_end..];
        }
        sample
    }

    fn data(&self) -> impl Iterator<Item = &Vec<String>> {
        let rows = self.rows.iter().zip(&self.comments);
        rows.filter(|&(row, is_comment)| !row.is_empty() && !is_comment).map(|(row, _)| row)
    }

    /// Counts the rows that this delimiter cuts into enough columns. Colons also occur in URLs and
    /// times, so they count only in `HASH:count`.
    fn votes(&self, index: usize) -> usize {
        let is_hash = |cell: &str| cell.len() >= 16 && cell.bytes().all(|b| b.is_ascii_hexdigit());
        let rows = self.data().filter(|row| row.len() > index.max(1));
        rows.filter(|row| self.delimiter != b':' || is_hash(&row[0])).count()
    }

    /// The row of `least` columns or more that has the name, and the columns in which it does.
    fn header(&self, name: &str, least: usize) -> Option<(usize, Vec<usize>)> {
        // A header may be written as a comment, and the name may be given with its `#` or without.
        let bare = |text: &str| text.trim_start_matches(['#', ' ']).to_lowercase();
        let is_name =
            |cell: &str| cell == name || !bare(cell).is_empty() && bare(cell) == bare(name);
        let mut commented = None;
        for (number, row) in self.rows.iter().enumerate().filter(|(_, row)| row.len() >= least) {
            let columns: Vec<_> = (0..row.len()).filter(|&index| is_name(&row[index])).collect();
            match (self.comments[number], columns.is_empty()) {
                (false, false) => return Some((number, columns)),
                // A banner may only mention the name, so the last comment before the data counts.
                (true, false) => commented = Some((number, columns)),
                (false, true) if commented.is_some() => return commented,
                _ => {}
            }
        }
        commented.filter(|_| self.has_ended)
    }
}

fn likeliest_delimiter(samples: &[Sample], index: usize) -> Result<u8> {
    let most = samples.iter().map(|sample| sample.votes(index)).max().unwrap_or(0);
    let best: Vec<_> = samples.iter().filter(|sample| sample.votes(index) == most).collect();
    match best[..] {
        // A list of one column, in which a few items have a delimiter of their own.
        _ if index == 0 && most * 2 < samples[0].data().count().max(1) => Ok(samples[0].delimiter),
        [only] if most > 0 => Ok(only.delimiter),
        [first, second, ..] if most > 0 => bail!(
            "both {:?} and {:?} could part the columns; give --delimiter",
            char::from(first.delimiter),
            char::from(second.delimiter)
        ),
        _ => bail!("there is no column {}: {}", index + 1, first_row(samples)),
    }
}

fn by_name(samples: &[Sample], name: &str, is_last_try: bool) -> Result<Option<Layout>> {
    let is_given = samples.len() == 1;
    let widest = |least| {
        let samples = samples.iter().filter(|sample| is_given || sample.delimiter != b':');
        let headers = samples.filter_map(|sample| Some((sample, sample.header(name, least)?)));
        headers.min_by_key(|(sample, (row, _))| std::cmp::Reverse(sample.rows[*row].len()))
    };
    // The name alone on a line may be a title above the header.
    let is_followed = |(sample, (row, _)): &(&Sample, (usize, _))| {
        sample.rows[row + 1..].iter().any(|cells| !cells.is_empty())
    };
    let alone = || widest(1).filter(|header| is_last_try || is_given && is_followed(header));
    match widest(2).or_else(alone) {
        Some((sample, (row, columns))) => {
            ensure!(columns.len() == 1, "several columns are named \"{name}\"; give its number");
            Ok(Some(Layout { delimiter: sample.delimiter, index: columns[0], headings: row + 1 }))
        }
        None if is_last_try => bail!("no column is named \"{name}\": {}", first_row(samples)),
        None => Ok(None),
    }
}

/// Describes the first row, as cut by the delimiter that finds the most columns in it.
fn first_row(samples: &[Sample]) -> String {
    let rows = samples.iter().filter_map(|sample| sample.data().next());
    let row = rows.max_by_key(|row| row.len()).map_or(&[][..], Vec::as_slice);
    let cells: Vec<_> = row.iter().take(10).map(|cell| excerpt(cell.as_bytes())).collect();
    format!("the first row has {} ({})", counted(row.len() as u64, "column"), cells.join(", "))
}
