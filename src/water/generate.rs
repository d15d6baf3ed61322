//! Fits the coefficients of `table.rs` to the crate seuif97. To write them anew:
//!
//! ```text
//! cargo test --lib water::generate -- --ignored && cargo fmt
//! ```

use std::f64::consts::PI;

use nalgebra::{DMatrix, DVector};
use seuif97::{OCP, OD, ODV, OH, OP, OTC};

use super::properties::{ENTHALPY, OUTER_HEAT_CAPACITY, PRESSURE, Span, TEMPERATURE};

const LAWSON_ITERATIONS: usize = 60;

/// Liquid water after IAPWS: IF97 region 1, viscosity of 2008, and conductivity of 2011 without its critical
/// enhancement. SI units.
pub struct Reference {
    pub p: f64,
    pub t: f64,
    pub h: f64,
    pub density: f64,
    pub heat_capacity: f64,
    pub viscosity: f64,
    pub conductivity: f64,
    pub boiling_pressure: f64,
}

impl Reference {
    /// The state at these fractions of the range of temperature, and of the way from boiling to the highest pressure.
    pub fn at(warmth: f64, compression: f64) -> Self {
        let t = TEMPERATURE.low + warmth * (TEMPERATURE.high - TEMPERATURE.low);
        let boiling_pressure = 1e6 * seuif97::tx(t - 273.15, 0.0, OP);
        let p = boiling_pressure + compression * (PRESSURE.high - boiling_pressure);
        let liquid = |property| seuif97::pt(p / 1e6, t - 273.15, (property, 1));
        Self {
            p,
            t,
            h: 1e3 * liquid(OH),
            density: liquid(OD),
            heat_capacity: 1e3 * liquid(OCP),
            viscosity: liquid(ODV),
            conductivity: liquid(OTC),
            boiling_pressure,
        }
    }
}

/// A polynomial to fit.
struct Target {
    name: &'static str,
    meaning: &'static str,
    /// How many powers of x go with each power of y.
    shape: &'static [usize],
    x: fn(&Reference) -> f64,
    value: fn(&Reference) -> f64,
}

fn scaled(span: Span, value: f64) -> f64 {
    (value - span.low) * span.slope() - 1.0
}

fn enthalpy(state: &Reference) -> f64 {
    scaled(ENTHALPY, state.h)
}

fn temperature(state: &Reference) -> f64 {
    scaled(TEMPERATURE, state.t)
}

/// The shapes are the smallest that keep 2 mK and 0.02% with a margin. The density gets more, since its error goes
/// straight into a pressure loss.
const TARGETS: [Target; 7] = [
    Target {
        name: "TEMPERATURE_LESS_LINE",
        meaning: "T − h/4200 in K, by enthalpy and pressure",
        shape: &[10, 8, 6, 2],
        x: enthalpy,
        value: |state| state.t - state.h / OUTER_HEAT_CAPACITY,
    },
    Target {
        name: "LN_DENSITY",
        meaning: "ln ρ in kg/m³, by enthalpy and pressure",
        shape: &[9, 7, 4],
        x: enthalpy,
        value: |state| state.density.ln(),
    },
    Target {
        name: "LN_HEAT_CAPACITY",
        meaning: "ln cp in J/(kg·K), by enthalpy and pressure",
        shape: &[10, 7, 6],
        x: enthalpy,
        value: |state| state.heat_capacity.ln(),
    },
    Target {
        name: "LN_VISCOSITY",
        meaning: "ln μ in Pa·s, by enthalpy and pressure",
        shape: &[11, 8, 4],
        x: enthalpy,
        value: |state| state.viscosity.ln(),
    },
    Target {
        name: "LN_CONDUCTIVITY",
        meaning: "ln λ in W/(m·K), by enthalpy and pressure",
        shape: &[10, 5, 1],
        x: enthalpy,
        value: |state| state.conductivity.ln(),
    },
    Target {
        name: "ROUGH_ENTHALPY_LESS_LINE",
        meaning: "h − 4200·T in J/kg, by temperature and pressure",
        shape: &[8, 6, 3],
        x: temperature,
        value: |state| state.h - OUTER_HEAT_CAPACITY * state.t,
    },
    Target {
        name: "LN_BOILING_PRESSURE",
        meaning: "ln of the saturation pressure in Pa, by temperature",
        shape: &[8],
        x: temperature,
        value: |state| state.boiling_pressure.ln(),
    },
];

impl Target {
    /// The coefficients with the least largest error, and that error, by Lawson's reweighted least squares.
    fn fit(&self, states: &[Reference]) -> (DVector<f64>, f64) {
        let powers: Vec<(i32, i32)> =
            self.shape.iter().zip(0..).flat_map(|(&count, j)| (0..count as i32).map(move |i| (i, j))).collect();
        let basis = DMatrix::from_fn(states.len(), powers.len(), |row, column| {
            let (state, (i, j)) = (&states[row], powers[column]);
            (self.x)(state).powi(i) * scaled(PRESSURE, state.p).powi(j)
        });
        let values = DVector::from_iterator(states.len(), states.iter().map(self.value));
        let mut weights = DVector::repeat(states.len(), 1.0_f64);
        let mut best = (DVector::zeros(0), f64::INFINITY);
        for _ in 0..LAWSON_ITERATIONS {
            let roots = weights.map(f64::sqrt);
            let weighted = basis.map_with_location(|row, _, entry| entry * roots[row]);
            let coefficients = weighted.svd(true, true).solve(&values.component_mul(&roots), 0.0).unwrap();
            let errors = (&basis * &coefficients - &values).abs();
            weights = weights.component_mul(&errors).normalize();
            if errors.max() < best.1 {
                best = (coefficients, errors.max());
            }
        }
        best
    }

    fn as_rust(&self, states: &[Reference]) -> String {
        let (coefficients, error) = self.fit(states);
        let mut numbers = coefficients.iter().map(|c| format!("{c:.9e}"));
        let row = |&count: &usize| format!("&[{}]", numbers.by_ref().take(count).collect::<Vec<_>>().join(", "));
        let rows = self.shape.iter().map(row).collect::<Vec<_>>().join(", ");
        format!("\n/// {}; within {error:.1e}.\npub const {}: Rows = &[{rows}];\n", self.meaning, self.name)
    }
}

#[test]
#[ignore = "rewrites src/water/table.rs"]
fn write_table() {
    // Chebyshev points, which crowd at the edges, where a polynomial errs most.
    let points = |count: u8| (0..=count).map(move |i| (1.0 - (PI * f64::from(i) / f64::from(count)).cos()) / 2.0);
    let states: Vec<_> = points(90).flat_map(|t| points(14).map(move |p| Reference::at(t, p))).collect();
    let mut text = String::from("//! Written by `generate.rs`; do not edit.\n\nuse super::properties::Rows;\n");
    text.extend(TARGETS.iter().map(|target| target.as_rust(&states)));
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/water/table.rs"), text).unwrap();
}
