//! `ironbloom copy`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail, ensure};
use indicatif::HumanBytes;
use ironbloom::Filter;
use ironbloom::filter::Format;

use crate::java;
use crate::store::{Place, Store};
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
    /// The name of an RBloomFilter on the server
    Redisson,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Export {
    /// A file for BloomFilter.readFrom, of a filter that came from Guava
    Guava,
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
    /// Write TO as a Java library stores its filters
    #[arg(long, value_name = "LIBRARY")]
    to: Option<Export>,
    /// Replace TO if it exists
    #[arg(long)]
    replace: bool,
}

impl Copy {
    pub fn run(self, url: &str, output: &mut Output) -> Result<()> {
        let mut source = open(&self.source, url, matches!(self.from, Some(Import::Guava)))?;
        let to_url = self.to_url.as_deref().unwrap_or(url);
        let mut target = open(&self.target, to_url, self.to.is_some())?;
        let exists = target.exists()?;
        ensure!(self.replace || !exists, "{} exists; give --replace to replace it", self.target);
        let is_redisblooms = target.is_redisblooms()?;
        let mut shards = match (self.from, &mut source) {
            (None, source) => source.read()?,
            (Some(Import::Guava), Store::File(path)) => vec![java::read_guava(path)?].into(),
            (Some(Import::Redisson), Store::Key(server, name)) => {
                vec![java::read_redisson(server, name)?].into()
            }
            _ => bail!("Redisson's filters are keys on a server, not files"),
        };
        let (count, name) = (shards.count, &self.target);
        let fits =
            move |filter: &Filter| count == 1 && filter.spec().kind.format() == Format::RedisBloom;
        shards.each = Box::new(shards.each.map(move |shard| {
            ensure!(
                !is_redisblooms || shard.as_ref().map_or(true, fits),
                "{name} is RedisBloom's, whose BF.EXISTS would call every item of an ironbloom \
                 filter absent. Use another name"
            );
            shard
        }));
        let stats = match (self.to, &mut target) {
            (Some(Export::Guava), Store::File(path)) => {
                java::write_guava(path, shards, self.replace)?
            }
            (_, target) => target.write(shards, self.replace)?,
        };
        let (items, bytes) = (counted(stats.items, "item"), HumanBytes(stats.bytes));
        output.line(format!("copied {} to {}: {items}, {bytes}", self.source, self.target));
        Ok(())
    }
}

/// Guava's form is always a file, so its path needs no `file:`.
fn open(place: &Place, url: &str, is_guavas: bool) -> Result<Store> {
    match place {
        Place::Key(path) if is_guavas => Ok(Store::File(OsStr::from_bytes(path).into())),
        place => place.open(url),
    }
}
