//! A table as an ordered sequence of prefixes, which is how tables of different depths are combined.

use std::hint::select_unpredictable;

use super::directory::{Node, Place};
use super::leaf::{CROWDED, LeafCodec, RUN_BITS, WIDEST_SLOT};
use super::rates::Coverage;
use super::{KEY_BITS, OverflowTable, rest_of};
use crate::filter::error::Result;
use crate::filter::parts::storage::{boxed, prefetch};

/// The first key that a prefix matches, with its length in the low byte, which no key uses.
/// So prefixes sort by their first keys, and each comes before those that it covers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prefix(u128);

/// The bits that follow a prefix of each length. A shift of 128 bits is slow on AMD's processors.
static ENDINGS: [u128; 256] = {
    let (mut endings, mut length) = ([0; 256], 0);
    while length < 128 {
        endings[length] = u128::MAX >> length;
        length += 1;
    }
    endings
};

impl Prefix {
    #[inline(always)]
    fn of(key: u128, length: u32) -> Self {
        Self(key & !ENDINGS[length as usize] | u128::from(length))
    }

    /// What an entry of the leaf at `place` stands for.
    #[inline(always)]
    fn of_entry(entry: u64, place: Place) -> Self {
        let (bits, depth) = (entry & (entry - 1), place.depth);
        // Each half is shifted by itself, for the same reason as in `ENDINGS`.
        let low = bits.unbounded_shl(64u32.saturating_sub(depth)) >> depth.saturating_sub(64);
        let key = place.start | u128::from(bits.unbounded_shr(depth)) << 64 | u128::from(low);
        let length = (depth + 63 - entry.trailing_zeros()).min(KEY_BITS);
        Self(key & !ENDINGS[KEY_BITS as usize] | u128::from(length))
    }

    #[inline(always)]
    pub fn start(self) -> u128 {
        self.0 & !0xff
    }

    #[inline(always)]
    pub fn end(self) -> u128 {
        self.0 | ENDINGS[self.length() as usize]
    }

    #[inline(always)]
    pub fn length(self) -> u32 {
        (self.0 as u8).into()
    }

    /// The prefix that is one bit shorter, if this and `next` are its two halves.
    #[inline(always)]
    fn joined(self, next: Self) -> Option<Self> {
        if self.end() != next.start().wrapping_sub(1) {
            return None;
        }
        let whole = Self::of(self.0, self.length().checked_sub(1)?);
        (self.length() == next.length() && next.end() == whole.end()).then_some(whole)
    }

    /// Splits cut the shortest prefixes into adjacent pieces. This appends one, and joins those again.
    #[inline(always)]
    pub(super) fn join_onto(mut self, earlier: &mut Vec<Self>) {
        while let Some(whole) = earlier.last().and_then(|last| last.joined(self)) {
            self = whole;
            earlier.pop();
        }
        earlier.push(self);
    }
}

impl OverflowTable {
    pub(super) fn prefixes_under(&self, number: u64, mut take: impl FnMut(Prefix)) {
        self.leaves_under(number, &mut |leaf, place| {
            self.tuning.codec.for_each_entry(leaf, |entry| take(Prefix::of_entry(entry, place)));
        });
    }

    /// Gives, in order, the leaves under a node of the tree, which is in the directory or above it.
    fn leaves_under(&self, number: u64, take: &mut impl FnMut(&[u8], Place)) {
        if number < self.directory.len() {
            // Leaves are scattered in memory, so the high half's first is fetched while the low half is read.
            let (next, _) = self.directory.number_of(Place::of(2 * number + 1).start);
            if let Node::Leaf(leaf) = self.directory.node(next) {
                leaf.iter().step_by(64).for_each(prefetch);
            }
            self.leaves_under(2 * number, take);
            self.leaves_under(2 * number + 1, take);
        } else {
            leaves_of(self.directory.node(number), Place::of(number), take);
        }
    }

    /// One node that has all that node `number` had while it was a leaf. What came after its split
    /// has longer prefixes and is left out, so the node is small however far the table has grown.
    pub(super) fn before_split(&self, number: u64) -> Result<Node> {
        let (place, codec) = (Place::of(number), self.tuning.codec);
        let longest = codec.longest_prefix(place.depth);
        let is_old = |prefix: &Prefix| prefix.length() <= longest;
        let mut kept: Vec<Prefix> = Vec::new();
        let mut keep = |prefix: Prefix| {
            if kept.last().is_some_and(|last| last.end().wrapping_add(1) != prefix.start()) {
                while kept.pop_if(|last| !is_old(last)).is_some() {}
            }
            prefix.join_onto(&mut kept);
        };
        self.leaves_under(number, &mut |leaf, place| {
            // A whole run is taken at any depth, since it may be such a piece.
            let most_bits = longest.saturating_sub(place.depth + RUN_BITS);
            codec.for_each_short_entry(leaf, most_bits, |it| keep(Prefix::of_entry(it, place)));
        });
        kept.retain(is_old);
        build(&kept, place, codec, &mut Coverage::default())
    }
}

fn leaves_of(node: &Node, place: Place, take: &mut impl FnMut(&[u8], Place)) {
    match node {
        Node::Leaf(leaf) => take(leaf, place),
        Node::Fork(halves) => {
            for (half, place) in halves.iter().zip(place.halves()) {
                leaves_of(half, place, take);
            }
        }
    }
}

/// Those of the ordered prefixes that lie in or over a place.
fn meeting(prefixes: &[Prefix], place: Place) -> &[Prefix] {
    let start = prefixes.partition_point(|prefix| prefix.end() < place.start);
    &prefixes[start..prefixes.partition_point(|prefix| prefix.start() <= place.end())]
}

/// The prefixes of both, in order, without those that a shorter one covers. Unlike a sort, it has no
/// branch to guess.
fn merge(first: &[Prefix], second: &[Prefix]) -> Vec<Prefix> {
    let mut merged = vec![Prefix(0); first.len() + second.len()];
    let (mut left, mut right) = (0, 0);
    while let (Some(&one), Some(&other)) = (first.get(left), second.get(right)) {
        merged[left + right] = select_unpredictable(one <= other, one, other);
        (left, right) = (left + usize::from(one <= other), right + usize::from(one > other));
    }
    let rest = if left < first.len() { &first[left..] } else { &second[right..] };
    merged[left + right..].copy_from_slice(rest);
    without_covered(merged)
}

fn without_covered(mut prefixes: Vec<Prefix>) -> Vec<Prefix> {
    prefixes.dedup_by(|next, last| next.start() <= last.end());
    prefixes
}

/// Merges what the tables have under a node with what lies `over` it. They are paired off as in a
/// merge sort, so that no prefix is read once for each table.
fn merge_node(tables: &[&OverflowTable], number: u64, over: &[Prefix]) -> Vec<Prefix> {
    if let [table] = tables {
        let mut own = Vec::with_capacity(2 * usize::from(table.tuning.mean_load));
        table.prefixes_under(number, |prefix| own.push(prefix));
        return if over.is_empty() { without_covered(own) } else { merge(over, &own) };
    }
    let (first, second) = tables.split_at(tables.len() / 2);
    merge(&merge_node(first, number, over), &merge_node(second, number, &[]))
}

/// For each node of a directory of `nodes`, which is no smaller than any of the tables', the prefixes
/// that they have in or over it. They are in order, without those that a shorter one covers.
pub fn merged_by_node(
    tables: &[&OverflowTable],
    nodes: u64,
    mut take: impl FnMut(u64, &[Prefix]) -> Result<()>,
) -> Result<()> {
    /// A table joins in where its directory ends, so a shallow one costs the nodes below nothing.
    fn descend(
        number: u64,
        tables: &[&OverflowTable],
        over: &[Prefix],
        nodes: u64,
        take: &mut impl FnMut(u64, &[Prefix]) -> Result<()>,
    ) -> Result<()> {
        let (ending, deeper) =
            tables.split_at(tables.partition_point(|table| table.directory.len() <= number));
        let over = meeting(over, Place::of(number));
        let merged = (!ending.is_empty()).then(|| merge_node(ending, number, over));
        let prefixes = merged.as_deref().unwrap_or(over);
        if number >= nodes {
            return take(number, prefixes);
        }
        (0..2).try_for_each(|side| descend(2 * number + side, deeper, prefixes, nodes, take))
    }
    let mut tables = tables.to_vec();
    tables.sort_unstable_by_key(|table| table.directory.len());
    descend(1, &tables, &[], nodes, &mut take)
}

/// The node of the prefixes that lie in or over its place. It forks where one would be cut short.
pub fn build(
    prefixes: &[Prefix],
    place: Place,
    codec: LeafCodec,
    coverage: &mut Coverage,
) -> Result<Node> {
    let longest = codec.longest_prefix(place.depth);
    if prefixes.len() > CROWDED || prefixes.iter().any(|prefix| prefix.length() > longest) {
        let [low, high] =
            place.halves().map(|half| build(meeting(prefixes, half), half, codec, coverage));
        return Ok(Node::Fork(boxed([low?, high?])?));
    }
    let (rest, mut entries) = (|key| rest_of(key, place.depth), Vec::with_capacity(prefixes.len()));
    for &prefix in prefixes {
        if prefix.length() >= place.depth + RUN_BITS {
            entries.push(rest(prefix.start()) | 1 << (63 + place.depth - prefix.length()));
        } else {
            let (first, last) = (prefix.start().max(place.start), prefix.end().min(place.end()));
            let runs = rest(first) >> WIDEST_SLOT..=rest(last) >> WIDEST_SLOT;
            entries.extend(runs.map(|run| (2 * run + 1) << (WIDEST_SLOT - 1)));
        }
    }
    coverage.include_all(place, &entries);
    codec.build(&entries).map(Node::Leaf)
}
