//! The noise on each output, and what is known of single readings: their own standard deviations, and their limits.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::binding::Binding;
use super::exclusion_log::ExclusionLog;
use super::request::{Run, Settings};
use crate::base::notice::FitNotice;
use crate::base::{Error, Progress, Result, number};
use crate::data::{Censored, Record, Side};
use crate::graph::{Expr, Symbol};
use crate::language::{Among, Model, Quantity, Role};
use crate::linalg::Qr;
use crate::problem::units::Units;
use crate::problem::{Linearisation, Noise, Output, Problem, Reading, Remarks, simulate};
use crate::screen::median;

/// Readings pile up at a sensor's end if a run of so many lies there, and so many times as many as at the next value.
const RUN: usize = 3;
const PILE: usize = 5;
/// The model goes beyond that end if it does so by more than its usual miss in this share of those rows.
const BEYOND: f64 = 0.1;
/// Or else the other readings alone must leave less than this share of their squares, which halves their residuals.
const BENT: f64 = 0.25;
/// Readings seldom repeat if the value next to the end has under one in so many of them.
const SELDOM: usize = 10;
/// A blank reads less than this share of the median reading. A larger one shows that the model is wrong there.
const BLANK: f64 = 0.1;

type InputNoise = Vec<(usize, f64)>;

/// The variables that some run measures, in the model's order, and the stated noise on inputs.
pub(super) fn outputs(shared: &mut Arc<Model>, runs: &[Run], settings: &Settings) -> Result<(Vec<Output>, InputNoise)> {
    let columns = runs.iter().flat_map(|run| &run.record.columns).filter(|column| column.readings() > 0);
    let mut noise: FxHashMap<&str, _> = columns.map(|column| (column.name.as_str(), (settings.noise, None))).collect();
    let mut on_inputs = Vec::new();
    for (name, given) in &settings.noise_of {
        if matches!(given, Noise::Known(sd) if !(sd.is_normal() && *sd > 0.0)) {
            return Err(Error::input(format!("the noise of `{name}` must be a standard deviation above 0")).about(name));
        }
        match (&shared.find(Among::Inputs, name)[..], given) {
            ([], _) => {}
            (inputs, Noise::Known(sd)) => {
                on_inputs.extend(inputs.iter().map(|&input| (input, *sd)));
                continue;
            }
            _ => {
                let error = Error::input(format!("`{name}` is an input, so its noise must be a standard deviation"));
                return Err(error.about(name));
            }
        }
        let places = shared.select(Among::Variables, name)?;
        let source = settings.noise_sources.iter().find(|source| source.0 == *name);
        if let Some((_, column)) = source.filter(|_| *given == Noise::Column) {
            check_unclaimed(shared, name, column)?;
        }
        let source = source.filter(|_| *given == Noise::Formula);
        let formulas =
            source.map(|source| formulas(Arc::make_mut(shared), name, &source.1, places.len())).transpose()?;
        for (k, place) in places.into_iter().enumerate() {
            let factor = formulas.as_ref().map(|formulas| formulas[k % formulas.len()]);
            noise
                .get_mut(shared.variables[place].quantity.name.as_str())
                .into_iter()
                .for_each(|own| *own = (*given, factor));
        }
    }
    let output = |(variable, quantity): (usize, &Quantity)| {
        let &(noise, factor) = noise.get(quantity.name.as_str())?;
        Some(Output { variable, noise, factor, held_weight: None })
    };
    Ok((shared.quantities(Among::Variables).filter_map(output).collect(), on_inputs))
}

/// Refuses a `column` of standard deviations that the model reads too, and so as a level in a unit of its own.
fn check_unclaimed(model: &Model, name: &str, column: &str) -> Result<()> {
    let is_input = model.has_input(column);
    if !is_input && model.variable(column).is_none_or(|place| model.variables[place].role == Role::Hidden) {
        return Ok(());
    }
    let error = Error::input(format!("the column \"{column}\" for the noise of `{name}` has a name of the model's"));
    Err(error.about(name).hint("give the standard deviations a column whose name the model does not have"))
}

/// The values of what `source` names, one for all of `count` outputs or one for each: variables, or parameters.
fn formulas(model: &mut Model, name: &str, source: &str, count: usize) -> Result<Vec<Expr>> {
    let mut values = Vec::new();
    for j in model.find(Among::Parameters, source) {
        values.push(model.graph.symbol(Symbol::Parameter(j as u32)));
    }
    for j in model.find(Among::FixedParameters, source) {
        let fixed = &model.fixed_parameters[j];
        let derived = model.derived.iter().find(|derived| derived.quantity.name == fixed.quantity.name);
        values.push(derived.map_or_else(|| model.graph.constant(fixed.value), |derived| derived.value));
    }
    if values.is_empty() {
        let places = model.select(Among::Variables, source).map_err(|error| error.about(name))?;
        values.extend(places.into_iter().map(|place| model.variables[place].value));
    }
    if values.len() != 1 && values.len() != count {
        let message = format!("`{source}` has {} elements, and `{name}` has {count}", values.len());
        return Err(Error::input(message).about(name));
    }
    Ok(values)
}

/// Takes the readings of one output out of a record, with their remarks.
pub(super) fn take(
    (model, output): (&Model, &Output),
    settings: &Settings,
    record: &mut Record,
    log: &mut ExclusionLog,
) -> Result<(Vec<f64>, Remarks)> {
    let quantity = &model.variables[output.variable].quantity;
    let column = record.columns.iter_mut().find(|column| column.name == quantity.name && settings.errors.censors);
    let censored = column.map_or(Vec::new(), |column| std::mem::take(&mut column.censored));
    let mut measured = log.take_column(record, quantity, false)?.unwrap_or_default();
    let (name, mut remarks) = (&quantity.name, Remarks::default());
    let shown = |log: &ExclusionLog, value: f64| Units::new(model, [&log.origin]).amount(quantity, value);
    if !censored.is_empty() {
        measured.resize(log.origin.rows, f64::NAN);
        let cells = number::count(censored.len(), "cell");
        log.origin.conversions.push(format!("{cells} of `{name}` with only a limit, as readings beyond that limit"));
        censor(&mut measured, &mut remarks, censored);
    }
    if let Some(row) = measured.iter().position(|&y| y < 0.0).filter(|_| output.noise == Noise::Log) {
        let message =
            format!("`{name}` is {} here, but log-normal noise needs readings above 0", shown(log, measured[row]));
        return Err(Error::input(message)
            .at(log.place(row))
            .hint("write a limit such as <0.01 in the cell, or give the noise as { sd = ..., relative = ... }"));
    }
    // Noise that goes with the reading never gives exactly 0, so that stands for one too small to show.
    let zeros = Vec::from_iter((0..measured.len()).filter(|&row| measured[row] == 0.0));
    if has_no_floor(output.noise) && !zeros.is_empty() {
        let Some(limit) = measured.iter().map(|y| y.abs()).filter(|&size| size > 0.0).reduce(f64::min) else {
            let error = Error::input(format!("every reading of `{name}` is 0, so its noise cannot be a share of it"));
            return Err(error.at(log.file()).hint("give the noise as { sd = ..., relative = ... }"));
        };
        let (count, least) = (number::count(zeros.len(), "zero"), shown(log, limit));
        log.origin.conversions.push(format!("{count} of `{name}`, as below its least other reading, {least}"));
        censor(&mut measured, &mut remarks, zeros.into_iter().map(|row| Censored { row, limit, side: Side::Below }));
    }
    if output.noise == Noise::Column && !measured.is_empty() {
        let is_of = |source: &&(String, String)| model.find(Among::Variables, &source.0).contains(&output.variable);
        let source = settings.noise_sources.iter().rfind(is_of).map_or("", |source| &source.1);
        remarks.deviations = deviations(record, (name, source), &measured, log)?;
    }
    Ok((measured, remarks))
}

fn has_no_floor(noise: Noise) -> bool {
    matches!(noise, Noise::Log | Noise::Relative | Noise::Mixed { floor: 0.0, .. })
}

fn censor(measured: &mut [f64], remarks: &mut Remarks, cells: impl IntoIterator<Item = Censored>) {
    remarks.sides.resize(measured.len(), None);
    for Censored { row, limit, side } in cells {
        (measured[row], remarks.sides[row]) = (limit, Some(side));
    }
}

/// The standard deviations in the column `source`, for the readings of `name`.
fn deviations(record: &Record, (name, source): (&str, &str), measured: &[f64], log: &ExclusionLog) -> Result<Vec<f64>> {
    let Some(column) = record.column(source) else {
        let error = Error::input(format!("{} has no column \"{source}\" for the noise of `{name}`", record.name));
        return Err(error.about(name).suggest(source, record.form.unused.iter().map(String::as_str)));
    };
    // With no unit of its own, it has that of the readings.
    let readings = record.column(name).filter(|_| column.unit.is_none());
    let factor =
        readings.map_or(1.0, |readings| (readings.conversion.apply(1.0) - readings.conversion.apply(0.0)).abs());
    let deviation = |(row, (&reading, &sd)): (usize, (&f64, &f64))| match sd {
        _ if reading.is_nan() => Ok(f64::NAN),
        sd if sd > 0.0 && sd.is_normal() => Ok(factor * sd),
        sd => {
            let found = if sd.is_nan() { "missing".into() } else { number::plain(sd) };
            let message =
                format!("the standard deviation of `{name}` in \"{source}\" is {found} here, but must be above 0");
            Err(Error::input(message).at(log.place(row)).hint("give this reading one, or empty its cell"))
        }
    };
    measured.iter().zip(&column.values).enumerate().map(deviation).collect()
}

impl Binding {
    /// The error for the first reading whose formula gives no standard deviation above 0 at the guess, if there is one.
    pub fn impossible_noise(&self, progress: &Progress) -> Option<Error> {
        let problem = &self.problem;
        let formulas = problem.outputs.iter().enumerate().filter(|(_, output)| output.noise == Noise::Formula);
        let mut places = formulas.flat_map(|output| (0..problem.experiments.len()).map(move |e| (e, output)));
        places.find_map(|(e, (o, output))| {
            let sizes = simulate(problem, e, &problem.guesses(), &[output.factor?], progress).ok()?.pop()?;
            let mut rows = problem.experiments[e].measured[o].iter().zip(&sizes);
            let row = rows.position(|(reading, &size)| !reading.is_nan() && size <= 0.0)?;
            let (name, size) = (&problem.model.variables[output.variable].quantity.name, number::plain(sizes[row]));
            let message = format!("the formula for the noise of `{name}` gives {size} here, but must be above 0");
            Some(Error::input(message).at(self.logs[e].place(row)).hint("add a floor, as in `0.01 + 0.05*abs(y)`"))
        })
    }

    /// The small readings where the `fitted` model is 0 whatever the unknowns, as without substrate or before a dose, if the
    /// noise is a share with no floor. They say nothing of the unknowns, and would make that share huge.
    pub fn blanks(&self, fitted: &[Linearisation]) -> Vec<Reading> {
        let (problem, mut blanks) = (&self.problem, Vec::new());
        for (output, _) in problem.outputs.iter().enumerate().filter(|(_, own)| has_no_floor(own.noise)) {
            let sizes = problem.experiments.iter().flat_map(|own| &own.measured[output]).map(|y| y.abs());
            let most = BLANK * median(sizes.filter(|size| !size.is_nan()).collect());
            for (experiment, (own, fitted)) in problem.experiments.iter().zip(fitted).enumerate() {
                let (width, sides) = (fitted.columns.len(), &own.remarks[output].sides);
                let is_blank = |&row: &usize| {
                    own.measured[output][row].abs() < most
                        && sides.get(row).is_none_or(Option::is_none)
                        && fitted.values[output][row] == 0.0
                        && fitted.slopes[output][row * width..][..width].iter().all(|&slope| slope == 0.0)
                };
                let rows = (0..own.measured[output].len()).filter(is_blank);
                blanks.extend(rows.map(|row| Reading { experiment, output, row }));
            }
        }
        blanks
    }

    /// The names in `noise` that stand for no input and for nothing that is measured.
    pub fn idle_noise(&self) -> Vec<String> {
        let Problem { model, outputs, .. } = &self.problem;
        let is_measured = |place: &usize| outputs.iter().any(|output| output.variable == *place);
        let is_idle = |name: &&String| {
            model.find(Among::Inputs, name).is_empty() && !model.find(Among::Variables, name).iter().any(is_measured)
        };
        self.settings.noise_of.iter().map(|(name, _)| name).filter(is_idle).cloned().collect()
    }

    /// Makes limits of the readings that pile up at an output's highest or lowest value while the `fitted` model goes
    /// beyond it. Says whether there were any.
    pub fn censor_clipped(&mut self, fitted: &[Linearisation]) -> bool {
        let mut found = false;
        for output in (0..self.problem.outputs.len()).filter(|_| self.settings.errors.censors) {
            for side in [Side::Below, Side::Above] {
                let Some((limit, count)) = clipped(&self.problem, fitted, output, side) else { continue };
                for experiment in &mut self.problem.experiments {
                    let measured = &mut experiment.measured[output];
                    let rows = Vec::from_iter((0..measured.len()).filter(|&row| measured[row] == limit));
                    censor(
                        measured,
                        &mut experiment.remarks[output],
                        rows.into_iter().map(|row| Censored { row, limit, side }),
                    );
                }
                let Quantity { name, unit, .. } =
                    self.problem.model.variables[self.problem.outputs[output].variable].quantity.clone();
                self.warnings
                    .push(FitNotice::Clipped { output: name, unit, limit, upper: side == Side::Above, count }.into());
                found = true;
            }
        }
        found
    }
}

/// The end of an output's range on one side and the readings that are there, if its sensor is clipped.
fn clipped(problem: &Problem, fitted: &[Linearisation], output: usize, side: Side) -> Option<(f64, usize)> {
    let sign = if side == Side::Above { 1.0 } else { -1.0 };
    // Each reading that has a value and the model's value there, turned so that the end is the highest.
    let pairs = || {
        problem.experiments.iter().zip(fitted).flat_map(|(own, fitted)| {
            let sides = own.remarks.get(output).map_or(&[][..], |remarks| &remarks.sides);
            let rows = own.measured[output].iter().zip(&fitted.values[output]).enumerate();
            let valued = rows.filter(|(row, (y, _))| !y.is_nan() && sides.get(*row).is_none_or(Option::is_none));
            valued.map(|(_, (y, f))| (sign * y, sign * f))
        })
    };
    let end = pairs().map(|pair| pair.0).reduce(f64::max)?;
    let count = Some(pairs().filter(|pair| pair.0 == end).count()).filter(|&count| count >= RUN)?;
    let others = || pairs().filter(|pair| pair.0 < end);
    let next = others().map(|pair| pair.0).reduce(f64::max)?;
    let runs = pairs().scan(0, |run, pair| {
        *run = if pair.0 == end { *run + 1 } else { 0 };
        Some(*run)
    });
    let miss = (others().map(|(y, f)| (y - f).powi(2)).sum::<f64>() / others().count() as f64).sqrt();
    let beyond = pairs().filter(|&(y, f)| y == end && f > end + miss).count();
    let at_next = others().filter(|pair| pair.0 == next).count();
    let piled = count >= PILE * at_next && runs.max() >= Some(RUN);
    // Counts pile up at 0 by their nature. Among readings that seldom repeat, a pile may hold the model back, and a
    // filter follows it anyway.
    let holds_back = || problem.assumptions.process_noise.is_some() || bends_fit(problem, fitted, output, sign * end);
    let is_clipped =
        piled && (beyond as f64 >= BEYOND * count as f64 || (SELDOM * at_next < others().count() && holds_back()));
    is_clipped.then_some((sign * end, count))
}

/// Whether the readings at `end` have pulled the model so far that it stays within them: by its slopes, it would fit the
/// others far better alone.
fn bends_fit(problem: &Problem, fitted: &[Linearisation], output: usize, end: f64) -> bool {
    let (mut squares, mut left, mut count, mut spent) = (0.0, 0.0, 0.0, 0.0);
    for (own, Linearisation { columns, values, slopes, .. }) in problem.experiments.iter().zip(fitted) {
        let mut qr = Qr::new(columns.len());
        for (row, y) in own.measured[output].iter().enumerate().filter(|(_, y)| !y.is_nan() && **y != end) {
            let new = qr.new_row();
            new[1..=columns.len()].copy_from_slice(&slopes[output][row * columns.len()..][..columns.len()]);
            (new[0], count) = (values[output][row] - y, count + 1.0);
        }
        qr.finish();
        (squares, left, spent) = (squares + qr.sum_of_squares(), left + qr.remainder(), spent + columns.len() as f64);
    }
    count > 2.0 * spent && left * count < BENT * squares * (count - spent)
}
