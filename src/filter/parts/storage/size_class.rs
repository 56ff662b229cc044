//! What an allocation really takes.

/// What jemalloc sets aside for a request: four sizes to each doubling. The small stage of a
/// window filter ends by it, so it is part of the format.
#[inline]
pub fn size_class(bytes: u64) -> u64 {
    let below_step = (1 << (bytes.max(64).ilog2() - 2)) - 1;
    bytes.saturating_add(below_step) & !below_step
}
