//! The part of a native header that describes a chain. Each kind supplies its shape's fields.

use super::{Chain, Layer, MAX_LAYERS, Plan, Shape};
use crate::filter::base::error::{Result, validate};
use crate::filter::base::spec::Version;
use crate::filter::base::wire::{Reader, Writer};
use crate::filter::kinds::overflow::Overflow;

fn states_overflow(version: Version, shape: &impl Shape) -> bool {
    version >= Version::V2 && shape.can_overflow()
}

impl<S: Shape> Chain<S> {
    pub fn write_to(&self, out: &mut Vec<u8>, write_shape: impl Fn(&S, &mut Vec<u8>)) {
        out.put(self.state.deletes).put(self.state.history).put(self.layers.len() as u16);
        for layer in &self.layers {
            out.put(layer.plan.capacity).put(layer.plan.error).put(layer.plan.spare);
            out.put(layer.load).put(layer.items).put(layer.fill);
            write_shape(&layer.shape, out);
            if states_overflow(self.state.version, &layer.shape) {
                Overflow::encode(layer.overflow.as_deref(), out);
            }
        }
    }

    /// The chain, planned but not allocated. `read_shape` is given the shape before its own.
    pub fn read_from(
        version: Version,
        reader: &mut Reader,
        read_shape: impl Fn(Option<&S>, &mut Reader) -> Result<S>,
    ) -> Result<Self> {
        let mut chain = Self::of(version, Vec::new());
        (chain.state.deletes, chain.state.history) = (reader.tally()?, reader.get()?);
        let depth = usize::from(reader.get::<u16>()?);
        validate((1..=MAX_LAYERS).contains(&depth), "the number of layers is out of range")?;
        for _ in 0..depth {
            let plan =
                Plan { capacity: reader.count()?, error: reader.get()?, spare: reader.get()? };
            let rates_fit = plan.error > 0.0 && plan.spare >= 0.0 && plan.error + plan.spare < 1.0;
            validate(plan.capacity > 0 && rates_fit, "a layer's plan is impossible")?;
            let (load, items, fill) = (reader.tally()?, reader.tally()?, reader.tally()?);
            let shape = read_shape(chain.layers.last().map(|layer| &layer.shape), reader)?;
            let fill = fill.min(shape.cells());
            let overflow =
                if states_overflow(version, &shape) { Overflow::decode(reader)? } else { None };
            chain.layers.push(Layer { load, items, fill, overflow, ..Layer::planned(plan, shape) });
        }
        chain.layers.shrink_to_fit();
        Ok(chain)
    }
}
