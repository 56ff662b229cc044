//! What a filter can tell about itself. Nothing here grows with its bytes.

use super::chain::{Layer, Shape};
use super::error::Result;
use super::kinds::first_chain;
use super::spec::Spec;
use super::structure::Structure;
use super::{Body, Filter};

/// One layer. A sparse filter reports the layer that it will allocate.
#[derive(Clone, Copy, Debug)]
pub struct LayerReport {
    /// The bytes of its table.
    pub bytes: u64,
    /// Its bits, counters or slots.
    pub cells: u64,
    /// The cells that one item takes.
    pub probes: u32,
    /// The items that it is built for.
    pub capacity: u64,
    /// The items in it.
    pub items: u64,
    /// Its false-positive rate when full.
    pub error: f64,
}

/// What the filter's actual fill says.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The chance that an absent item is reported now.
    pub error: f64,
    /// The items in it, judged by the cells in use.
    pub items: u64,
    /// The share of cells in use.
    pub fill_ratio: f64,
}

impl LayerReport {
    fn of(layer: &Layer<dyn Shape>) -> Self {
        Self {
            bytes: layer.pages.len(),
            cells: layer.shape.cells(),
            probes: layer.shape.probes(),
            capacity: layer.plan.capacity,
            items: layer.items,
            error: layer.plan.error,
        }
    }
}

fn live(dense: &(dyn Structure + 'static), slice: u64) -> Vec<LayerReport> {
    dense.layers().filter(|layer| layer.shape.is_live(slice)).map(LayerReport::of).collect()
}

impl Filter {
    /// The memory that the filter holds now.
    pub fn bytes(&self) -> u64 {
        match &self.body {
            Body::Sparse(sparse) => Self::OWN_BYTES + sparse.bytes(),
            Body::Dense(dense) => dense.bytes(),
        }
    }

    /// The adds that were counted, less deletes and what has expired by `now`.
    pub fn items(&self, now: u64) -> u64 {
        let slice = self.spec.slice_at(now);
        match &self.body {
            Body::Sparse(sparse) => sparse.items(&self.spec, slice),
            Body::Dense(dense) => {
                let live = dense.layers().filter(|layer| layer.shape.is_live(slice));
                live.map(|layer| layer.items).fold(0, u64::saturating_add)
            }
        }
    }

    /// The deletes since the filter was last cleared or compacted.
    pub fn deletes(&self) -> u64 {
        match &self.body {
            Body::Sparse(sparse) => sparse.deletes(&self.spec),
            Body::Dense(dense) => dense.ledger().deletes,
        }
    }

    /// The layers that have not expired by `now`, oldest first; at least one.
    pub fn layers(&self, now: u64) -> Result<Vec<LayerReport>> {
        if let Body::Dense(dense) = &self.body {
            let layers = live(&**dense, self.spec.slice_at(now));
            if !layers.is_empty() {
                return Ok(layers);
            }
        }
        let planned = LayerReport::of(first_chain(&self.spec, 0)?.layer(0));
        Ok(vec![LayerReport { items: self.items(now), ..planned }])
    }

    /// The items that fit before it grows again; for a window filter, those of one window.
    pub fn capacity(&self) -> u64 {
        match &self.body {
            Body::Dense(dense) if !self.spec.is_timed() => {
                dense.layers().map(|layer| layer.plan.capacity).fold(0, u64::saturating_add)
            }
            _ => self.spec.capacity,
        }
    }

    /// The capacity that this filter could grow to within `byte_limit`.
    pub fn scaled_capacity(&self, byte_limit: u64) -> Result<u64> {
        match &self.body {
            Body::Sparse(_) => Self::scaled_capacity_of(self.spec, byte_limit),
            Body::Dense(dense) => Ok(dense.scaled_capacity(&self.spec, byte_limit)),
        }
    }

    /// The capacity that a new filter could grow to within `byte_limit`.
    pub fn scaled_capacity_of(spec: Spec, byte_limit: u64) -> Result<u64> {
        let spec = spec.normalised()?;
        Ok(first_chain(&spec, 0)?.scaled_capacity(&spec, byte_limit))
    }

    /// Judges the filter at `now` by its cells rather than its counts.
    pub fn estimate(&self, now: u64) -> Result<Estimate> {
        self.check_complete()?;
        let Body::Dense(dense) = &self.body else {
            // Whole hashes do not collide; the ratio is that of the layer to come.
            let layer = self.layers(now)?[0];
            let taken = layer.items as f64 * f64::from(layer.probes);
            let fill_ratio = (taken / layer.cells as f64).min(1.0);
            return Ok(Estimate { error: 0.0, items: layer.items, fill_ratio });
        };
        let slice = self.spec.slice_at(now);
        let (mut error, mut items, mut fill, mut cells) = (0.0, 0.0, 0.0, 0.0);
        for layer in dense.layers().filter(|layer| layer.shape.is_live(slice)) {
            let reading = layer.shape.read(&layer.pages, layer.fill);
            error += (1.0 - error) * reading.error.min(1.0);
            // A refreshed item fills several layers of a window, but belongs to one.
            let owned = if self.spec.is_timed() {
                layer.items as f64 / layer.load.max(1) as f64
            } else {
                1.0
            };
            items += reading.items * owned;
            fill += layer.fill as f64;
            cells += layer.shape.cells() as f64;
        }
        Ok(Estimate { error, items: items.round() as u64, fill_ratio: fill / f64::max(cells, 1.0) })
    }
}
