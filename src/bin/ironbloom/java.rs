//! Filters as Guava and Redisson keep them.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use ironbloom::raw::Unlimited;
use ironbloom::{Filter, Sharded};

use crate::interrupt;
use crate::protocol::{Stats, command};
use crate::server::Server;
use crate::store::{self, Source, Transfer};
use crate::terminal::{self, shown};

/// One `GET` of a large bitmap would block the server.
const RANGE_BYTES: usize = 1 << 20;

pub fn read_guava(path: &Path) -> Result<Filter> {
    let read = || anyhow::Ok(Filter::from_guava(&std::fs::read(path)?, &Unlimited)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn write_guava(path: &Path, mut shards: Transfer, may_replace: bool) -> Result<Stats> {
    ensure!(shards.count == 1, "a filter in shards cannot go to Guava");
    let filter = shards.each.next().context("there is no filter")??;
    let bytes = filter.to_guava()?;
    interrupt::defer()?;
    store::replace_with(path, may_replace, |output| Ok(output.write_all(&bytes)?))?;
    Ok(Stats::of(&filter)?)
}

pub fn read_redisson(server: &mut Server, name: &[u8]) -> Result<Source<'static>> {
    let parts: &[&[u8]] =
        if name.contains(&b'{') { &[name, b":config"] } else { &[b"{", name, b"}:config"] };
    let key = parts.concat();
    let mut read = || {
        let config = Config(server.ask(command("HGETALL", &key), &key)?);
        ensure!(!config.0.is_empty(), "there is no key {}", shown(&key));
        let (size, hashes) = (config.field("size")?, config.field("hashIterations")?);
        let (expected, error) =
            (config.field("expectedInsertions")?, config.field("falseProbability")?);
        // A bitmap that was created after `expire` has no TTL, but is of no use without its config.
        let mut expiry_of = |key| server.run(|remote| remote.expiry(key));
        let expiry = [expiry_of(name)?, expiry_of(&key)?].into_iter().flatten().min();
        let bitmap = bitmap(server, name)?;
        let filter = Filter::from_redisson(&bitmap, size, hashes, expected, error, &Unlimited)?;
        Ok(Source::Memory(Sharded::new(vec![filter]), expiry))
    };
    read().with_context(|| format!("cannot read {} as Redisson's filter", shown(name)))
}

struct Config(HashMap<String, String>);

impl Config {
    fn field<T: FromStr>(&self, name: &str) -> Result<T> {
        let number = self.0.get(name).and_then(|text| text.parse().ok());
        number.with_context(|| format!("its config has no number in {name}"))
    }
}

/// An add only sets bits and lengthens the string, so reading in ranges during adds loses no
/// earlier item.
fn bitmap(server: &mut Server, name: &[u8]) -> Result<Vec<u8>> {
    let length: usize = server.ask(command("STRLEN", name), name)?;
    ensure!(
        length > 0,
        "it has no bitmap: that was evicted or deleted, or the filter has had no adds. \
         For an empty filter, use BF.RESERVE"
    );
    let (mut bitmap, progress) =
        (Vec::new(), terminal::progress("downloading", Some(length as u64)));
    while bitmap.len() < length {
        let range = (name, bitmap.len(), bitmap.len() + RANGE_BYTES - 1);
        let bytes: Vec<u8> = server.ask(command("GETRANGE", range), name)?;
        let is_whole = bytes.len() >= RANGE_BYTES.min(length - bitmap.len());
        ensure!(is_whole, "its bitmap was removed while it was read");
        bitmap.extend(bytes);
        progress.set_position(bitmap.len() as u64);
    }
    Ok(bitmap)
}
