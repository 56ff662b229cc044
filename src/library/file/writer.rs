//! Writing the format, and replacing a file atomically.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{END, MAGIC, VERSION, family_tag};
use crate::filter::Filter;

/// Writes one shard after another.
pub struct Writer<W> {
    output: W,
    checksum: u64,
}

impl<W: Write> Writer<W> {
    /// Starts a file, which is whole once it has been given `shards` filters.
    pub fn new(mut output: W, shards: u32) -> io::Result<Self> {
        output.write_all(MAGIC)?;
        let mut writer = Self { output, checksum: 0 };
        writer.block([VERSION, shards].map(u32::to_le_bytes).as_flattened())?;
        Ok(writer)
    }

    /// Writes the next shard, and flushes it.
    pub fn write(&mut self, filter: &Filter) -> io::Result<()> {
        filter.check_complete().map_err(io::Error::other)?;
        let tag = family_tag(filter.spec().kind.family());
        let mut written = Ok(());
        filter.for_each_chunk(|chunk| {
            if written.is_ok() {
                let label = self.label(tag, chunk.cursor, chunk.data.len() as u64);
                written = label.and_then(|()| self.block(&chunk.data));
            }
        });
        written?;
        self.label(END, 0, 0)?;
        self.output.flush()
    }

    fn label(&mut self, tag: u8, cursor: u64, length: u64) -> io::Result<()> {
        self.block(&[&[tag][..], &cursor.to_le_bytes(), &length.to_le_bytes()].concat())
    }

    fn block(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum = xxh3_64_with_seed(bytes, self.checksum);
        self.output.write_all(bytes)?;
        self.output.write_all(&self.checksum.to_le_bytes())
    }
}

/// A new file beside the one that it will replace. Dropping it removes it.
pub struct Replacement {
    temporary: BufWriter<NamedTempFile>,
    path: PathBuf,
}

impl Replacement {
    /// It keeps the old file's permissions, and any symbolic link that leads to it.
    pub fn of(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
        }
        let path = if old.is_some() { fs::canonicalize(path)? } else { path::absolute(path)? };
        // Opened as any new file is: the crate's own way would let only the owner read it.
        let temporary = tempfile::Builder::new()
            .prefix(".ironbloom-")
            .make_in(folder_of(&path), |name| File::create_new(name))?;
        if let Some(old) = old {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { temporary: BufWriter::new(temporary), path })
    }

    /// Where the new contents go.
    pub fn output(&mut self) -> &mut impl Write {
        &mut self.temporary
    }

    /// Puts the file in place, durably. Without `overwrite`, a file that is there is an error.
    pub fn commit(self, overwrite: bool) -> io::Result<()> {
        let temporary = self.temporary.into_inner()?;
        temporary.as_file().sync_all()?;
        if overwrite {
            temporary.persist(&self.path)?;
        } else {
            temporary.persist_noclobber(&self.path)?;
        }
        // The new name lasts only once its folder is on disk; Windows cannot open a folder.
        if cfg!(unix) { File::open(folder_of(&self.path))?.sync_all() } else { Ok(()) }
    }
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}
