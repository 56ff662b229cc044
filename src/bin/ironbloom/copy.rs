//! `ironbloom copy`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail, ensure};
use indicatif::HumanBytes;

use crate::java;
use crate::protocol::Terms;
use crate::server::Access;
use crate::store::{Place, Source, Store};
use crate::terminal::{Output, counted};

const EXAMPLES: &str = "\
Examples:
  ironbloom copy blocked file:blocked.ibf
  ironbloom copy file:blocked.ibf blocked --replace
  ironbloom copy blocked blocked --url redis://old.example --to-url redis://new.example
  ironbloom copy file:users.bin users --from guava
  ironbloom copy users users:new --from redisson";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Import {
    /// A file of BloomFilter.writeTo
    Guava,
    /// The name of an RBloomFilter on the server, from Redisson 3.6.0 or later
    Redisson,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Export {
    /// A file for BloomFilter.readFrom, of a filter that came from Guava
    Guava,
    /// A key of ironbloom's, where a filter in RedisBloom's format would go to RedisBloom
    Ironbloom,
}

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
    /// Read FROM as a Java library stores its filters
    #[arg(long, value_name = "LIBRARY")]
    from: Option<Import>,
    /// Write TO for this library or module
    #[arg(long, value_name = "LIBRARY")]
    to: Option<Export>,
    /// Replace TO if it exists
    #[arg(long)]
    replace: bool,
}

impl Copy {
    pub fn run(self, access: &Access, output: &mut Output) -> Result<()> {
        let mut source = open(&self.source, access, matches!(self.from, Some(Import::Guava)))?;
        let url = self.to_url.as_ref().unwrap_or(&access.url).clone();
        let to_guava = matches!(self.to, Some(Export::Guava));
        let mut target = open(&self.target, &Access { url, ..access.clone() }, to_guava)?;
        let exists = target.exists()?;
        ensure!(self.replace || !exists, "{} exists; give --replace to replace it", self.target);
        let source = match (self.from, &mut source) {
            (None, source) => Source::Store(source),
            (Some(Import::Guava), Store::File(path)) => vec![java::read_guava(path)?].into(),
            (Some(Import::Redisson), Store::Key(server, name)) => {
                java::read_redisson(server, name)?
            }
            _ => bail!("Redisson's filters are keys on a server, not files"),
        };
        let stats = match &mut target {
            Store::File(path) if to_guava => {
                java::write_guava(path, source.into_transfer()?, self.replace)?
            }
            target => {
                let as_ours = matches!(self.to, Some(Export::Ironbloom));
                target.write(source, Terms { may_replace: self.replace, as_ours })?
            }
        };
        let (items, bytes) = (counted(stats.items, "item"), HumanBytes(stats.bytes));
        output.line(format!("copied {} to {}: {items}, {bytes}", self.source, self.target));
        Ok(())
    }
}

/// A Guava filter is always a file, so its path needs no `file:`.
fn open(place: &Place, access: &Access, is_guavas: bool) -> Result<Store> {
    match place {
        Place::Key(path) if is_guavas => Ok(Store::File(OsStr::from_bytes(path).into())),
        place => place.open(access),
    }
}
