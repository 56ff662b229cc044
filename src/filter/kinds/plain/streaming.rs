//! The usual case, a filter within its reserve, in which all of a batch goes through one loop.

use crate::filter::base::answers::Answers;
use crate::filter::base::group::{Added, GROUP};
use crate::filter::base::hash::Hash;
use crate::filter::kinds::bloom::{Blocks, insert, probe};
use crate::filter::kinds::chain::Chain;

impl Chain<Blocks> {
    #[inline]
    fn is_one_layer(&self) -> bool {
        matches!(&self.layers[..], [layer] if layer.overflow.is_none())
    }

    /// Whether an item's answer is in one block, as at rates from 0.65% up.
    #[inline]
    pub fn has_one_probe(&self) -> bool {
        self.is_one_layer() && self.newest().shape.probes == 1
    }

    /// For a chain that [has one probe](Self::has_one_probe).
    #[inline]
    pub fn find_at_once(&self, hashes: impl Iterator<Item = Hash>) -> Answers {
        let (layer, mut answers) = (self.newest(), Answers::default());
        probe::find_each(layer.shape, &layer.pages, hashes, |found, len| answers.push(found, len));
        answers
    }

    /// Adds as many whole groups of the items as a lone layer is sure to have room for.
    #[inline]
    pub fn add_at_once(&mut self, hashes: impl Iterator<Item = Hash>) -> Answers {
        let (room, mut answers) =
            (self.newest().room() as usize / GROUP * GROUP, Answers::default());
        if self.is_one_layer() && room > 0 {
            let (layer, history) = (&mut self.layers[0], &mut self.state.history);
            let record =
                |new, taken| answers.push_added(&Added { taken, new, changed: new, refusal: None });
            let filled = insert::insert_each(
                layer.shape,
                &mut layer.pages,
                hashes.take(room),
                history,
                record,
            );
            layer.count_in(answers.positives(), filled);
        }
        answers
    }
}
