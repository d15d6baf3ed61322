//! The migration of state files of format 1. `tests/product/monitor/format-1/` has one of each kind.
//!
//! Its filter had the same constants as today's, so what it had learnt of them goes on. It knew no errors of the
//! inputs' sensors, and neither does the migrated one until a change is put down to one. Its wanders were mixed from
//! all outputs; each output gets one of its own with the same variance.

use nalgebra::{DMatrix, DVector};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::schema::{Batch, Estimator, Feed, Filter, Memory, Readings, Row, State, Suspects};
use super::{Plan, batch};
use crate::base::Numbers;
use crate::integrate;
use crate::linalg::kalman::Kalman;
use crate::monitor::block::Grid;
use crate::monitor::calibration::Calibration;
use crate::monitor::model_error::{ModelError, Scale, WANDER_TIMES};
use crate::monitor::sensors::{Sensor, zero};
use crate::monitor::state_space::{Roughness, StateSpace, Term};
use crate::monitor::survey::most_carried;
use crate::screen::{Codes, Gaps, Spikes};

/// Format 1 kept ten times an input's spacing, a hundred times a sensor's spread about its mean, and four times the
/// ninth decile of an input's steps, which is 9.3 times its noise.
const PATIENCE: f64 = 10.0;
const TAME: f64 = 100.0;
const STEP: f64 = 9.3;
/// Its prior of a parameter's error, as a share of its size.
const PARAMETER: f64 = 0.2;

/// Each input that had a load, with its mean and its spread. There were none without a baseline.
type Loads = Option<Vec<(usize, f64, f64)>>;

/// The member at a JSON pointer.
fn get<T: DeserializeOwned>(value: &Value, pointer: &str) -> Option<T> {
    T::deserialize(value.pointer(pointer)?).ok()
}

fn list(value: &Value, pointer: &str) -> Option<Numbers> {
    get(value, pointer)
}

/// An object with the members that are as they were, and these `changes`.
fn amended<T: DeserializeOwned>(old: &Value, changes: Value) -> Option<T> {
    let members = old.as_object()?.clone().into_iter().chain(changes.as_object()?.clone());
    serde_json::from_value(members.collect()).ok()
}

/// `None` if it is not what format 1 held for this plan.
pub fn migrate(mut old: Value, plan: &Plan) -> Option<State> {
    let estimator = old.get_mut("estimator")?.take();
    let mut state: State = serde_json::from_value(old).ok()?;
    let spacing = state.first.zip(state.last).map_or(1.0, |(first, last)| (last - first) / state.rows.max(2) as f64);
    state.estimator = match (estimator.get("batch"), estimator.get("filter")) {
        (Some(old), _) => Some(Estimator::Batch(batch(old, plan, spacing)?.into())),
        (_, Some(old)) => Some(Estimator::Filter(filter(old, plan)?.into())),
        _ => None,
    };
    Some(state)
}

/// A time and the inputs then, as a row without readings.
fn instant(old: &Value, plan: &Plan) -> Option<Row> {
    let readings = Numbers::filled(plan.plant.outputs.len(), f64::NAN);
    Some(Row { time: get(old, "/time")?, inputs: list(old, "/inputs")?, readings, blind: false, mended: false })
}

fn feed(old: &Value, plan: &Plan) -> Option<Feed> {
    let (tame, patience, read) = (list(old, "/tame")?, list(old, "/patience")?, list(old, "/read")?);
    let codes = plan.columns().iter().zip(tame.as_chunks().0).map(|(column, &[low, high])| {
        let (mean, spread) = (low.midpoint(high), (high - low) / (2.0 * TAME));
        Codes::learn([mean - spread, mean + spread], column.conversion)
    });
    let spacing = |i: usize| Some(patience[i] / PATIENCE).filter(|own| own.is_finite());
    let gaps = plan.plant.inputs.iter().map(|&i| Gaps::new(spacing(i), Some(read[i])));
    Some(Feed {
        inputs: list(old, "/last/inputs")?,
        hold: plan.goal.settings.hold,
        codes: codes.collect(),
        gaps: gaps.collect(),
        watches: Vec::new(),
    })
}

fn batch(old: &Value, plan: &Plan, spacing: f64) -> Option<Batch> {
    let readings = |old: &Value| {
        // Any rows with these products will do. Its residual had the other sign.
        let products = list(old, "/products")?;
        let size = products.len().isqrt();
        let lengths: Vec<f64> =
            (0..size).map(|k| products[k * (size + 1)].sqrt().max(f64::MIN_POSITIVE.sqrt())).collect();
        let axes =
            DMatrix::from_fn(size, size, |i, j| products[i * size + j] / lengths[i] / lengths[j]).symmetric_eigen();
        let length = |j: usize| if j == 0 { -lengths[j] } else { lengths[j] };
        let entry = |k: usize, j: usize| axes.eigenvalues[k].max(0.0).sqrt() * axes.eigenvectors[(j, k)] * length(j);
        let factor: Numbers = (0..size * size).map(|k| entry(k / size, k % size)).collect();
        let relative = get::<bool>(old, "/relative")?.then_some(0.0);
        amended(old, json!({ "factor": factor, "relative": relative, "spikes": Spikes::default() }))
    };
    let changes = json!({
        "feed": feed(&old["feed"], plan)?,
        "stops": batch::stops(plan, spacing),
        "row": instant(&old["at"], plan)?,
        "model": [old["values"], Numbers::default(), old["slopes"]],
        "outputs": old["sums"].as_array()?.iter().map(readings).collect::<Option<Vec<Readings>>>()?,
    });
    amended(old, changes)
}

fn calibration(old: &Value, plan: &Plan) -> Option<Calibration> {
    let (plant, parameters, prior) = (&plan.plant, list(old, "/calibrated")?, list(old, "/unknowns/prior")?);
    let (rows, width): (f64, f64) = (get(old, "/queue/size")?, get(old, "/queue/duration")?);
    let (loads, steps): (Loads, _) = (get(old, "/unknowns/loads")?, list(old, "/queue/steps")?);
    let mut sensors = Vec::new();
    for (place, quantity) in plant.sensors().enumerate() {
        let mut sensor = Sensor { zero: zero(quantity), ..Sensor::default() };
        if let Some(output) = place.checked_sub(plant.inputs.len()) {
            let own = |member: &str| get::<f64>(old, &format!("/outputs/{output}/{member}"));
            let is_used: bool = get(old, &format!("/noise/described/{output}"))?;
            let white = list(old, "/noise/white")?[output * (plant.outputs.len() + 1)] * own("loudness")?;
            sensor.noise = if is_used { (white * own("usual_count")?).sqrt() } else { 0.0 };
            (sensor.mean, sensor.rate) = (list(old, "/unknowns/sizes")?[output], own("usual_count")? / width);
        } else if let Some(&(i, mean, spread)) = loads.iter().flatten().find(|load| load.0 == plant.inputs[place]) {
            (sensor.mean, sensor.spread, sensor.noise) = (mean, spread, steps[i] / STEP);
        }
        sensors.push(sensor);
    }
    let mut sizes = vec![0.0; parameters.len()];
    plan.free.iter().zip(&prior[plant.model.states.len()..]).for_each(|(&j, prior)| sizes[j] = prior / PARAMETER);
    let (mut error, longest): (_, f64) = (ModelError::usual(&sensors, &sizes, 1.0), get(old, "/memory/longest")?);
    // Its blocks were about half as wide as today's, or a row.
    let pace = if loads.is_some() { longest / 9.6 } else { width };
    let (mixing, times) = (list(old, "/noise/mixing")?, list(old, "/noise/times")?);
    let speed_of = |time: f64| usize::from(time.powi(2) > WANDER_TIMES[0] * WANDER_TIMES[1] * pace.powi(2));
    for (scale, size) in &mut error.0 {
        let Scale::SensorWander(sensor, speed) = *scale else { continue };
        let Some(output) = sensor.checked_sub(plant.inputs.len()) else { continue };
        let parts = mixing.iter().skip(output * times.len()).zip(times.iter());
        *size = parts.filter(|own| speed_of(*own.1) == speed).fold(*size, |size, own| size.hypot(*own.0));
    }
    Some(Calibration {
        start: list(old, "/values")?.iter().take(plant.model.states.len()).copied().collect(),
        accuracy: get(old, "/accuracy")?,
        grid: Grid { spacing: width / rows, width, pace },
        settling_time: batch::stops(plan, width / rows).settling_time,
        carried: most_carried(plant),
        lost: list(old, "/ranges")?.0,
        exact: loads.is_none(),
        parameters,
        sizes,
        sensors,
        error,
        ..Calibration::default()
    })
}

fn filter(old: &Value, plan: &Plan) -> Option<Filter> {
    let (plant, calibration) = (&plan.plant, calibration(old, plan)?);
    let (inputs, outputs, states) = (plant.inputs.len(), 0..plant.outputs.len(), plant.model.states.len());
    let loads: Loads = get(old, "/unknowns/loads")?;
    let loads: Vec<usize> =
        loads.iter().flatten().filter_map(|load| plant.inputs.iter().position(|&i| i == load.0)).collect();
    // What each of its unknowns is today, in its order.
    let mut were: Vec<Option<Term>> =
        (0..states).map(|i| (i < calibration.carried).then_some(Term::State(i))).collect();
    were.extend(plan.free.iter().map(|&j| Some(Term::Parameter(j))));
    were.extend(plan.tracked.iter().map(|&j| Some(Term::Change(j))));
    were.extend(outputs.clone().map(|_| None));
    if !calibration.exact {
        let pairs = plan.free.iter().flat_map(|&j| loads.iter().map(move |&i| (j, i)));
        were.extend(pairs.flat_map(|(j, i)| [Some(Term::Slope(j, i)), Some(Term::Curvature(j, i))]));
        for output in outputs.clone() {
            were.extend([Term::Offset(inputs + output), Term::Lag(output)].map(Some));
            were.extend(loads.iter().map(|&input| Some(Term::Load(output, input))));
        }
    }
    let wanders = outputs.clone().flat_map(|output| [0, 1].map(|speed| Term::SensorWander(inputs + output, speed)));
    let mut terms: Vec<Term> =
        wanders.chain(plan.tracked.iter().map(|&j| Term::Rate(j))).chain(were.iter().flatten().copied()).collect();
    terms.sort_by_key(|term| matches!(term, Term::State(_)));

    // Its unknowns were in their own units.
    let (mean, covariance) = (list(old, "/belief/mean")?, list(old, "/belief/covariance")?);
    let (space, count) = (StateSpace { plant, calibration: &calibration, terms: &terms }, terms.len());
    (mean.len() == were.len() && covariance.len() == were.len().pow(2)).then_some(())?;
    let source = |&term: &Term| {
        Some((were.iter().position(|&own| own == Some(term))?, space.unit(term))).filter(|own| own.1 > 0.0)
    };
    let sources: Vec<Option<(usize, f64)>> = terms.iter().map(source).collect();
    let entry = |a: usize, b: usize| match (sources[a], sources[b]) {
        (Some((i, x)), Some((j, y))) => covariance[i * mean.len() + j] / (x * y),
        _ => f64::from(a == b) * terms[a].prior(),
    };
    let means = sources.iter().map(|source| source.map_or(0.0, |(k, unit)| mean[k] / unit));
    let belief =
        Kalman { mean: DVector::from_iterator(count, means), covariance: DMatrix::from_fn(count, count, entry) };

    let (information, blocks): (_, f64) = (list(old, "/memory/information")?, get(old, "/memory/rows")?);
    let information = DMatrix::from_column_slice(plan.tracked.len(), plan.tracked.len(), &information);
    let resolution =
        Memory::resolution(information, &list(old, "/memory/sizes")?, blocks.max(1.0) * calibration.grid.width);
    let waiting = |old: &Value| amended(old, old["at"].clone());
    let jumped =
        outputs.clone().filter_map(|output| Some((inputs + output, get(old, &format!("/outputs/{output}/jumped"))?)));
    let queue = old["queue"]["rows"].as_array()?.iter().map(waiting);
    let (given, longest) = (get(old, "/memory/given")?, get(old, "/memory/longest")?);
    Some(Filter {
        feed: feed(&old["feed"], plan)?,
        rows: [instant(&old["at"], plan)].into_iter().chain(queue).collect::<Option<_>>()?,
        parameters: list(old, "/reference")?,
        model: integrate::State { continuous: list(old, "/values")?.0, ..Default::default() },
        stops: calibration.cursor().stops,
        roughness: Roughness::new(outputs.len()),
        spikes: Spikes::default(),
        memory: Memory::with(list(old, "/memory/lengths")?, given, longest, resolution),
        suspects: Suspects { blamed: jumped.collect(), ..Suspects::new(plant.signals()) },
        calibration,
        terms,
        belief,
    })
}
