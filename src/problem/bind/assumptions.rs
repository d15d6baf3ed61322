//! Priors, process noise and unmeasured inputs: from their names in a study to the model's parts.

use std::sync::Arc;

use crate::base::number::count;
use crate::base::{Error, Progress, Result, words};
use crate::graph::{Expr, Symbol};
use crate::language::{Among, Balance, Initial, Model, Parameter, Quantity, Role, State, Variable};
use crate::problem::{
    Experiment, Likelihood, Noise, Output, Prior, Problem, ProcessNoise, Reading, Target, Unknown, Unmeasured, simulate,
};

/// The filter's work in a row goes with the cube of the states.
pub const MOST_FILTERED: usize = 64;
/// A state that nothing else tells of is guessed to move by this share of its size from row to row.
const USUAL_MOVE: f64 = 0.03;
/// The variance of a reading stays above this share of its guess. At 0, a reading that equals a known initial
/// value would have an infinite likelihood.
const LEAST_LEVEL: f64 = 1e-4;

/// What a study says of its errors that only a fit takes into account.
#[derive(Clone, Debug, Default)]
pub struct Errors {
    /// Whether a cell such as `<2`, and a reading at the end of its sensor's range, count as limits.
    pub censors: bool,
    pub huber: bool,
    pub priors: Vec<(String, Prior)>,
    pub process_noise: Vec<String>,
    pub unmeasured: Vec<String>,
    /// No filter leads the states back to the readings, so an unmeasured input of a dynamic model keeps one level.
    pub unfiltered: bool,
}

/// What is free to move along a record.
#[derive(Default)]
pub(super) struct Freed {
    /// The states that have process noise.
    pub states: Vec<usize>,
    /// The unmeasured inputs, and for a static model how each is estimated.
    pub inputs: Vec<usize>,
    pub by_row: Vec<Unmeasured>,
}

impl Freed {
    /// Refuses outputs whose weights are known only in part, since each row's inputs are a compromise between them.
    pub fn check(&self, outputs: &[Output]) -> Result<()> {
        let kind = |output: &Output| Some(output.noise).filter(|noise| !noise.is_stated());
        let alike = outputs.windows(2).all(|pair| kind(&pair[0]) == kind(&pair[1]));
        if self.by_row.is_empty() || alike {
            return Ok(());
        }
        let error = Error::input("with unmeasured inputs, the noise must be stated for every output or be of one kind");
        Err(error.about("unmeasured").hint("give each measured variable its standard deviation under [noise]"))
    }

    /// Refuses rows in each of which the unmeasured inputs can make up for every reading, whatever the unknowns are.
    pub fn check_rows(&self, problem: &Problem) -> Result<()> {
        let free = self.by_row.len();
        let most = |own: &Experiment| {
            let is_read = |row: usize, readings: &[f64]| readings.get(row).is_some_and(|reading| !reading.is_nan());
            (0..own.drive.times.len()).map(|row| own.measured.iter().filter(|own| is_read(row, own)).count()).max()
        };
        if free == 0 || problem.unknowns.is_empty() {
            return Ok(());
        }
        // Data without any reading have a message of their own.
        if problem.experiments.iter().filter_map(most).max().is_none_or(|most| most == 0 || most > free) {
            return Ok(());
        }
        let message = format!(
            "with {}, a row needs {} readings of outputs to say anything of the parameters, and none has",
            count(free, "unmeasured input"),
            free + 1
        );
        Err(Error::input(message)
            .about("unmeasured")
            .hint("measure another output, or export the tags at common times"))
    }
}

fn add_parameter(model: &mut Model, quantity: Quantity, value: f64) -> usize {
    model.parameters.push(Parameter { quantity, value });
    model.parameters.len() - 1
}

/// Makes a variable of each unmeasured input. In a dynamic model it is a state that only its process noise moves: a
/// random walk.
pub(super) fn free(shared: &mut Arc<Model>, errors: &Errors) -> Result<Freed> {
    let hinted = |error: Error| match error.hint {
        Some(_) => error,
        None => {
            error.hint("process noise acts on a state: a variable that stands in `der`. For an input, use `unmeasured`")
        }
    };
    let states = shared.select_all(Among::States, &errors.process_noise).map_err(hinted)?;
    let mut freed = Freed { states, inputs: shared.select_all(Among::Inputs, &errors.unmeasured)?, by_row: Vec::new() };
    let is_static = shared.is_static();
    for &i in &freed.inputs {
        let model = Arc::make_mut(shared);
        let (input, old) = (&mut model.inputs[i], model.graph.symbol(Symbol::Input(i as u32)));
        let quantity = input.quantity.clone();
        let guess = input.set.or(input.default).or(quantity.nominal).unwrap_or(1.0).clamp(quantity.min, quantity.max);
        input.set = Some(guess);
        let value = if is_static {
            let offset = Quantity { name: format!("offset({})", quantity.name), ..quantity.clone() };
            let parameter = add_parameter(model, offset, 0.0);
            freed.by_row.push(Unmeasured { input: i, parameter });
            let offset = model.graph.symbol(Symbol::Parameter(parameter as u32));
            model.graph.add(old, offset)
        } else {
            freed.states.push(model.states.len());
            let (variable, start) = (model.variables.len(), model.graph.constant(guess));
            model.states.push(State { variable, derivative: Expr::ZERO, initial: Initial::Open, start });
            model.graph.symbol(Symbol::State(model.states.len() as u32 - 1))
        };
        replace(model, Symbol::Input(i as u32), value);
        model.variables.push(Variable { quantity, role: Role::Internal, value });
        // A side of a balance that needs this input is known only where it is read itself, as by a heat meter.
        for Balance { variables, formulas, .. } in &mut model.measured.balances {
            for (formula, &own) in formulas.iter_mut().zip(&*variables) {
                if model.graph.symbols(&[*formula]).contains(&Symbol::Input(i as u32)) {
                    *formula = model.graph.symbol(Symbol::Local(own as u32));
                }
            }
        }
    }
    if !freed.states.is_empty() && shared.states.len() > MOST_FILTERED {
        let key = if errors.process_noise.is_empty() { "unmeasured" } else { "process_noise" };
        let message =
            format!("the model has {} states, and the limit with `{key}` is {MOST_FILTERED}", shared.states.len());
        return Err(Error::input(message).about(key).hint("take fewer cells"));
    }
    Ok(freed)
}

/// Puts `value` in the place of a symbol, in the equations and the assertions.
fn replace(model: &mut Model, symbol: Symbol, value: Expr) {
    fn all(model: &mut Model, mut visit: impl FnMut(&mut Expr)) {
        model.expressions_mut().for_each(&mut visit);
        for assertion in &mut model.assertions {
            visit(&mut assertion.holds);
            assertion.shown.iter_mut().for_each(|shown| visit(&mut shown.1));
        }
    }
    let mut roots = Vec::new();
    all(model, |expr| roots.push(*expr));
    let mut replaced = model.graph.substitute(&roots, |other| (other == symbol).then_some(value)).into_iter();
    all(model, |expr| *expr = replaced.next().unwrap_or(*expr));
}

/// The target of each prior: a parameter, or the initial value of a state.
pub(super) fn priors(problem: &Problem, given: &[(String, Prior)]) -> Result<Vec<(Target, Prior)>> {
    let (model, mut priors) = (&problem.model, Vec::new());
    for (name, prior) in given {
        let state = name.strip_suffix(".start").or(name.strip_suffix("(0)")).unwrap_or(name);
        let parameters = model.find(Among::Parameters, name).into_iter().map(Target::Parameter);
        let mut targets: Vec<Target> =
            parameters.chain(model.find(Among::States, state).into_iter().map(Target::State)).collect();
        targets.retain(|&target| problem.unknowns.iter().any(|unknown| unknown.target == target));
        if targets.is_empty() {
            let error = Error::input(format!("`{name}` has a prior, but is not estimated")).about(name);
            let error = error.hint("a prior is for a parameter in `estimate`, or for an open initial value");
            return Err(error.suggest(name, problem.unknowns.iter().map(|unknown| unknown.name.as_str())));
        }
        let mut unknowns = problem.unknowns.iter().filter(|unknown| targets.contains(&unknown.target));
        unknowns.try_for_each(|unknown| is_within_reach(*prior, unknown).map_err(|error| error.about(name)))?;
        // A later entry wins, and the first that is found is taken.
        priors.splice(..0, targets.into_iter().map(|target| (target, *prior)));
    }
    Ok(priors)
}

/// A prior that leaves the whole range of its unknown out is in another unit.
fn is_within_reach(prior: Prior, &Unknown { ref name, min, max, .. }: &Unknown) -> Result<()> {
    /// In standard deviations: a normal variable is that far off once in two million times.
    const FAR: f64 = 5.0;
    if prior.row(min).0 > FAR || prior.row(max).0 < -FAR {
        let message =
            format!("the prior of `{name}` lies outside its range, which is {}", words::range(min, max, None));
        return Err(Error::input(message).hint("give the prior in the model's unit"));
    }
    Ok(())
}

impl Problem {
    /// Adds the variances of process noise on these states, and those of the readings, to the model and to the unknowns.
    /// They are unknowns in place of their roots, since at 0 a root has no effect that could tell it to stay there.
    pub fn add_process_noise(&mut self, states: &[usize], progress: &Progress) {
        let (intensities, levels) = (guess_intensities(self, states, progress), guess_levels(self));
        let (first, mut added) = (self.model.parameters.len(), Vec::new());
        let model = Arc::make_mut(&mut self.model);
        let mut add = |variable: usize, kind: &str, guess: f64, min: f64| {
            let of = &model.variables[variable].quantity;
            let (name, max, nominal) = (format!("{kind}({})^2", of.name), f64::INFINITY, Some(guess));
            let quantity = Quantity { name: name.clone(), unit: None, min, max, nominal, ..of.clone() };
            let parameter = add_parameter(model, quantity, guess);
            added.push(Unknown {
                name,
                target: Target::Parameter(parameter),
                experiment: None,
                guess,
                min,
                max,
                nominal,
            });
            parameter
        };
        let intensities =
            intensities.into_iter().map(|(state, variable, guess)| (state, add(variable, "process_noise", guess, 0.0)));
        let intensities = intensities.collect();
        let mut parameters: Vec<Option<usize>> = Vec::new();
        for (output, (group, guess)) in self.outputs.iter_mut().zip(levels) {
            output.factor = output.factor.or(Some(Expr::ONE));
            let own = || Some(add(output.variable, "noise", guess, LEAST_LEVEL * guess));
            parameters.push(if output.noise.is_stated() {
                None
            } else {
                parameters.get(group).copied().unwrap_or_else(own)
            });
        }
        self.experiments.iter_mut().for_each(|own| own.parameters.extend(added.iter().map(|unknown| unknown.guess)));
        let shared = self.unknowns.partition_point(|unknown| unknown.experiment.is_none());
        self.unknowns.splice(shared..shared, added);
        self.assumptions.process_noise = Some(ProcessNoise { first, intensities, levels: parameters });
    }
}

/// Each state, its variable, and an intensity that would account for all its movement from row to row: in its readings,
/// or else in a run from the guess. So the filter starts out on the data, and needs little of the model.
fn guess_intensities(problem: &Problem, states: &[usize], progress: &Progress) -> Vec<(usize, usize, f64)> {
    let (model, times) = (&problem.model, &problem.experiments[0].drive.times);
    let variables: Vec<usize> = states.iter().map(|&state| model.states[state].variable).collect();
    let values: Vec<Expr> = variables.iter().map(|&variable| model.variables[variable].value).collect();
    let run = simulate(problem, 0, &problem.guesses(), &values, progress).unwrap_or_default();
    let span = Some(times[times.len() - 1] - times[0]).filter(|&span| span > 0.0).unwrap_or(1.0);
    let movement = |values: &Vec<f64>| {
        let read: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        Some(read.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>() / span).filter(|sum| sum.is_normal())
    };
    let guess = |(k, &variable): (usize, &usize)| {
        let output = problem.outputs.iter().position(|output| output.variable == variable);
        let measured = output.and_then(|output| movement(&problem.experiments[0].measured[output]));
        let first = run.get(k).map(|values| values[0].abs()).filter(|size| size.is_normal());
        let size = first.or(model.variables[variable].quantity.nominal).unwrap_or(1.0);
        let usual = (USUAL_MOVE * size).powi(2) * times.len() as f64 / span;
        (states[k], variable, measured.or_else(|| movement(run.get(k)?)).unwrap_or(usual))
    };
    variables.iter().enumerate().map(guess).collect()
}

/// For each output, the first that shares its s, and an s² that would account for all the roughness of its readings.
fn guess_levels(problem: &Problem) -> Vec<(usize, f64)> {
    let likelihood = Likelihood::new(problem, &[]);
    let guess = |output: usize| {
        let mut squares = Vec::new();
        for experiment in 0..problem.experiments.len() {
            let read =
                Vec::from_iter(likelihood.readings(experiment, output).iter().enumerate().filter(|y| !y.1.is_nan()));
            for &[(_, before), (row, &measured), (_, after)] in read.array_windows() {
                let whitened =
                    likelihood.whiten(Reading { experiment, output, row }, measured, before.midpoint(*after));
                // A reading less the mean of its neighbours has 1 + 1/4 + 1/4 times the noise's variance.
                squares.push(whitened.residual.powi(2) / 1.5);
            }
        }
        // The median overlooks steps and spikes. That of χ² with one degree of freedom is 0.455.
        let median = crate::screen::median(squares) / 0.455;
        let first = if problem.outputs[output].noise == Noise::Common { likelihood.group(output) } else { output };
        (first, if median.is_normal() { median } else { USUAL_MOVE * USUAL_MOVE })
    };
    (0..problem.outputs.len()).map(guess).collect()
}
