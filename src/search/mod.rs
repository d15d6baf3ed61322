//! The search for the optimum.
//!
//! An `attempt` goes from a start to a minimum by single shooting in a `trust_region`, if need be after penalised
//! `collocation` or a `filtered` fit, and by `multiple_shooting`. The `policy` decides from the `history` which attempts and which `scan` to
//! make, on an `excerpt` of a long `record`. The `accuracy` of the integration is then raised until the estimates stay
//! put.

mod accuracy;
mod attempt;
mod collocation;
mod coordinates;
mod curvature;
mod doubt;
mod excerpt;
mod explore;
mod filtered;
mod history;
mod multiple_shooting;
mod nodes;
mod outliers;
mod policy;
mod record;
mod result;
mod reweigh;
mod scan;
mod starts;
mod step;
mod textbook;
mod trust_region;

pub use accuracy::minimum_at;
pub use coordinates::change;
pub use outliers::suspects;
pub use result::{Evidence, Iterate, Method, Minimum, Optimum, Search, Trajectories};
pub use step::regularised;

use crate::base::{Error, Progress, Result};
use crate::problem::{Compiled, Evaluator, Likelihood, Observed, Point, Problem, Reading, Workspace};
use accuracy::Rough;

const INTERRUPTED: &str = "the search was interrupted";
/// The fit is repeated at most this often as the model changes its mind about outliers.
const MOST_SCREENINGS: usize = 8;
/// A search is repeated if the outliers that it had to bear, or the good readings that it lacked, change its sum of squares
/// by this factor.
const MISLED: f64 = 10.0;

/// Finds the unknowns. A search that fails or is cancelled still returns its best point; it is an error only if the
/// model could not be run at any.
pub fn search(compiled: &Compiled, problem: &Problem, how: Search, progress: &Progress) -> Result<Optimum> {
    let search_without = |left_out: Vec<Reading>| {
        let evaluator = Evaluator::new(compiled, problem, Likelihood::new(problem, &left_out), progress);
        let optimum = match how.method {
            Method::Auto if !problem.unknowns.is_empty() => record::search(&evaluator, how)?,
            Method::Textbook if !problem.unknowns.is_empty() => textbook::search(&evaluator, how.iterations)?,
            _ => descend_from(&evaluator, Rough::at(Point::at(problem.guesses())), how)?,
        };
        // Where the textbook's method has stopped, a refit would go on by the default one.
        let how = Search { screen: how.screen && (how.method != Method::Textbook || optimum.failure.is_none()), ..how };
        let sse = optimum.score.sse();
        let (evaluator, optimum) = screened(evaluator, Optimum { outliers: left_out, ..optimum }, how)?;
        Ok::<_, Error>(((optimum.score.sse() / sse).ln().abs() > MISLED.ln(), evaluator, optimum))
    };
    let suspects = if how.screen { outliers::suspects(problem) } else { Vec::new() };
    let saw_all = suspects.is_empty();
    let (misled, mut evaluator, mut optimum) = search_without(suspects)?;
    if misled
        && !progress.is_cancelled()
        && let Ok(again) = search_without(optimum.outliers.clone())
    {
        (_, evaluator, optimum) = again;
    }
    if saw_all || progress.is_cancelled() || !outliers::leaves_room(&evaluator, &optimum) {
        return Ok(optimum);
    }
    let other = search_without(Vec::new()).ok().map(|(.., other)| other);
    Ok(other.filter(|other| outliers::is_bettered(&evaluator, &optimum, other)).unwrap_or(optimum))
}

/// The optimum of a problem that differs from the one that `earlier` is the optimum of by a few readings or by their
/// noise. For other inputs, start from [`Optimum::without_series`] or [`Optimum::unsolved`].
pub fn refit(
    compiled: &Compiled,
    problem: &Problem,
    earlier: Optimum,
    how: Search,
    progress: &Progress,
) -> Result<Optimum> {
    let outliers = earlier.outliers.clone();
    let (evaluator, optimum) = without(compiled, problem, earlier, (outliers, how), progress)?;
    Ok(screened(evaluator, optimum, how)?.1)
}

/// Whether an optimum can speak for the whole problem: it explains the readings, and each unknown acts by a standard
/// error at least.
pub fn is_sound(compiled: &Compiled, problem: &Problem, optimum: &Optimum, progress: &Progress) -> bool {
    let evaluator = Evaluator::new(compiled, problem, Likelihood::new(problem, &optimum.outliers), progress);
    optimum.failure.is_none()
        && doubt::unexplained(&evaluator, &optimum.score) <= policy::PATTERNED
        && optimum.qr.column_norms().iter().zip(&optimum.point.values).all(|(norm, value)| norm * value.abs() >= 1.0)
}

fn descend_from(evaluator: &Evaluator, start: Rough, how: Search) -> Result<Optimum> {
    accuracy::refine(evaluator, &mut Workspace::new(evaluator.compiled), Rough { draft: how.draft, ..start })
}

fn without<'a>(
    compiled: &'a Compiled,
    problem: &'a Problem,
    mut earlier: Optimum,
    (outliers, how): (Vec<Reading>, Search),
    progress: &'a Progress,
) -> Result<(Evaluator<'a>, Optimum)> {
    let evaluator = Evaluator::new(compiled, problem, Likelihood::new(problem, &outliers), progress);
    let series = std::mem::take(&mut earlier.outputs).into_iter().zip(std::mem::take(&mut earlier.watched));
    let mut start = Rough::at(std::mem::take(&mut earlier.point));
    let stands =
        earlier.failure.is_none() && start.point.is_single_shooting() && !problem.assumptions.follows_readings();
    if stands && !start.point.warm_start.is_empty() {
        start.series = series.map(|(outputs, watched)| Observed { outputs, watched, variances: Vec::new() }).collect();
        start.level = earlier.level;
        start.squares = earlier.score.tallies.iter().filter(|_| !earlier.draft).map(|tally| tally.squares).collect();
    }
    let refit = descend_from(&evaluator, start, how)?;
    Ok((evaluator, Optimum { outliers, ..earlier.followed_by(refit) }))
}

/// Repeats the fit until it leaves out just the readings that it finds to be spikes.
fn screened<'a>(mut evaluator: Evaluator<'a>, mut optimum: Optimum, how: Search) -> Result<(Evaluator<'a>, Optimum)> {
    for _ in (0..MOST_SCREENINGS).filter(|_| how.screen) {
        let confirmed = outliers::confirmed(&evaluator, &optimum);
        if confirmed == optimum.outliers || evaluator.progress.is_cancelled() {
            break;
        }
        (evaluator, optimum) =
            without(evaluator.compiled, evaluator.problem, optimum, (confirmed, how), evaluator.progress)?;
    }
    Ok((evaluator, optimum))
}
