//! The intersection of plain filters. Replicas redo it, so every choice here is part of the format.

use super::Bloom;
use super::merge::{Source, empty_like};
use super::overlap::shared_by_bits;
use crate::filter::error::{Error, Result};
use crate::filter::parts::blocks::BitLayer;
use crate::filter::parts::budget::Budget;
use crate::filter::parts::hash::Hash;
use crate::filter::parts::kernel::bits_set;
use crate::filter::parts::layers::Layers;

/// An item can be in one filter's bits and in another's table, and those cannot be compared.
const GROWN: Error = Error::Unsuitable(
    "cannot intersect filters that have grown past their capacity; reserve a larger one",
);

/// If any source is in the small stage: the hashes of the shortest such source that all the others
/// hold.
pub fn common_hashes(sources: &[Source]) -> Option<Vec<Hash>> {
    let arrays = sources.iter().filter(|source| matches!(source, Source::Hashes(..)));
    let shortest = arrays.min_by_key(|array| array.hashes().count())?;
    Some(
        shortest.hashes().filter(|&hash| sources.iter().all(|source| source.holds(hash))).collect(),
    )
}

/// The bits that are set in all the sources. That is no more than any one of them has, so the error
/// rate is within each of theirs.
pub fn common_bits(sources: &[Source], budget: &dyn Budget) -> Result<Bloom> {
    let lone = sources.iter().map(|&source| match source {
        Source::Dense([layer], history) if layer.shape.overflow.is_none() => Ok((layer, history)),
        Source::Dense(..) | Source::Tiny(_) | Source::Hashes(..) => Err(GROWN),
    });
    let (layers, histories): (Vec<&BitLayer>, Vec<u64>) = lone.collect::<Result<_>>()?;
    if layers.iter().any(|layer| layer.shape.blocks != layers[0].shape.blocks) {
        return Err(Error::Unsuitable("cannot intersect filters whose shapes differ"));
    }
    let mut common = Bloom::starting_with(empty_like(layers[0]))?;
    common.allocate(budget)?;
    histories.into_iter().for_each(|history| common.state.note_change(history));
    let (layer, mut items) = (common.newest_mut(), layers[0].items);
    layer.pages.copy_from(&layers[0].pages)?;
    for source in &layers[1..] {
        let shared = shared_by_bits(layer, source, u64::MAX).items;
        items = items.min(libm::round(shared) as u64).min(source.items);
        for (page, source) in layer.pages.iter_mut().zip(source.pages.iter()) {
            page.iter_mut().zip(source).for_each(|(byte, other)| *byte &= other);
        }
    }
    layer.fill = layer.pages.iter().map(bits_set).sum();
    // Bits that different items set in each source remain, and take room as items would.
    layer.load = libm::ceil(layer.shape.blocks.items_for(layer.fill)) as u64;
    // A filter that counts no items is taken to be clear.
    layer.items = items.max((layer.fill > 0).into());
    Ok(common)
}
