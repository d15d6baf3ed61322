//! One long record on several threads.
//!
//! A stable plant forgets where it started. So the record is cut into stretches, which all run at once from the model's
//! own initial state. Each is then begun again from where the one before it really ended, but only until that run meets
//! the first, in its values and in their sensitivities. The cuts depend on the rows alone, so threads change nothing.

use std::ops::Range;

use rayon::prelude::*;

use super::Segment;
use super::workspace::Worker;
use crate::integrate::{Failure, Run, Start, State, System, Trajectory, WarmStart};
use crate::kernel::{LANES, flat};

/// A stretch has at least this many rows, so that what is run twice is a small part of it.
const SHORTEST: usize = 8192;
/// A run of this effort, some 10 ms, is worth halving however short that leaves them, down to so many rows.
const HEAVY: (f64, usize) = (1e7, 1536);
const MOST_STRETCHES: usize = 16;
/// Two runs are compared after this many rows, and then each time that the rows have doubled.
const FIRST_BLOCK: usize = 128;
/// They have met if they differ by less than this share of the limit on a step's error, or than Newton's method leaves.
const ERROR_SHARE: f64 = 0.01;
/// Their sensitivities may differ by this share besides.
const SLOPE_SHARE: f64 = 1e-3;

/// The rows between two comparisons, and their solution.
type Block = (Segment, Trajectory);

/// Whether a run is worth cutting. Its warm start gives the ranges against which every block measures its errors.
pub fn is_long(system: &System, run: &Run) -> bool {
    let rows = run.rows.1 - run.rows.0;
    let is_heavy = (rows / LANES) as f64 * system.effort() > HEAVY.0;
    rows >= 2 * if is_heavy { HEAVY.1 } else { SHORTEST } && run.warm_start.is_some()
}

/// The first and last row of each block, and the blocks of each stretch.
fn cut(last: usize) -> (Vec<(usize, usize)>, Vec<Range<usize>>) {
    let count = MOST_STRETCHES.min(1 << (last / SHORTEST).max(2).ilog2());
    let mut blocks = Vec::new();
    let stretch = |k: usize| {
        let (first, end, before) = (k * last / count, (k + 1) * last / count, blocks.len());
        let doubled = std::iter::successors(Some(FIRST_BLOCK), |rows| Some(2 * rows)).map(|rows| first + rows);
        let inner = doubled.take_while(|&row| k > 0 && row + FIRST_BLOCK < end);
        let rows: Vec<usize> = [first].into_iter().chain(inner).chain([end]).collect();
        blocks.extend(rows.windows(2).map(|pair| (pair[0], pair[1])));
        before..blocks.len()
    };
    let stretches = (0..count).map(stretch).collect();
    (blocks, stretches)
}

/// What `part` would make of the whole of `run`. `sizes` are those of the unknowns in its columns.
pub fn run(
    worker: &mut Worker,
    (run, sizes): (&Run, &[f64]),
    record: &mut Trajectory,
    part: impl Fn(&mut Worker, &Run, &mut Trajectory) -> Result<Segment, Failure> + Sync,
) -> Result<Segment, Failure> {
    let ((rows, stretches), whole) = (cut(run.rows.1), &*record);
    let block = |worker: &mut Worker, number: usize, before: Option<&Block>| {
        let start = before.map_or(run.start, |(before, _)| Start::Continue(&before.end));
        let warm_start =
            run.warm_start.map(|warm| WarmStart { trajectory: warm.trajectory.block(number), alike: true, ..warm });
        let mut own = whole.for_share((rows[number].1 - rows[number].0) as f64 / run.rows.1 as f64);
        Ok((part(worker, &Run { rows: rows[number], start, warm_start, ..*run }, &mut own)?, own))
    };
    let ahead = |(numbers, mut worker): (Range<usize>, Worker)| {
        let mut blocks = Vec::new();
        let outcome: Result<(), Failure> = numbers.into_iter().try_for_each(|number| {
            blocks.push(block(&mut worker, number, blocks.last())?);
            Ok(())
        });
        (blocks, outcome.err(), worker.integrator.work)
    };
    let jobs: Vec<_> = stretches.iter().map(|numbers| (numbers.clone(), worker.fork())).collect();
    let ahead: Vec<_> = jobs.into_par_iter().map(ahead).collect();
    worker.integrator.work += ahead.iter().map(|(_, _, work)| work).sum::<usize>();

    let mut blocks: Vec<Block> = Vec::new();
    for (numbers, (early, failure, _)) in stretches.into_iter().zip(ahead) {
        let (mut early, mut met) = (early.into_iter(), blocks.is_empty());
        for number in numbers {
            blocks.push(match (early.next(), failure) {
                (Some(early), _) if met => early,
                (None, Some(failure)) if met => return Err(failure),
                (early, _) => {
                    let again = block(worker, number, blocks.last())?;
                    met = early.is_some_and(|(early, _)| has_met(&early.end, &again, run, sizes));
                    again
                }
            });
        }
        worker.forgets &= met;
    }
    let (segments, trajectories): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
    *record = Trajectory::of_blocks(trajectories);
    Ok(segments.into_iter().reduce(Segment::followed_by).expect("a record has a block"))
}

fn has_met(early: &State, (Segment { end, .. }, trajectory): &Block, run: &Run, sizes: &[f64]) -> bool {
    let (share, packs) = ((ERROR_SHARE * run.accuracy.error).max(run.accuracy.newton.powi(2)), run.columns.packs());
    (0..end.continuous.len()).all(|unknown| {
        let (range, size) = trajectory.extent(unknown);
        let limit = share * range.max(share * size);
        let [own, other] = [end, early].map(|state| &flat(&state.sensitivities[unknown * packs..][..packs])[1..]);
        let is_near =
            |((own, other), size): ((&f64, &f64), &f64)| (own - other).abs() <= SLOPE_SHARE * own.abs() + limit / size;
        (end.continuous[unknown] - early.continuous[unknown]).abs() <= limit
            && own.iter().zip(other).zip(sizes).all(is_near)
    })
}
