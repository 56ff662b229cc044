//! Cuts a file's text into lines, CSV rows, or the records or tokens of JSON.

use anyhow::{Result, ensure};
use ironbloom::forms::Form;

use super::json::{self, Json};
use super::options::Input;
use super::syntax::{Purpose, is_plain, split_before};
use super::table::{Layout, Table};
use super::text::{Ends, Extent};

const MOST_REMARK_BYTES: usize = 64 << 10;

pub enum Rows {
    Lines,
    Table(Box<Table>),
    Json(Box<Json>),
}

impl Rows {
    /// Decides from the start of a file. Gives `None` if more text is needed.
    pub fn find(
        input: &Input,
        forms: &[Form],
        purpose: Purpose,
        text: &[u8],
        ends: Ends,
    ) -> Result<Option<Self>> {
        // JSON under a remark is then refused. A slow pipe of lines must not wait for that.
        let can_wait = purpose == Purpose::List || input.column.is_some();
        let start = if can_wait { after_remarks(text) } else { text };
        let is_json = match json::starts(start) {
            _ if input.exact && input.column.is_none() && input.field.is_none() => false,
            Some(is_json) => is_json,
            None if ends.at_end_of_text => json::starts(&[start, b"\n"].concat()) == Some(true),
            None if text.len() > MOST_REMARK_BYTES => false,
            None => return Ok(None),
        };
        let json = |field| Self::Json(Json::new(field, purpose == Purpose::Questions).into());
        let first = start.iter().find(|byte| !b"[ \t\r\n".contains(byte));
        if input.field.is_some() && (is_json && first == Some(&b'{') || !input.may_be_plain) {
            return Ok(Some(json(input.field.as_deref())));
        }
        if let Some(column) = &input.column {
            // JSON has no tab within a line, so a cell of that table can hold JSON.
            let is_table = !is_json || input.delimiter == Some(b'\t');
            ensure!(is_table || input.may_be_plain, "this is JSON, not CSV: give --field");
            match is_table.then(|| Layout::find(column, input.delimiter, input.exact, text, ends)) {
                Some(Err(_)) if input.may_be_plain => {}
                Some(layout) => {
                    let table = |layout| Self::Table(Table::new(layout, input.exact).into());
                    return Ok(layout?.map(table));
                }
                None => {}
            }
        }
        // As grep would, `check` and `dedupe` can take each line of JSON Lines whole.
        let are_whole_lines = purpose == Purpose::Questions
            && forms.iter().copied().any(is_plain)
            && matches!(text.trim_ascii_start(), [b'{', next, ..] if !b"\r\n".contains(next));
        Ok(Some(if is_json && !are_whole_lines { json(None) } else { Self::Lines }))
    }

    #[inline]
    pub fn next(&mut self, text: &[u8], ends: Ends) -> Result<Option<Extent>> {
        match self {
            Self::Lines => Ok(ends.first_line(text)),
            Self::Table(table) => table.next_row(text, ends),
            Self::Json(json) => json.next_row(text, ends),
        }
    }
}

fn after_remarks(mut text: &[u8]) -> &[u8] {
    while let remark @ ([b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', ..]) = text.trim_ascii_start()
    {
        text = split_before(remark, b"\r\n").1;
    }
    text
}
