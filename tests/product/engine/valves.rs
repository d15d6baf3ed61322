//! Flows that stop or reverse, where a valve's law is singular.

use super::{assert_estimates, even, noisy, setup};

const ROWS: u32 = 400;
/// Euler steps in each row of 2 s.
const PARTS: u32 = 2000;

fn root(value: f64) -> f64 {
    value.abs().sqrt().copysign(value)
}

/// Each level in every row, with the input of that row held.
fn levels<const N: usize>(start: [f64; N], input: &[f64], rates: impl Fn([f64; N], f64) -> [f64; N]) -> [Vec<f64>; N] {
    let (mut now, mut all) = (start, [(); N].map(|()| Vec::new()));
    for &u in input {
        all.iter_mut().zip(now).for_each(|(all, level)| all.push(level));
        for _ in 0..PARTS {
            let rates = rates(now, u);
            now = std::array::from_fn(|k| now[k] + 2.0 / f64::from(PARTS) * rates[k]);
        }
    }
    all
}

#[test]
fn tanks_that_have_run_empty_fill_again() {
    let u = Vec::from_iter((0..=ROWS).map(|row| [0.0, 0.001, 0.0, 0.001, 0.002, 0.002][row as usize / 80]));
    let [a, b] = levels([0.2, 1.0], &u, |[a, b], u| {
        let between = 0.003 * root(a - b);
        [(u - between) / 0.15, (between - 0.002 * root(b)) / 0.1]
    });
    let body = "parameter Real k = 1, c = 1, area = 1; input Real u; Real p, q;
        output Real a(start = 0.2, fixed = true), b(start = 1, fixed = true);
        equation p*abs(p) = k^2*(a - b); q*abs(q) = c^2*b; area*der(a) = u - p; 0.1*der(b) = p - q;";
    let (times, a, b) = (even(800.0, ROWS), noisy(&a, 0.008), noisy(&b, 0.008));
    let folder = setup(body, &[("time", &times), ("u", &u), ("a", &a), ("b", &b)]);
    for guess in ["k=0.00013,c=0.00004,area=0.9", "k=0.003,c=0.002,area=0.15", "k=0.01,c=0.01,area=0.05"] {
        let fit = folder.json(&format!("fit m.mo d.csv --estimate k,c,area --set {guess}"));
        assert_estimates(&fit, &[("k", 0.003), ("c", 0.002), ("area", 0.15)], 0.01);
        assert!(crate::folder::codes(&fit).contains(&"hold-previous"), "{guess}");
    }
}

/// The pump's curve and the valve make a loop, whose flow reverses whenever the pump stops.
#[test]
fn a_pump_that_stops_is_fitted_with_either_hold() {
    let speed = Vec::from_iter((0..=ROWS).map(|row| [0.0, 1.0, 0.8, 0.6, 0.0, 1.0, 0.0][row as usize / 60]));
    let [h] =
        levels([2.0], &speed, |[h], n| [(root((30.0 * n * n - h) / (5e4 + 4e4)).max(0.0) - 0.004 * h.sqrt()) / 0.5]);
    let body = "parameter Real head = 30, area = 0.5; input Real n; output Real h(start = 2, fixed = true);
        Real dp, q(start = 0.01); equation dp = head*n^2 - 5e4*q*abs(q) - h; q*abs(q) = 0.005^2*dp;
        area*der(h) = max(q, 0) - 0.004*sqrt(h);";
    let folder = setup(body, &[("time", &even(800.0, ROWS)), ("n", &speed), ("h", &noisy(&h, 0.03))]);
    for more in ["", "--hold linear", "--set head=200,area=3", "--set head=8,area=0.1"] {
        let fit = folder.json(&format!("fit m.mo d.csv --estimate head,area {more}"));
        assert_estimates(&fit, &[("head", 30.0), ("area", 0.5)], 0.03);
    }
}

#[test]
fn the_flow_through_pipes_in_series_starts_from_rest_and_reverses() {
    let (single, torn) = ("2*y*abs(y) = u - 3*abs(y)*y;", "u - p = 2*y*abs(y); p/3 = y*abs(y);");
    for (equations, more) in [(single, ""), (torn, "Real p;")] {
        for phase in [0.0, 1.5] {
            let body = format!(
                "output Real y; Real x(start = 0), u = sin(time + {phase}); {more} equation der(x) = y; {equations}"
            );
            super::simulation::assert_follows(&body, &[("time", &even(20.0, 37))], "", |t| {
                root((t + phase).sin() / 5.0)
            });
        }
    }
}
