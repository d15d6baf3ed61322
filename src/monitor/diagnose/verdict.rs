//! Which causes are named, and since when. The record is replayed, so that a finding stays as rows arrive.
//!
//! A cause is named once every explanation without it costs [`LEAD`] more, and withdrawn only once one costs as much
//! less. So while it is held, its price is lower by twice that.

use super::candidates::Candidates;
use super::causes::LEAD;
use super::course::{Course, distinct};
use super::explain::{Explanation, MOST_PIECES, Standing};

/// A replay looks for onsets from this many blocks before the first that is known: half a baseline.
const LOOK_BACK: usize = 48;

/// For each cause that is named, the block from which on it has been.
pub(super) type Held = Vec<Option<usize>>;

impl Candidates<'_> {
    fn hold(&mut self, held: &Held) {
        self.prices.iter_mut().zip(held).filter(|own| own.1.is_some()).for_each(|(price, _)| *price -= 2.0 * LEAD);
    }

    /// The causes that are named with the blocks up to `last`, if some are `held` before.
    fn named(&self, course: &Course, first: usize, last: usize, held: &Held) -> Vec<usize> {
        let mut early = Candidates::new(&self.blocks[..=last], self.smoother, self.causes, first, &Default::default());
        early.prices.clone_from(&self.prices);
        early.hold(held);
        let best = early.sketch(course, MOST_PIECES);
        let mut causes = early.causes_in(&best.chosen);
        causes
            .retain(|&cause| !early.is_brief(&best, cause) && matches!(early.standing(&best, cause), Standing::Named));
        causes
    }

    /// Replays the record at times that are ever further from each onset. It leaves the prices of the causes that are
    /// held lowered, and gives the best explanation under them.
    pub fn replay(&mut self, about: &Course) -> (Explanation, Held) {
        // Whatever could be held is in the best explanation at the lower prices.
        let prices = self.prices.clone();
        self.prices.iter_mut().for_each(|price| *price -= 2.0 * LEAD);
        let contenders = self.sketch(about, MOST_PIECES);
        let course = self.course(&contenders);
        self.prices = prices;
        let start = |signal: usize| course.of(signal).map(|(piece, _)| piece.block).min();
        let starts: Vec<usize> = course.signals().into_iter().filter_map(start).collect();
        let first = starts.iter().min().map_or(0, |start| start.saturating_sub(LOOK_BACK)).max(self.onsets.start);
        let last = self.blocks.len() - 1;
        let after = |&start: &usize| (0..).map(move |k| start + (1 << k)).take_while(|&block| block < last);
        let checks = distinct(starts.iter().flat_map(after).chain(starts.first().map(|_| last)));

        let (mut held, mut before) = (vec![None; self.prices.len()], first);
        for check in checks {
            let blocks = Vec::from_iter(before..check);
            let is_too_early = |cause: usize, block: usize| !self.named(&course, first, block, &held).contains(&cause);
            let since = |cause: usize| before + blocks.partition_point(|&block| is_too_early(cause, block));
            let named = self.named(&course, first, check, &held);
            let keep = |cause: usize| named.contains(&cause).then(|| held[cause].unwrap_or_else(|| since(cause)));
            held = (0..held.len()).map(keep).collect();
            before = check + 1;
        }
        self.hold(&held);
        let best = self.explain(&course, MOST_PIECES);
        (self.without_weak_ends(best), held)
    }
}
