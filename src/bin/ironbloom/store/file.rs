//! Filters in files.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use ironbloom::raw::{Reader, Replacement};
use ironbloom::{Filter, Sharded};

use super::Transfer;
use crate::{interrupt, terminal};

const LOCK_PAUSE: Duration = Duration::from_millis(20);

pub fn read(path: &Path) -> Result<Transfer<'_>> {
    let failure = || format!("cannot read {}", path.display());
    let reader = Reader::open(path).with_context(failure)?;
    let count = reader.shards() as usize;
    let each = Box::new(reader.map(move |shard| shard.with_context(failure)));
    Ok(Transfer { count, each, expiry: None })
}

/// Replaces a file atomically with what `fill` writes, once no other run is changing it.
pub fn replace_with(
    path: &Path,
    may_replace: bool,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let replace = || {
        let mut replacement = Replacement::of(path)?;
        fill(&mut terminal::progress("writing", None).wrap_write(replacement.output()))?;
        let _lock = if may_replace && path.exists() { Some(lock(path)?) } else { None };
        interrupt::check()?;
        anyhow::Ok(replacement.commit(may_replace)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Waits until no other run is changing the file, for the later save would undo the earlier one.
pub fn lock(path: &Path) -> Result<File> {
    let mut has_waited = false;
    let mut lock = || loop {
        // NFS locks only a file that is open for writing, but a read-only one can be replaced too.
        let file = File::options().write(true).open(path).or_else(|_| File::open(path))?;
        // A call that blocks would outlast Ctrl-C.
        while let Err(failure) = file.try_lock() {
            if let TryLockError::Error(error) = failure {
                return Err(error.into());
            }
            if !std::mem::replace(&mut has_waited, true) {
                let path = path.display();
                terminal::warn(format_args!("waiting for another run that changes {path}"));
            }
            interrupt::check()?;
            thread::sleep(LOCK_PAUSE);
        }
        // That run may have replaced the file.
        if file.metadata()?.ino() == path.metadata()?.ino() {
            return anyhow::Ok(file);
        }
    };
    lock().with_context(|| format!("cannot lock {}", path.display()))
}

/// The inode, size and time that tell a file from one that replaced it. A pipe has none.
type Stamp = Option<(u64, u64, SystemTime)>;

fn stamp_of(path: &Path) -> Result<Stamp> {
    let file = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(file.is_file().then_some((file.ino(), file.len(), file.modified()?)))
}

/// A file's filter, in memory.
pub struct Opened<'a> {
    path: &'a Path,
    stamp: Stamp,
    pub filter: Sharded,
}

impl<'a> Opened<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        // The stamp is taken first, so a file that is replaced in between is merely read once more.
        let stamp = stamp_of(path)?;
        Ok(Self { path, stamp, filter: Sharded::new(read(path)?.each.collect::<Result<_>>()?) })
    }

    /// Reads the file again if it has changed.
    pub fn refresh(&mut self) -> Result<()> {
        if stamp_of(self.path)? != self.stamp {
            // So that memory never holds both.
            self.filter = Sharded::new(vec![Filter::bloom(1, 0.01)?]);
            *self = Self::new(self.path)?;
        }
        Ok(())
    }

    /// Writes it back, even after Ctrl-C. The caller has held the [`lock`] since before it was read.
    pub fn save(self) -> Result<()> {
        let save = || {
            let mut replacement = Replacement::of(self.path)?;
            self.filter.write_to(replacement.output())?;
            // Such as `mv`, which takes no lock.
            ensure!(stamp_of(self.path)? == self.stamp, "another program has replaced it");
            Ok(replacement.commit(true)?)
        };
        save().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
