//! The overflow table: a set of hash prefixes that grows a little at a time.
//!
//! A full Bloom layer cannot be made larger, because its items are gone. A prefix of a hash can be
//! moved, though, so this table takes what comes after. The idea is that of expandable filters
//! (Dayan, Bercea and Pagh, "Aleph Filter", 2024).
//!
//! ```text
//! key   ├─── depth ───┼─ 8 ─┼─── width − 1 ───┼──── unused ────
//!         the leaf      run   stored remainder
//! ```
//!
//! For every `mean_load` items one leaf is split in two, which takes a bit from each of its
//! remainders. So an old item keeps the prefix that it came with, and a new one gets a longer
//! prefix. Each doubling of the table then adds the same amount to the false-positive rate, and the
//! width is chosen once, for all the doublings that there can be.

mod batch;
mod directory;
mod leaf;
mod lone;
mod parts;
mod rates;
mod union;

pub use lone::LoneLeaf;
pub use parts::Cut;
pub use rates::{Mass, Tuning};
pub use union::Union;

use crate::filter::base::error::{Error, Result};
use crate::filter::base::kernel::{Job, Kernel, dispatch};
use crate::filter::base::storage::{Mover, size_class};
use batch::rest_of;
use directory::{Directory, FORK_BYTES, Node};
use leaf::{CROWDED, Leaf, LeafCodec, RUN_BITS};

/// A key has no bits beyond these.
const KEY_BITS: u32 = 112;
/// The most that forking a crowded leaf takes: at each of 64 levels, a fork and a leaf of 256 spent entries.
const MOST_FORKING_BYTES: u64 = 64 * (FORK_BYTES + 2048);

pub struct Overflow {
    tuning: Tuning,
    directory: Directory,
    /// The items that went in.
    pub items: u64,
    /// Splits make these a few more than the items.
    entries: u64,
    /// The memory of the leaves and forks.
    node_bytes: u64,
    mass: Mass,
}

impl Overflow {
    /// A table with no nodes yet.
    fn planned(tuning: Tuning, nodes: u64, items: u64) -> Self {
        let directory = Directory::planned(nodes);
        Self { tuning, directory, items, entries: 0, node_bytes: 0, mass: Mass::default() }
    }

    /// A table that has the memory for one item.
    pub fn empty(tuning: Tuning) -> Self {
        let mut table = Self::planned(tuning, 1, 0);
        table.put(1, Node::Leaf(leaf::room_for(tuning.codec.bytes_for(1))));
        table
    }

    fn put(&mut self, number: u64, node: Node) {
        let (bytes, entries) = node.size();
        self.node_bytes += bytes;
        self.entries += entries;
        self.directory.put(number, node);
    }

    pub fn tuning(&self) -> Tuning {
        self.tuning
    }

    pub fn footprint(&self) -> u64 {
        size_class(size_of::<Self>() as u64)
            + Directory::footprint(self.directory.len())
            + self.node_bytes
    }

    /// The chance that it holds an item that was not added.
    pub fn error(&self) -> f64 {
        self.mass.rate()
    }

    /// The same, exactly.
    pub fn mass(&self) -> Mass {
        self.mass
    }

    /// Takes the nodes of the table that this one is the outline of.
    pub fn copy_from(&mut self, source: &Self) {
        *self = Self { directory: source.directory.duplicate(), items: self.items, ..*source };
    }

    /// See [`Directory::relocate`].
    pub fn relocate(&mut self, start: u64, mover: &mut dyn Mover) -> Option<u64> {
        self.directory.relocate(start, mover)
    }

    /// Inserts a key that it does not hold, with whatever memory that takes.
    #[inline(never)]
    fn grow_for(&mut self, key: u128) -> Result<()> {
        let codec = self.tuning.codec;
        let (number, depth) = self.directory.number_of(key);
        let (node, depth) = self.directory.node_mut(number).descend_mut(key, depth);
        let (grown, depth) = with_key(node.descend(key, depth).0, key, depth, codec)?;
        let (after, before) = (grown.size(), std::mem::replace(node, grown).size());
        self.note_resized(before, after);
        self.count_in(key, depth);
        if self.items > self.room() {
            self.split_next();
        }
        Ok(())
    }

    fn split_next(&mut self) {
        let halves = match std::mem::take(self.directory.node_mut(self.directory.len())) {
            Node::Fork(halves) => {
                self.node_bytes -= FORK_BYTES;
                *halves
            }
            Node::Leaf(leaf) => {
                let halves = self.tuning.codec.split(&leaf).map(Node::Leaf);
                self.note_resized(Node::Leaf(leaf).size(), halves[0].size());
                self.note_resized((0, 0), halves[1].size());
                halves
            }
        };
        self.directory.grow(halves);
    }

    /// The items that the table takes before its next split.
    #[inline(always)]
    fn room(&self) -> u64 {
        self.directory.len() * u64::from(self.tuning.mean_load)
    }

    fn note_resized(&mut self, before: (u64, u64), after: (u64, u64)) {
        self.node_bytes = self.node_bytes + after.0 - before.0;
        self.entries = self.entries + after.1 - before.1;
    }

    #[inline(always)]
    fn count_in(&mut self, key: u128, depth: u32) {
        self.items += 1;
        self.mass.include(key, depth + RUN_BITS + u32::from(self.tuning.codec.width) - 1);
    }

    /// The most that an insert into a leaf of `len` entries in `held` bytes can take.
    #[cold]
    fn most_bytes_for(&self, len: usize, held: usize) -> u64 {
        let needed = size_class(self.tuning.codec.bytes_for(len + 1) as u64);
        let mut bytes = needed.saturating_sub(held as u64);
        if len >= CROWDED {
            bytes += MOST_FORKING_BYTES;
        }
        if self.items >= self.room() {
            let nodes = self.directory.len();
            bytes += Directory::footprint(nodes + 1) - Directory::footprint(nodes);
            // Spent entries double, and each half is rounded up.
            if let Node::Leaf(leaf) = self.directory.node(nodes) {
                bytes += 2 * leaf.len() as u64 + 128;
            }
        }
        bytes
    }
}

/// What takes the place of a leaf once it has the key too, and the depth of the key's leaf.
fn with_key(leaf: &[u8], key: u128, depth: u32, codec: LeafCodec) -> Result<(Node, u32)> {
    if leaf::len(leaf) < CROWDED {
        let grown = dispatch(Grow { leaf, rest: rest_of(key, depth), codec });
        return Ok((Node::Leaf(grown), depth));
    }
    // Only a forged table is crowded where keys no longer differ.
    if depth >= KEY_BITS {
        return Err(Error::TooManyLayers);
    }
    let (halves, side) = (codec.split(leaf), (key << depth >> 127) as usize);
    let (grown, depth) = with_key(&halves[side], key, depth + 1, codec)?;
    let mut halves = halves.map(Node::Leaf);
    halves[side] = grown;
    Ok((Node::Fork(Box::new(halves)), depth))
}

/// A copy of a leaf, with one more entry.
struct Grow<'a> {
    leaf: &'a [u8],
    rest: u64,
    codec: LeafCodec,
}

impl Job for Grow<'_> {
    type Output = Leaf;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> Leaf {
        let Self { leaf, rest, codec } = self;
        let (_, gap) = codec.search(leaf, leaf::locate(kernel, leaf, rest), rest);
        let (mut grown, used) = (
            leaf::room_for(codec.bytes_for(leaf::len(leaf) + 1)),
            codec.bytes_for(leaf::len(leaf)),
        );
        grown[..used].copy_from_slice(&leaf[..used]);
        codec.insert(kernel, &mut grown, gap, rest);
        grown
    }
}
