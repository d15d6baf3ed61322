//! Each unknown and each initial state, with its interval and its standing.

use super::residuals::Residuals;
use super::uncertainty::{Block, Spread, Uncertainty, Z95, add_gradient, student};
use super::{Bound, Combination, Covariance, Estimate, Scatter, Standing, hold, input_bends, input_noise};
use crate::base::notice::{FitNotice, Notice};
use crate::graph::Symbol;
use crate::language::Quantity;
use crate::problem::{Binding, Evaluator, Noise, Problem, Request, Target, Workspace, simulate};
use crate::search::Optimum;

/// An unknown whose interval holds 0 is weak if the others inflate its standard error this many times.
const CONFOUNDED: f64 = 30.0;
/// Formulas are looked for among no more unknowns than this: each costs runs of the model, and nobody reads more.
const MOST_COMBINED: usize = 24;
/// Beyond this many unknowns in several experiments, only the shared ones get correlations, or their number would grow
/// with the square of the experiments.
const MOST_CORRELATED: usize = 128;

pub(super) struct Estimates<'a> {
    evaluator: &'a Evaluator<'a>,
    problem: &'a Problem,
    optimum: &'a Optimum,
    blocks: Vec<Block<'a>>,
    uncertainty: Uncertainty,
    /// Without the size of the noise there are no standard errors, only the undetermined directions.
    knows_noise: bool,
    /// For each unknown, a size that would be ordinary for it.
    sizes: Vec<f64>,
    /// One for each of the problem's unknowns.
    pub unknowns: Vec<Estimate>,
    /// Said if the inputs' noise, curves or steps bias a parameter by more than its standard error.
    pub biases: Vec<Notice>,
}

/// An estimate of `quantity`. `spread` is `None` if it is undetermined.
fn estimate(quantity: &Quantity, value: f64, spread: Option<Spread>, knows_noise: bool) -> Estimate {
    let standing = if spread.is_some() { Standing::Determined } else { Standing::Undetermined };
    let spread = spread.filter(|spread| knows_noise && spread.robust.is_finite());
    let within = |end: f64| end.max(quantity.min.min(value)).min(quantity.max.max(value));
    Estimate {
        name: quantity.name.clone(),
        description: quantity.description.clone(),
        unit: quantity.unit.clone(),
        value,
        guess: None,
        interval: spread
            .map(|Spread { sides: [below, above], .. }| [value - Z95 * below, value + Z95 * above].map(within)),
        std_error: spread.map(|spread| spread.robust),
        std_error_independent: spread.map(|spread| spread.independent),
        profile: None,
        at_bound: None,
        standing,
    }
}

/// A name, a size and a unit.
type Amount = (String, f64, Option<String>);

fn amount(quantity: &Quantity, size: f64) -> Amount {
    (quantity.name.clone(), size, quantity.unit.clone())
}

/// The shared parameters that the step of a `gradient` would move by more than their standard errors, if any.
fn biased(problem: &Problem, gradient: &[f64], uncertainty: &Uncertainty) -> Option<Vec<Amount>> {
    let bias = |(j, step): (usize, f64)| match problem.unknowns[j].target {
        Target::Parameter(place) if problem.unknowns[j].experiment.is_none() => {
            let matters = step.abs() > uncertainty.spread(&[(j, 1.0)])?.robust;
            matters.then(|| amount(&problem.model.parameters[place].quantity, -step))
        }
        _ => None,
    };
    let biases: Vec<_> = uncertainty.step(gradient).into_iter().enumerate().filter_map(bias).collect();
    (!biases.is_empty()).then_some(biases)
}

/// Widens the intervals for what the inputs get wrong, and says where that matters.
fn allow_for_inputs(
    evaluator: &Evaluator,
    (binding, optimum): (&Binding, &Optimum),
    blocks: &[Block],
    uncertainty: &mut Uncertainty,
) -> Vec<Notice> {
    let (problem, mut notices) = (&binding.problem, Vec::new());
    let noise = input_noise::bias(evaluator, optimum, &binding.logs, blocks, uncertainty);
    let bends = input_bends::bias(evaluator, binding, optimum, (blocks, uncertainty));
    let steps = hold::bias(binding, optimum, blocks);
    if let Some(noise) = &noise
        && let Some(biases) = biased(problem, &noise.gradient, uncertainty)
    {
        let inputs = noise.inputs.iter().map(|&(input, sd)| amount(&problem.model.inputs[input].quantity, sd));
        notices.push(FitNotice::NoisyInputs { inputs: inputs.collect(), biases }.into());
    }
    if let Some(biases) = bends.as_ref().and_then(|gradient| biased(problem, gradient, uncertainty)) {
        notices.push(FitNotice::CurvedInputs { biases }.into());
    }
    if let Some(biases) = steps.as_ref().and_then(|gradient| biased(problem, gradient, uncertainty)) {
        notices.push(FitNotice::HoldUnknown { biases }.into());
    }
    let gradients = [noise.map(|noise| noise.gradient), bends, steps];
    gradients.iter().flatten().for_each(|gradient| uncertainty.allow_for(gradient));
    notices
}

impl<'a> Estimates<'a> {
    /// `state_size(experiment, state)` is the size of an open state along the experiment.
    pub fn new(
        binding: &'a Binding,
        optimum: &'a Optimum,
        residuals: &Residuals<'a>,
        state_size: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let (problem, model) = (&binding.problem, &*binding.problem.model);
        let (blocks, priors) = residuals.weighted(binding);
        let own: Vec<_> = problem.unknowns.iter().map(|unknown| unknown.experiment).collect();
        let (mut uncertainty, knows_noise) = (Uncertainty::new(&blocks, &own, &priors), residuals.knows_noise());
        let biases = allow_for_inputs(residuals.evaluator, (binding, optimum), &blocks, &mut uncertainty);
        let (mut unknowns, mut sizes) = (Vec::new(), Vec::new());
        for (j, (unknown, &value)) in problem.unknowns.iter().zip(&optimum.point.values).enumerate() {
            let (quantity, size) = match unknown.target {
                Target::Parameter(place) => (&model.parameters[place].quantity, 0.0),
                Target::State(i) => (
                    &model.variables[model.states[i].variable].quantity,
                    state_size(unknown.experiment.unwrap_or(0), i),
                ),
            };
            let size =
                Some(size.max(unknown.guess.abs())).filter(|&size| size > 0.0).or(unknown.nominal).unwrap_or(1.0);
            let mut estimate = estimate(quantity, value, uncertainty.spread(&[(j, 1.0)]), knows_noise);
            let half_width = Z95 * estimate.std_error.unwrap_or(0.0);
            if !problem.assumptions.is_variance(unknown.target)
                && half_width > value.abs()
                && (half_width > size || uncertainty.inflation(j) > CONFOUNDED)
            {
                estimate.standing = Standing::Weak;
            }
            estimate.guess = Some(unknown.guess);
            estimate.at_bound = [(unknown.min, Bound::Lower), (unknown.max, Bound::Upper)]
                .into_iter()
                .find_map(|(bound, side)| (value == bound).then_some(side));
            unknowns.push(estimate);
            sizes.push(size);
        }
        Self {
            evaluator: residuals.evaluator,
            problem,
            optimum,
            blocks,
            uncertainty,
            knows_noise,
            sizes,
            unknowns,
            biases,
        }
    }

    fn places(&self, keep: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.unknowns.len()).filter(|&j| keep(j)).collect()
    }

    /// The places of the parameters of one experiment, or of those that all share.
    fn parameter_places(&self, experiment: Option<usize>) -> Vec<usize> {
        let unknowns = &self.problem.unknowns;
        let mut places = experiment.map_or_else(|| self.places(|_| true), |e| self.optimum.outputs[e].columns.clone());
        places.retain(|&j| unknowns[j].experiment == experiment && matches!(unknowns[j].target, Target::Parameter(_)));
        places.retain(|&j| !self.problem.assumptions.is_variance(unknowns[j].target));
        places
    }

    pub fn parameters(&self, experiment: Option<usize>) -> Vec<Estimate> {
        self.parameter_places(experiment).into_iter().map(|j| self.unknowns[j].clone()).collect()
    }

    /// The intensity of each state's process noise: the root of the variance that was estimated.
    pub fn process_noise(&self) -> Vec<Estimate> {
        let (model, unknowns) = (&self.problem.model, &self.problem.unknowns);
        let root = |&(state, parameter): &(usize, usize)| {
            let variance =
                &self.unknowns[unknowns.iter().position(|own| own.target == Target::Parameter(parameter))?];
            let value = variance.value.sqrt();
            // Near 0 the root has no slope to go by, so the error is that which gives the interval's upper end.
            let error = |error: f64| (error / (2.0 * value)).min((variance.value + Z95 * error).sqrt() / Z95);
            Some(Estimate {
                name: model.variables[model.states[state].variable].quantity.name.clone(),
                value,
                guess: variance.guess.map(f64::sqrt),
                interval: variance.interval.map(|ends| ends.map(f64::sqrt)),
                profile: variance.profile.map(|ends| ends.map(f64::sqrt)),
                std_error: variance.std_error.map(error),
                std_error_independent: variance.std_error_independent.map(error),
                ..variance.clone()
            })
        };
        self.problem.assumptions.process_noise.iter().flat_map(|noise| &noise.intensities).filter_map(root).collect()
    }

    pub fn initial_state(&self, e: usize) -> Vec<Estimate> {
        let (model, fitted) = (&*self.problem.model, &self.optimum.outputs[e]);
        let state = |(i, &value): (usize, &f64)| {
            if let Some(&j) = fitted.columns.iter().find(|&&j| self.problem.unknowns[j].target == Target::State(i)) {
                return self.unknowns[j].clone();
            }
            let quantity = &model.variables[model.states[i].variable].quantity;
            let slopes =
                fitted.columns.iter().copied().zip(fitted.initial_slopes[i * fitted.columns.len()..].iter().copied());
            match &slopes.filter(|&(_, slope)| slope != 0.0).collect::<Vec<_>>()[..] {
                [] => Estimate { standing: Standing::Known, ..estimate(quantity, value, None, false) },
                slopes => estimate(quantity, value, self.uncertainty.spread(slopes), self.knows_noise),
            }
        };
        fitted.initial_state.iter().enumerate().map(state).collect()
    }

    pub fn named(&self, standing: Standing) -> Vec<String> {
        let places = self.places(|j| self.unknowns[j].standing == standing);
        places.into_iter().map(|j| self.problem.unknowns[j].name.clone()).collect()
    }

    /// The parameters that are computed from estimates: those that are the same in every experiment, and each one's others.
    pub fn derived(&self) -> (Vec<Estimate>, Vec<Vec<Estimate>>) {
        let (model, experiments) = (&*self.problem.model, self.problem.experiments.len());
        if model.derived.is_empty() {
            return (Vec::new(), vec![Vec::new(); experiments]);
        }
        let mut graph = model.graph.clone();
        let mut roots: Vec<_> = model.derived.iter().map(|derived| derived.value).collect();
        let jacobian = graph.jacobian(&roots, |s| if let Symbol::Parameter(j) = s { Some(j as usize) } else { None });
        roots.extend(jacobian.iter().flatten().map(|entry| entry.1));
        // Each one's value, and its slopes by the unknowns.
        let linearised = |e: usize| {
            let mut parameters = self.problem.experiments[e].parameters.clone();
            let mut unknown_of = vec![None; parameters.len()];
            for &j in &self.optimum.outputs[e].columns {
                if let Target::Parameter(place) = self.problem.unknowns[j].target {
                    (parameters[place], unknown_of[place]) = (self.unknowns[j].value, Some(j));
                }
            }
            let numbers = graph
                .evaluate(&roots, |s| if let Symbol::Parameter(j) = s { parameters[j as usize] } else { f64::NAN });
            let mut slopes = numbers[jacobian.len()..].iter();
            let mut of = |row: &[(usize, _)]| -> Vec<(usize, f64)> {
                row.iter().zip(&mut slopes).filter_map(|(entry, &slope)| Some((unknown_of[entry.0]?, slope))).collect()
            };
            numbers.iter().zip(&jacobian).map(|(&value, row)| (value, of(row))).collect::<Vec<_>>()
        };
        let all: Vec<_> = (0..experiments).map(linearised).collect();
        let common: Vec<bool> = (0..jacobian.len()).map(|d| all.iter().all(|one| one[d] == all[0][d])).collect();
        let list = |e: usize, shared: bool| {
            let listed =
                all[e].iter().enumerate().filter(|(d, (_, slopes))| common[*d] == shared && !slopes.is_empty());
            let one = |(d, (value, slopes)): (usize, &(f64, Vec<_>))| {
                estimate(&model.derived[d].quantity, *value, self.uncertainty.spread(slopes), self.knows_noise)
            };
            listed.map(one).collect()
        };
        (list(0, true), (0..experiments).map(|e| list(e, false)).collect())
    }

    pub fn combinations(&self, names: &[String]) -> Vec<Combination> {
        let mut flagged = self.places(|j| self.unknowns[j].standing != Standing::Determined);
        if flagged.len() > MOST_COMBINED {
            flagged.retain(|&j| self.problem.unknowns[j].experiment.is_none());
        }
        if !(2..=MOST_COMBINED).contains(&flagged.len()) {
            return Vec::new();
        }
        let values: Vec<f64> = self.unknowns.iter().map(|estimate| estimate.value).collect();
        let elsewhere = |moved: &[f64]| {
            let mut gradient = vec![0.0; moved.len()];
            let request = Request { series: true, renews: false, ..Request::at(self.optimum.level) };
            let (workspace, point) =
                (&mut Workspace::new(self.evaluator.compiled), self.optimum.point.moved_to(moved.to_vec()));
            let runs = self.evaluator.series(&mut self.evaluator.evaluate(workspace, point, request).ok()?);
            for ((block, fitted), run) in self.blocks.iter().zip(&self.optimum.outputs).zip(runs) {
                let change = |output: usize, row: usize| run.outputs.values[output][row] - fitted.values[output][row];
                add_gradient(block, change, &mut gradient);
            }
            Some(gradient)
        };
        self.uncertainty.combinations(&flagged, names, &values, &self.sizes, self.knows_noise, &elsewhere)
    }

    /// Whether these values of the unknowns lie outside an interval, or there are none to tell by.
    pub fn excludes(&self, values: &[f64]) -> bool {
        let mut intervals = self.unknowns.iter().zip(values).filter_map(|(own, value)| Some((own.interval?, value)));
        !self.knows_noise || intervals.any(|([low, high], value)| !(low..=high).contains(value))
    }

    /// Of all unknowns, or of the shared ones, which come first.
    pub fn correlations(&self) -> Vec<Vec<f64>> {
        let few = self.problem.experiments.len() == 1 || self.unknowns.len() <= MOST_CORRELATED;
        let shown = self.places(|j| few || self.problem.unknowns[j].experiment.is_none());
        let (matrix, all) = (self.uncertainty.correlations(&shown), 0..shown.len());
        let entry = |i: usize, j: usize| match [i, j].map(|k| self.unknowns[k].standing) {
            [Standing::Undetermined, _] | [_, Standing::Undetermined] => f64::NAN,
            _ if i == j => 1.0,
            _ => matrix[(i, j)],
        };
        all.clone().map(|i| all.clone().map(|j| entry(i, j)).collect()).collect()
    }

    /// What bands need: the covariance of some unknowns, and the noise. It does not name the unknowns.
    pub fn covariance_of(&self, places: &[usize], residuals: &Residuals) -> Option<Covariance> {
        let matrix = self.knows_noise.then(|| self.uncertainty.covariance(places))?;
        let scatter = |o: usize| {
            let output = &self.problem.outputs[o];
            let name = self.problem.model.variables[output.variable].quantity.name.clone();
            let doubt = if residuals.is_estimated(o) { student(residuals.freedom_of(o)) / Z95 } else { 1.0 };
            let formula = output.formula();
            let variable = self.problem.model.variables.iter().find(|variable| Some(variable.value) == formula);
            let (sd, relative, floor) = match output.noise {
                Noise::Mixed { floor, share } => (share, true, floor),
                noise => (doubt * residuals.noise_sd(o)?, noise.is_share(), 0.0),
            };
            Some(Scatter { name, sd, relative, floor, variable: variable.map(|own| own.quantity.name.clone()) })
        };
        matrix.iter().all(|entry| entry.is_finite()).then(|| Covariance {
            matrix: matrix.column_iter().map(|column| column.iter().copied().collect()).collect(),
            undetermined: self.uncertainty.undetermined(places),
            noise: residuals.measured().filter_map(scatter).collect(),
            ..Covariance::default()
        })
    }

    /// How far a simulation misses each output. It sees no readings, so the process noise takes it further than the filter,
    /// and an unmeasured input stays at its guess.
    fn misses_without_readings(&self, binding: &Binding) -> Option<Vec<Scatter>> {
        let (problem, outputs) = (self.problem, self.problem.output_expressions());
        let value = |(unknown, &value): (&crate::problem::Unknown, &f64)| match unknown.target {
            Target::State(state) if state >= binding.written.states.len() => unknown.guess,
            _ => value,
        };
        let values = Vec::from_iter(problem.unknowns.iter().zip(&self.optimum.point.values).map(value));
        let run = |e| simulate(problem, e, &values, &outputs, self.evaluator.progress).ok();
        let runs: Vec<_> = (0..problem.experiments.len()).map(run).collect::<Option<_>>()?;
        let scatter = |(o, output): (usize, &crate::problem::Output)| {
            let pairs =
                problem.experiments.iter().zip(&runs).flat_map(|(own, run)| own.measured[o].iter().zip(&run[o]));
            let squares = Vec::from_iter(pairs.map(|(y, f)| (y - f).powi(2)).filter(|square| !square.is_nan()));
            let name = &problem.model.variables[output.variable].quantity.name;
            let sd = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
            sd.is_finite().then(|| Scatter { name: name.clone(), sd, relative: false, floor: 0.0, variable: None })
        };
        Some(problem.outputs.iter().enumerate().filter_map(scatter).collect())
    }

    /// What a later simulation needs.
    pub fn covariance(&self, binding: &Binding, residuals: &Residuals) -> Option<Covariance> {
        let (parameters, alone) = (self.parameter_places(None), self.problem.experiments.len() == 1);
        let states = self.places(|j| alone && matches!(self.problem.unknowns[j].target, Target::State(_)));
        let names = |places: &[usize]| places.iter().map(|&j| self.unknowns[j].name.clone()).collect();
        let mut unnamed = self.covariance_of(&[&parameters[..], &states].concat(), residuals)?;
        if self.problem.assumptions.process_noise.is_some() {
            unnamed.noise = self.misses_without_readings(binding).unwrap_or_default();
        }
        Some(Covariance { parameters: names(&parameters), states: names(&states), ..unnamed })
    }
}
