//! Residuals that are more than a healthy plant leaves, whatever the search for causes has made of them.

use super::course::Course;
use super::pass::{Case, Pass};
use crate::monitor::block::{Block, means};
use crate::screen::{GROSS, moments};

/// An explanation does not fit if it leaves this many times the healthy variance, over at least this many means.
const MISFIT: f64 = 3.0;
pub(super) const MISFIT_MEANS: usize = 24;
/// Rows scatter unusually from this many times the variance that they had in the baseline, which is three times as far.
const UNUSUAL: f64 = 9.0;

/// The first block of the first stretch in which squares add up to well over `level` each, by Page's cumulative sum.
/// No square counts for more than four times that, so that a few wild ones are not enough.
fn first_excess(squares: impl Iterator<Item = (usize, f64)>, level: f64) -> Option<usize> {
    let (mut excess, mut count, mut from) = (0.0, 0, None);
    for (block, square) in squares {
        (excess, count, from) = (excess + square.min(4.0 * level) - level, count + 1, from.or(Some(block)));
        if excess <= 0.0 {
            (excess, count, from) = (0.0, 0, None);
        } else if excess > level * MISFIT_MEANS as f64 && count >= MISFIT_MEANS {
            return from;
        }
    }
    None
}

/// The block from which the means differ from what a history makes them.
pub(super) fn of_means(pass: &Pass, course: &Course, first: usize) -> Option<usize> {
    let blocks = means(&pass.blocks).map(|own| own.0);
    let white = pass.whiten(&course.left(&pass.blocks));
    first_excess(blocks.zip(white.iter().map(|white| white * white)).filter(|own| own.0 >= first), MISFIT)
}

/// The output whose rows, or whose means from block to block, scatter about the model much more than they did.
pub(super) struct Scattered {
    pub output: usize,
    pub from: usize,
    pub gross: bool,
}

pub(super) fn of_rows(case: &Case, pass: &Pass) -> Option<Scattered> {
    let (calibration, blocks, roughness) = (&case.survey.calibration, &pass.blocks, &pass.filtered.levels);
    let own = |output: usize| {
        let place = case.plant.inputs.len() + output;
        let sensor = &calibration.sensors[place];
        let variance = |(b, block): (usize, &Block)| {
            let mean = block.means.iter().find(|mean| mean.output == output)?;
            let allowed = sensor.noise_scale(block.readings[place]) * calibration.remoteness(&calibration.loads(block));
            Some((b, (mean.scatter / allowed).powi(2)))
        };
        let variances: Vec<(usize, f64)> = blocks.iter().enumerate().filter_map(variance).collect();
        let (early, later) = variances.split_at(variances.partition_point(|own| own.0 < case.later));
        let usual = moments(early.iter().map(|own| own.1)).0.max(sensor.noise.powi(2));
        let ratios = later.iter().map(|&(b, variance)| (b, roughness[b].max(variance / usual)));
        let from = |level: f64| first_excess(ratios.clone(), level);
        let gross = from(GROSS * GROSS);
        let scattered = Scattered { output, from: gross.or_else(|| from(UNUSUAL))?, gross: gross.is_some() };
        Some((moments(later.iter().map(|own| own.1)).0 / usual, scattered))
    };
    (0..case.plant.outputs.len()).filter_map(own).max_by(|a, b| a.0.total_cmp(&b.0)).map(|own| own.1)
}

/// The sum of squares of an output's rows in some blocks, given what is `left` of the means.
pub(super) fn squares(blocks: &[Block], left: &[f64], output: usize, from: usize) -> f64 {
    let own = means(blocks).zip(left).filter(|((b, mean), _)| *b >= from && mean.output == output);
    own.map(|((_, mean), left)| left * left + mean.scatter * mean.scatter).sum()
}
