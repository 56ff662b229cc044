//! `ironbloom copy`.

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use crate::store::Place;
use crate::terminal::{Output, counted};

const EXAMPLES: &str = "\
Examples:
  ironbloom copy blocked file:blocked.ibf
  ironbloom copy file:blocked.ibf blocked --replace
  ironbloom copy blocked blocked --url redis://old.example --to-url redis://new.example";

/// Back up, restore, move, import or export a filter
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Copy {
    /// A key, or file:PATH
    #[arg(value_name = "FROM", value_parser = Place::parser())]
    source: Place,
    /// A key, or file:PATH
    #[arg(value_name = "TO", value_parser = Place::parser())]
    target: Place,
    /// The server of TO [default: that of --url]
    #[arg(long, value_name = "URL")]
    to_url: Option<String>,
    /// Replace TO if it exists
    #[arg(long)]
    replace: bool,
}

impl Copy {
    pub fn run(self, url: &str, output: &mut Output) -> Result<()> {
        let mut source = self.source.open(url)?;
        let mut target = self.target.open(self.to_url.as_deref().unwrap_or(url))?;
        let exists = target.exists()?;
        ensure!(self.replace || !exists, "{} exists; give --replace to replace it", self.target);
        let stats = target.write(source.read()?, self.replace)?;
        let (items, bytes) = (counted(stats.items, "item"), HumanBytes(stats.bytes));
        output.line(format!("copied {} to {}: {items}, {bytes}", self.source, self.target));
        Ok(())
    }
}
