//! Lists, as people and programs save them, turned into items.
//!
//! `text` unpacks and decodes a file and finds its lines, `layout` and `table` take a column from
//! each, and `domains` the names. `reader` joins those steps. `tally` counts what was left out, and
//! judges whether the list is sound.

mod batch;
mod domains;
mod layout;
mod reader;
mod spool;
mod table;
mod tally;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;

pub use batch::Batch;
pub use domains::MAX_NAME_BYTES;
pub use spool::Spool;
pub use tally::Tally;

use layout::Column;
use reader::Reader;
use text::Text;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    /// One item a line, trimmed
    Lines,
    /// Plain names, hosts-file lines and adblock rules for a whole host, in lower case and ASCII
    Domains,
}

#[derive(clap::Args)]
pub struct Input {
    /// The lists, which may be gzipped or in UTF-16. With none, or with -, standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What a line holds
    #[arg(long = "as", id = "form", value_name = "FORM")]
    pub form: Option<Form>,
    /// Keep every byte of a line but its end, and do not ask that it is text
    #[arg(long)]
    exact: bool,
    /// Take the item from this column of a CSV file: a number from 1, or a name in the header
    #[arg(long, value_name = "N|NAME")]
    column: Option<Column>,
    /// The character between columns, or "tab" [default: found from the first lines]
    #[arg(long, value_name = "C", requires = "column", value_parser = layout::delimiter)]
    delimiter: Option<u8>,
    /// The encoding of a file with no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = text::encoding)]
    encoding: Option<&'static Encoding>,
}

impl Input {
    /// Refuses what can be refused before anything is read or created.
    pub fn check(&self) -> Result<()> {
        ensure!(!(self.exact && self.form == Some(Form::Domains)), "--exact is for --as lines");
        for path in self.paths().flatten() {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(())
    }

    /// Standard input has no path.
    fn paths(&self) -> impl Iterator<Item = Option<&Path>> {
        let named = self.files.iter().map(|path| (path != Path::new("-")).then_some(&**path));
        named.chain(self.files.is_empty().then_some(None))
    }

    /// Hands over the lines as they arrive, so that a slow pipe gets its answers at once.
    pub fn read(
        &self,
        shows_progress: bool,
        mut take: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<Vec<Tally>> {
        let mut tallies = Vec::new();
        for path in self.paths() {
            let name = path.map_or("standard input".to_owned(), |path| path.display().to_string());
            let mut text = Text::open(path, self.encoding, shows_progress)
                .with_context(|| format!("cannot read {name}"))?;
            let mut reader = Reader::new(self, name);
            while !text.has_ended() {
                text.read_more().with_context(|| reader.tally.next_line())?;
                let (batch, used) = reader.batch(&text)?;
                take(&batch)?;
                text.consume(used);
            }
            tallies.push(reader.tally);
        }
        Ok(tallies)
    }
}
