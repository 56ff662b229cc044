//! What an allocation really takes.

/// What jemalloc sets aside for a request: four sizes to each doubling.
pub fn size_class(bytes: u64) -> u64 {
    let step = (1 << bytes.max(64).ilog2()) / 4;
    bytes.checked_next_multiple_of(step).unwrap_or(u64::MAX)
}
