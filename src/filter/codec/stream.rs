//! The layers' bytes as one stream, oldest layer first, and the parts of it still to be loaded.

use std::ops::Range;

use crate::filter::base::error::{Error, Result, validate};
use crate::filter::dense::Dense;

/// Small enough that sending one does not stall the server.
pub const CHUNK_BYTES: u64 = 1 << 20;

impl Dense {
    /// Where each layer lies in the stream.
    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.layers().scan(0, |end: &mut u64, layer| {
            let start = std::mem::replace(end, end.saturating_add(layer.pages.len()));
            Some(start..*end)
        })
    }

    pub fn stream_len(&self) -> u64 {
        self.extents().last().map_or(0, |extent| extent.end)
    }

    /// Each layer that `range` touches, with the offsets in that layer.
    fn spans(&self, range: &Range<u64>) -> Vec<(usize, Range<u64>)> {
        let clip = |extent: Range<u64>| {
            let within = |offset: u64| offset.clamp(extent.start, extent.end) - extent.start;
            within(range.start)..within(range.end)
        };
        self.extents().map(clip).enumerate().filter(|(_, span)| !span.is_empty()).collect()
    }

    pub fn read_stream(&self, range: Range<u64>) -> Vec<u8> {
        // With room for a checksum.
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize + 8);
        for (index, span) in self.spans(&range) {
            self.layer(index).pages.read(span, &mut bytes);
        }
        bytes
    }

    pub fn await_all_chunks(&mut self) {
        let stream = 0..self.stream_len();
        self.state_mut().missing = vec![stream];
    }

    /// Loads bytes that were missing. Repeating bytes that are already there
    /// changes nothing and returns false, so a client may retry.
    pub fn load_stream(&mut self, start: u64, mut bytes: &[u8]) -> Result<bool> {
        let range = start..start + bytes.len() as u64;
        validate(
            !bytes.is_empty() && range.end <= self.stream_len(),
            "the chunk lies outside the filter",
        )?;
        let missing = &mut self.state_mut().missing;
        let at = missing.partition_point(|gap| gap.end <= range.start);
        let Some(gap) = missing.get(at).filter(|gap| gap.start < range.end).cloned() else {
            return (self.read_stream(range) == bytes).then_some(false).ok_or(OVERWRITES);
        };
        if range.start < gap.start || range.end > gap.end {
            return Err(OVERWRITES);
        }
        let remainders = [gap.start..range.start, range.end..gap.end];
        missing.splice(at..=at, remainders.into_iter().filter(|gap| !gap.is_empty()));
        missing.shrink_to_fit();
        for (index, span) in self.spans(&range) {
            let (head, tail) = bytes.split_at((span.end - span.start) as usize);
            let layer = self.layer_mut(index);
            layer.pages.write(span.start, head);
            layer.fill += layer.shape.cells_in_use(head);
            bytes = tail;
        }
        Ok(true)
    }

    /// The parts of the stream that are not missing.
    pub fn loaded_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let gaps = &self.state().missing;
        let starts = std::iter::once(0).chain(gaps.iter().map(|gap| gap.end));
        let ends = gaps.iter().map(|gap| gap.start).chain([self.stream_len()]);
        starts.zip(ends).map(|(start, end)| start..end)
    }
}

const OVERWRITES: Error = Error::Damaged("the chunk would overwrite bytes that are already loaded");
