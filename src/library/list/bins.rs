//! Hashes that wait to be solved, sorted roughly by their top bits, in memory up to a limit.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::SpooledTempFile;

use crate::filter::parts::hash::{Hash, Hashing, scale};

/// The bins, and the memory for their buffers, that all the shards of a list share.
const BINS: usize = 1024;
const BUFFER_BYTES: usize = 32 << 20;
/// Even one of thousands of shards has this many bins, since it may get far more than its share.
const LEAST_BINS: usize = 8;
/// The distinct hashes from which all are estimated, to within about 0.3%.
const SAMPLE: usize = 1 << 17;

/// Says where the file was to be.
pub fn of_temporary_file(error: io::Error) -> io::Error {
    let folder = tempfile::env::temp_dir();
    let advice = format!("cannot keep the list in {} (TMPDIR): {error}", folder.display());
    io::Error::new(error.kind(), advice)
}

/// Where full buffers go. The file has no name, and is created by the first write.
pub struct Spill(Mutex<SpooledTempFile>);

impl Spill {
    pub fn new() -> Self {
        Self(Mutex::new(SpooledTempFile::new(0)))
    }

    fn file(&self) -> MutexGuard<'_, SpooledTempFile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn append(&self, bytes: &[u8]) -> io::Result<u64> {
        let mut file = self.file();
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes).map(|()| offset)
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = self.file();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }
}

#[derive(Clone, Default)]
struct Bin {
    buffer: Vec<u8>,
    /// The offsets of its full buffers.
    spilled: Vec<u64>,
}

pub struct Bins {
    bins: Vec<Bin>,
    buffer_bytes: usize,
    /// A short hash has no high word to keep.
    has_high: bool,
}

impl Bins {
    /// Those of one among `shards`.
    pub fn new(hashing: Hashing, shards: usize) -> Self {
        let shards = shards.next_power_of_two();
        let count = (BINS / shards).max(LEAST_BINS);
        Self {
            bins: vec![Bin::default(); count],
            buffer_bytes: (BUFFER_BYTES / shards / count).max(1024),
            has_high: !matches!(hashing, Hashing::Short(_)),
        }
    }

    /// A power of two.
    pub fn count(&self) -> usize {
        self.bins.len()
    }

    /// No bin has more hashes than this, even with their repeats.
    pub fn most_in_a_bin(&self) -> u64 {
        let buffers = self.bins.iter().map(|bin| bin.spilled.len() + 1).max().unwrap_or(0);
        (buffers * self.buffer_bytes / if self.has_high { 16 } else { 8 }) as u64
    }

    #[inline]
    pub fn push(&mut self, hash: Hash, spill: &Spill) -> io::Result<()> {
        let index = scale(hash.low, self.bins.len() as u64) as usize;
        let bin = &mut self.bins[index];
        if bin.buffer.len() == self.buffer_bytes {
            bin.spilled.push(spill.append(&bin.buffer).map_err(of_temporary_file)?);
            bin.buffer.clear();
        }
        bin.buffer.extend_from_slice(&hash.low.to_le_bytes());
        if self.has_high {
            bin.buffer.extend_from_slice(&hash.high.to_le_bytes());
        }
        Ok(())
    }

    /// The distinct hashes in a range of bins, in order.
    pub fn sorted(&self, bins: Range<usize>, spill: &Spill) -> io::Result<Vec<Hash>> {
        let (mut all, mut hashes, mut buffer) = (Vec::new(), Vec::new(), Vec::new());
        for bin in &self.bins[bins] {
            let mut room = 1 << 20;
            for &offset in &bin.spilled {
                buffer.resize(self.buffer_bytes, 0);
                spill.read(offset, &mut buffer).map_err(of_temporary_file)?;
                self.decode(&buffer, &mut hashes);
                // All the repeats of an item are in one bin, however many they are.
                if hashes.len() > room {
                    sort_distinct(&mut hashes, self.count());
                    room = room.max(2 * hashes.len());
                }
            }
            self.decode(&bin.buffer, &mut hashes);
            sort_distinct(&mut hashes, self.count());
            all.append(&mut hashes);
        }
        Ok(all)
    }

    fn decode(&self, bytes: &[u8], hashes: &mut Vec<Hash>) {
        let records = bytes.as_chunks().0.chunks_exact(1 + usize::from(self.has_high));
        hashes.extend(records.map(|words| Hash {
            low: u64::from_le_bytes(words[0]),
            high: words.get(1).copied().map_or(0, u64::from_le_bytes),
        }));
    }

    /// About how many distinct hashes there are, and exactly if they are few. Neither their order nor
    /// their repeats change it.
    pub fn estimate(&self, spill: &Spill) -> io::Result<u64> {
        let (mut distinct, mut read) = (0, 0);
        while distinct < SAMPLE && read < self.count() {
            distinct += self.sorted(read..read + 1, spill)?.len();
            read += 1;
        }
        Ok(distinct as u64 * self.count() as u64 / read as u64)
    }
}

/// The hashes of a bin are uniform after its first bits. So two passes of a radix sort put nearly all
/// in order, several times as quickly as comparing them would.
fn sort_distinct(hashes: &mut Vec<Hash>, bins: usize) {
    // Most bins of a short list are empty.
    let Some(bits) = hashes.len().checked_ilog2().map(|bits| (bits + 7) / 2) else { return };
    let rough = |hash: &Hash| (hash.low << bins.ilog2() >> (64 - 2 * bits)) as usize;
    let mut moved = hashes.clone();
    for shift in [0, bits] {
        let (digit, mut starts) =
            (|hash| rough(hash) >> shift & ((1 << bits) - 1), vec![0; 1 << bits]);
        hashes.iter().for_each(|hash| starts[digit(hash)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for hash in hashes.iter() {
            let place = &mut starts[digit(hash)];
            (moved[*place], *place) = (*hash, *place + 1);
        }
        std::mem::swap(hashes, &mut moved);
    }
    hashes.chunk_by_mut(|a, b| rough(a) == rough(b)).for_each(<[Hash]>::sort_unstable);
    hashes.dedup();
}
