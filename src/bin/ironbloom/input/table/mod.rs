//! The rows of a CSV file, and one cell of each.

mod layout;
mod row;

use anyhow::{Result, bail};
use ironbloom::raw::trimmed;

pub use layout::{Column, Layout, delimiter};

use super::skip::Skip;
use super::text::{Ends, Extent};
use crate::terminal::excerpt;
use row::Row;

pub struct Table {
    row: Row,
    index: usize,
    /// The rows still to come, up to and including the header.
    headings: usize,
    /// Whether the header, or any row with the column, has been read.
    pub has_begun: bool,
}

impl Table {
    pub fn new(Layout { delimiter, index, headings }: Layout, is_exact: bool) -> Self {
        Self { row: Row::new(delimiter, is_exact), index, headings, has_begun: false }
    }

    pub fn next_row(&mut self, text: &[u8], ends: Ends) -> Result<Option<Extent>> {
        self.row.read(text, ends)
    }

    /// Whether any cell of the row that was just read has text.
    fn has_text(&self) -> bool {
        self.row.cells().any(|cell| !trimmed(cell).is_empty())
    }

    /// The cell of the row that was just read, whose text is `line`.
    pub fn cell(&mut self, line: &[u8]) -> Result<Result<&[u8], Skip>> {
        if self.headings > 0 {
            self.headings -= 1;
            self.has_begun = self.row.cell(self.index).is_some() && !line.starts_with(b"sep=");
            let is_header = self.has_begun && self.headings == 0;
            return Ok(Err(if is_header { Skip::Header } else { Skip::Heading }));
        }
        let is_empty =
            |cell: &[u8]| cell.is_empty() || !self.row.is_exact && trimmed(cell).is_empty();
        Ok(match self.row.cell(self.index) {
            _ if self.row.is_comment(line) => Err(Skip::Comment),
            Some(cell) if cell.contains(&b'\n') && trimmed(cell).contains(&b'\n') => {
                bail!("the cell has several lines; a quote may be missing: {}", excerpt(cell))
            }
            Some(cell) if !is_empty(cell) => {
                self.has_begun = true;
                Ok(if cell.contains(&b'\n') { trimmed(cell) } else { cell })
            }
            _ if !self.has_text() => Err(Skip::Blank),
            Some(_) => Err(Skip::EmptyCell),
            None if matches!(line, [b'#' | b';' | b'!', ..] | [b'/', b'/', ..]) => {
                Err(Skip::Comment)
            }
            None if !self.has_begun => Err(Skip::Heading),
            None => bail!("the row has no column {}: {}", self.index + 1, excerpt(line)),
        })
    }
}
