//! A model bound to its data: the unknowns, the likelihood of the readings, and the evaluation of a point.

mod assumptions;
mod bind;
mod definition;
mod evaluator;
mod likelihood;
mod rows;
mod summary;
mod ties;
pub mod units;

pub use assumptions::{Assumptions, Prior, ProcessNoise, Unmeasured};
pub(crate) use bind::ExclusionLog;
pub use bind::{Binding, Errors, MOST_FILTERED, Origin, Run, Settings, Used, bind};
pub use definition::{Experiment, Noise, Output, Problem, Remarks, Target, Unknown};
pub use evaluator::{
    Compiled, Evaluation, Evaluator, Given, Level, Linearisation, Nodes, Observed, Observer, PARALLEL_EFFORT, Point,
    Request, Rows, Setting, Unsolved, Warm, Work, Workspace, linearise, simulate,
};
pub use likelihood::{Likelihood, Loss, Plain, Reading, Score, Tally, Whitened};
pub use rows::on_rows;
pub use summary::Summary;
pub use ties::{Margin, Ties};
