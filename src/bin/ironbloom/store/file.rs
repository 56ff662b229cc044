//! Filters in files.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use ironbloom::Filter;
use ironbloom::library::file::{Reader, Replacement, Writer};

use super::Shards;
use crate::{interrupt, terminal};

pub fn read(path: &Path) -> Result<Shards<'_>> {
    let failure = || format!("cannot read {}", path.display());
    let reader = Reader::open(path).with_context(failure)?;
    let count = reader.shards() as usize;
    Ok(Shards {
        count,
        each: Box::new(reader.map(move |s| s.with_context(failure))),
        lifetime: None,
    })
}

pub fn write(
    path: &Path,
    count: usize,
    shards: impl Iterator<Item = Result<Filter>>,
    may_replace: bool,
) -> Result<()> {
    replace_with(path, may_replace, |output| {
        let mut writer = Writer::new(output, count as u32)?;
        shards.into_iter().try_for_each(|shard| Ok(writer.write(&shard?)?))
    })
}

/// Replaces a file atomically with what `fill` writes.
pub fn replace_with(
    path: &Path,
    may_replace: bool,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let replace = || {
        let mut replacement = Replacement::of(path)?;
        fill(&mut terminal::progress("writing", None).wrap_write(replacement.output()))?;
        interrupt::check()?;
        anyhow::Ok(replacement.commit(may_replace)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Waits until no other run is changing the file, whose adds would otherwise be overwritten.
pub fn lock(path: &Path) -> Result<File> {
    let lock = || loop {
        let file = File::open(path)?;
        if file.try_lock().is_err() {
            terminal::warn(format_args!("waiting for another run that adds to {}", path.display()));
            file.lock()?;
        }
        // That run may have replaced the file.
        if file.metadata()?.ino() == path.metadata()?.ino() {
            return io::Result::Ok(file);
        }
    };
    lock().with_context(|| format!("cannot lock {}", path.display()))
}
