//! Overlapping the cache misses of one group with the work on the group before.

use arrayvec::ArrayVec;

use super::group::{GROUP, Mask};
use super::hash::Hash;

/// Calls `request` on each hash, and a group later `finish` on what that gave, both in order. At 3 to
/// 10 ns an item, that covers a fetch from main memory. `take` gets each group's answers and length.
///
/// A group's requests are made in a loop of their own. A prefetch that misses the TLB waits for its
/// page walk, and those overlap only if no hashing or other work lies between them.
///
/// The first two closures must be `#[inline(always)]`, to take on a kernel's CPU features.
#[inline(always)]
pub fn pipeline<S>(
    hashes: impl Iterator<Item = Hash>,
    mut request: impl FnMut(Hash) -> S,
    mut finish: impl FnMut(&S) -> bool,
    mut take: impl FnMut(Mask, usize),
) {
    let (mut hashes, mut group) = (hashes.fuse(), [Hash { low: 0, high: 0 }; GROUP]);
    let [mut waiting, mut requested] = [&mut ArrayVec::<S, GROUP>::new(), &mut ArrayVec::new()];
    loop {
        // An `ArrayVec` would store its length for each hash, and a call of `next` that is not inlined
        // would return each through memory, and stall.
        let mut len = 0;
        let _ = hashes.try_for_each(|hash| {
            (group[len % GROUP], len) = (hash, len + 1);
            (len < GROUP).then_some(())
        });
        for &hash in &group[..len] {
            requested.push(request(hash));
        }
        if !waiting.is_empty() {
            // Answers come in at the low end, which is one instruction, and are then turned round.
            let mut answers: Mask = 0;
            for slot in waiting.iter() {
                answers = answers.wrapping_add(answers).wrapping_add(finish(slot).into());
            }
            take(answers.reverse_bits() >> (GROUP - waiting.len()), waiting.len());
        }
        if requested.is_empty() {
            return;
        }
        waiting.clear();
        std::mem::swap(&mut waiting, &mut requested);
    }
}
