//! Reads the files one after another, a batch of lines at a time.

use anyhow::{Context, Result, ensure};
use ironbloom::forms::Form;

use super::batch::Batch;
use super::options::Input;
use super::reader::Reader;
use super::syntax::Purpose;
use super::tally::Tally;
use super::text::Text;
use crate::terminal::counted;

impl Input {
    /// Hands over lines that each need an answer. Those that cannot be read are left out.
    pub fn read_questions(
        &self,
        forms: &[Form],
        shows_progress: bool,
        mut take: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<Unread> {
        let tallies =
            self.read(forms, Purpose::Questions, shows_progress, |_, batch| take(batch))?;
        Ok(Unread(tallies.iter().map(Tally::unread_lines).sum()))
    }

    /// Each batch goes as it arrives, so that a slow pipe gets its answers at once. It comes with
    /// the number of its file.
    pub(super) fn read(
        &self,
        forms: &[Form],
        purpose: Purpose,
        shows_progress: bool,
        mut take: impl FnMut(usize, &Batch) -> Result<()>,
    ) -> Result<Vec<Tally>> {
        let (mut tallies, mut last_header) = (Vec::new(), Vec::new());
        for path in self.paths() {
            let name = path.map_or("standard input".to_owned(), |path| path.display().to_string());
            let mut text = Text::open(path, self.encoding, shows_progress)
                .with_context(|| format!("cannot read {name}"))?;
            let mut reader = Reader::new(self, forms, purpose, name);
            while !text.has_ended {
                text.read_more(reader.is_json()).with_context(|| reader.tally.next_line())?;
                let (mut batch, used) = reader.batch(&text)?;
                // Files with the same header make one table.
                batch.header.take_if(|header| **header == last_header);
                batch.header.inspect(|&header| header.clone_into(&mut last_header));
                take(tallies.len(), &batch)?;
                text.held.drain(..used);
            }
            if purpose == Purpose::List {
                reader.tally.check_sound()?;
            }
            tallies.push(reader.tally);
        }
        Ok(tallies)
    }
}

/// How many lines got no answer.
#[must_use]
pub struct Unread(pub u64);

impl Unread {
    /// Ends a run that has answered all the other lines, as grep does after an error.
    pub fn fail_if_any(self) -> Result<()> {
        ensure!(self.0 == 0, "left out {} that could not be read", counted(self.0, "line"));
        Ok(())
    }
}
