//! The chain of layers that every allocated filter is, whatever its kind.

use std::cell::Cell;
use std::ops::Range;

use super::allowance::{Allowance, Demand};
use super::error::{Error, Result};
use super::growth::{MAX_LAYERS, Plan};
use super::pages::{Mover, Pages, relocate_box, relocate_vec, size_class};
use super::spec::Spec;
use super::structure::{Structure, Write};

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
    pub shape: S,
}

/// What a layer's actual fill says about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub error: f64,
    pub items: f64,
}

/// How a layer's bytes are laid out.
pub trait Shape: Send + 'static {
    /// Storage of the right size, not yet allocated.
    fn pages(&self) -> Pages;

    /// The bits, counters or slots in the layer.
    fn cells(&self) -> u64;

    /// The cells that one item takes.
    fn probes(&self) -> u32;

    /// Takes bounded time, whatever the layer's size.
    fn read(&self, pages: &Pages, fill: u64) -> Reading;

    /// The fill that loaded bytes bring, where the header does not state it.
    fn unstated_fill(&self, _bytes: &[u8]) -> u64 {
        0
    }

    /// Memory held beside the pages.
    fn side_bytes(&self) -> u64 {
        0
    }

    fn is_live(&self, _slice: u64) -> bool {
        true
    }
}

/// A shape whose next layer follows from the last one alone.
pub trait Growing: Shape + Sized {
    /// The planned layer `index`, to come after `last`.
    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>>;
}

impl<S: Shape> Layer<S> {
    pub fn planned(plan: Plan, shape: S) -> Self {
        Self { pages: shape.pages(), plan, load: 0, items: 0, fill: 0, shape }
    }
}

impl<S: Shape + ?Sized> Layer<S> {
    pub fn footprint(&self) -> u64 {
        self.pages.footprint().saturating_add(size_of_val(self) as u64 + self.shape.side_bytes())
    }

    /// Takes a loaded page as the next one.
    pub fn adopt(&mut self, page: Box<[u8]>) -> Result<()> {
        self.fill += self.shape.unstated_fill(&page);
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

/// What a chain records beside its layers.
#[derive(Default)]
pub struct Ledger {
    pub deletes: u64,
    /// A running hash of every change, the same on a replica. It lets a scan
    /// see that its source has changed.
    pub history: u64,
    /// The history when the last scan began, for a format whose cursors cannot carry it.
    pub scanned_at: Cell<Option<u64>>,
    /// The parts of the layers' bytes, taken as one stream, still to be loaded.
    pub missing: Vec<Range<u64>>,
}

impl Ledger {
    #[inline(always)]
    pub fn note_change(&mut self, token: u64) {
        self.history = self.history.rotate_left(7).wrapping_add(token);
    }
}

/// Never empty; the oldest layer comes first.
pub struct Chain<S> {
    pub layers: Vec<Layer<S>>,
    pub ledger: Ledger,
}

impl<S: Shape> Chain<S> {
    pub fn of(layers: Vec<Layer<S>>) -> Self {
        Self { layers, ledger: Ledger::default() }
    }

    pub fn newest(&self) -> &Layer<S> {
        &self.layers[self.layers.len() - 1]
    }

    pub fn newest_mut(&mut self) -> &mut Layer<S> {
        let last = self.layers.len() - 1;
        &mut self.layers[last]
    }

    pub fn footprint(&self) -> u64 {
        let own = size_class(size_of::<Self>() as u64) + super::Filter::OWN_BYTES;
        self.layers.iter().map(Layer::footprint).fold(own, u64::saturating_add)
    }

    /// Allocates `layer` and appends it, in place of the `expired` oldest layers.
    pub fn append(
        &mut self,
        mut layer: Layer<S>,
        expired: usize,
        allowance: &dyn Allowance,
    ) -> Result<()> {
        if self.layers.len() - expired >= MAX_LAYERS {
            return Err(Error::TooManyLayers);
        }
        let freed: u64 = self.layers[..expired].iter().map(Layer::footprint).sum();
        let demand = Demand::on_top_of(self.footprint() - freed, layer.footprint());
        Demand { extra: demand.extra.saturating_sub(freed), ..demand }.submit(allowance)?;
        layer.pages.allocate()?;
        self.layers.drain(..expired);
        self.layers.reserve_exact(1);
        self.layers.push(layer);
        Ok(())
    }
}

impl<S: Growing> Chain<S> {
    pub fn grow(&mut self, write: &Write) -> Result<()> {
        if write.spec.scales() { self.extend(write) } else { Err(Error::Full) }
    }

    /// Grows a cuckoo filter, whose expansions the operator limits.
    pub fn expand(&mut self, write: &Write) -> Result<()> {
        if write.spec.scales() {
            write.allowance.permit_expansion(self.layers.len())?;
        }
        self.grow(write)
    }

    /// Appends the next layer, whether or not the filter scales.
    pub fn extend(&mut self, write: &Write) -> Result<()> {
        let layer = S::successor(self.newest(), self.layers.len(), write.spec)?;
        self.append(layer, 0, write.allowance)?;
        write.allowance.note_growth();
        Ok(())
    }

    /// The capacity that growth would reach within `byte_limit`.
    pub fn reach(&self, spec: &Spec, byte_limit: u64) -> u64 {
        let mut bytes = self.footprint();
        let mut capacity = self.layers.iter().map(|l| l.plan.capacity).fold(0, u64::saturating_add);
        let mut last = None;
        for index in (self.layers.len()..MAX_LAYERS).take_while(|_| spec.scales()) {
            let Ok(next) = S::successor(last.as_ref().unwrap_or(self.newest()), index, spec) else {
                break;
            };
            bytes = bytes.saturating_add(next.footprint());
            if bytes > byte_limit {
                break;
            }
            capacity = capacity.saturating_add(next.plan.capacity);
            last = Some(next);
        }
        capacity
    }
}

/// A chain of any shape, for the code that all kinds share.
pub trait Layers: Send {
    fn depth(&self) -> usize;
    fn layer(&self, index: usize) -> &Layer<dyn Shape>;
    fn layer_mut(&mut self, index: usize) -> &mut Layer<dyn Shape>;
    fn ledger(&self) -> &Ledger;
    fn ledger_mut(&mut self) -> &mut Ledger;
    fn bytes(&self) -> u64;
    /// Offers the chain's own allocations to the mover, but not the pages.
    fn relocated(self: Box<Self>, mover: &mut dyn Mover) -> Box<dyn Structure>;
}

impl<S: Shape> Layers for Chain<S>
where
    Self: Structure,
{
    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn layer(&self, index: usize) -> &Layer<dyn Shape> {
        &self.layers[index]
    }

    fn layer_mut(&mut self, index: usize) -> &mut Layer<dyn Shape> {
        &mut self.layers[index]
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    fn bytes(&self) -> u64 {
        self.footprint()
    }

    fn relocated(mut self: Box<Self>, mover: &mut dyn Mover) -> Box<dyn Structure> {
        relocate_vec(&mut self.layers, mover);
        relocate_box::<Self>(self, mover)
    }
}
