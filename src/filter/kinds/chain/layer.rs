//! One layer: its bytes, its counts, and the shape that gives the bytes a meaning.

use super::growth::Plan;
use crate::filter::base::error::{Error, Result};
use crate::filter::base::spec::Spec;
use crate::filter::base::storage::{Mover, Pages};
use crate::filter::kinds::overflow::Overflow;

/// One table of bits, counters or fingerprints.
pub struct Layer<S: ?Sized> {
    pub pages: Pages,
    pub plan: Plan,
    /// The items that count against the capacity.
    pub load: u64,
    /// The items that the filter reports.
    pub items: u64,
    /// The cells in use.
    pub fill: u64,
    /// What came once the layer was full, in version 2. Its items are among the layer's.
    pub overflow: Option<Box<Overflow>>,
    pub shape: S,
}

/// What a layer's actual fill says about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub error: f64,
    pub items: f64,
}

/// How a layer's bytes are laid out.
pub trait Shape: Send + Sync + 'static {
    /// Storage of the right size, not yet allocated.
    fn pages(&self) -> Pages;

    /// The bits, counters or slots in the layer.
    fn cells(&self) -> u64;

    fn cells_per_item(&self) -> u32;

    /// Takes bounded time, whatever the layer's size.
    fn read(&self, pages: &Pages, fill: u64) -> Reading;

    /// The fill that loaded bytes bring, where the header does not state it.
    fn cells_in_use(&self, _bytes: &[u8]) -> u64 {
        0
    }

    /// Memory held beside the pages.
    fn side_bytes(&self) -> u64 {
        0
    }

    /// Offers that memory to the mover.
    fn relocate(&mut self, _mover: &mut dyn Mover) {}

    /// Whether a layer of this shape may have an overflow table.
    fn can_overflow(&self) -> bool {
        false
    }

    /// In a window filter, the generation that the layer belongs to.
    fn generation(&self) -> u64 {
        0
    }

    fn is_live(&self, _generation: u64) -> bool {
        true
    }

    /// The planned layer `index`, to come after `last`.
    fn successor(_last: &Layer<Self>, _index: usize, _spec: &Spec) -> Result<Layer<Self>>
    where
        Self: Sized,
    {
        Err(Error::Full)
    }
}

impl<S: Shape> Layer<S> {
    pub fn planned(plan: Plan, shape: S) -> Self {
        Self { pages: shape.pages(), plan, load: 0, items: 0, fill: 0, overflow: None, shape }
    }
}

impl<S: Shape + ?Sized> Layer<S> {
    pub fn footprint(&self) -> u64 {
        let overflow = self.overflow.as_ref().map_or(0, |table| table.footprint());
        let beside = size_of_val(self) as u64 + self.shape.side_bytes() + overflow;
        self.pages.footprint().saturating_add(beside)
    }

    /// The items that are not in its overflow table.
    pub fn items_in_pages(&self) -> u64 {
        self.items.saturating_sub(self.overflow.as_ref().map_or(0, |table| table.items))
    }

    /// Takes a loaded page as the next one.
    pub fn adopt(&mut self, page: Box<[u8]>) -> Result<()> {
        self.fill += self.shape.cells_in_use(&page);
        self.pages.adopt(page)
    }

    pub fn room(&self) -> u64 {
        self.plan.capacity.saturating_sub(self.load)
    }

    /// Notes `items` new items, which took `cells` unused cells.
    #[inline(always)]
    pub fn count_in(&mut self, items: u64, cells: u64) {
        self.load += items;
        self.items += items;
        self.fill += cells;
    }
}
