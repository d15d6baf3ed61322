//! Aliases and constraints on states, against closed forms.

use super::model;
use crate::folder::{Folder, assert_near, column};
use crate::language::simulated::follows;

fn states(text: &str) -> Vec<String> {
    let model = model(text);
    model.states.iter().map(|state| model.variables[state.variable].quantity.name.clone()).collect()
}

const GEARS: &str = "model M
  Real a(start = 6, fixed = true), wa(fixed = true), b, wb, torque;
equation
  a = 2*b;
  wa = der(a);
  wb = der(b);
  der(wa) = -2*a - torque;
  4*der(wb) = 2*torque;
end M;";

#[test]
fn two_inertias_on_a_gear_move_as_one() {
    assert_eq!(states(GEARS), ["a", "wa"]);
    follows(GEARS, "b", |t| 3.0 * t.cos());
    follows(GEARS, "torque", |t| -6.0 * t.cos());
}

#[test]
fn aliases_keep_their_names_signs_and_starts() {
    let text = "model M
      Real x(start = 2, fixed = true), y(start = -2, fixed = true), z, ground, i;
    equation
      x + y = 0;
      ground = 0;
      z = y - ground;
      der(x) = i;
      3*der(z) = i + 4*x;
    end M;";
    assert_eq!(states(text), ["x"]);
    follows(text, "z", |t| -2.0 * (-t).exp());
}

#[test]
fn capacitors_side_by_side_between_nodes_that_float() {
    let text = "model M
      Real p, n, v1(start = 1, fixed = true), v2, i1, i2;
    equation
      v1 = p - n;
      v2 = p - n;
      i1 = der(v1);
      i2 = 3*der(v2);
      n = 2*(i1 + i2);
      p = -(i1 + i2)/2;
    end M;";
    follows(text, "v2", |t| (-t / 10.0).exp());
}

#[test]
fn a_prescribed_motion_gives_the_force() {
    let text = "model M Real s, v, f; equation s = sin(2*time); v = der(s); 3*der(v) = f - s; end M;";
    assert!(states(text).is_empty());
    follows(text, "f", |t| -11.0 * (2.0 * t).sin());
}

/// A bead on a ring turns at a steady rate, through every point at which x or y alone would fail as a state.
#[test]
fn a_mass_goes_round_a_ring() {
    let text = "model M
      Real x(start = 1.2, fixed = true), y(start = -1), vx(start = 4.8, fixed = true), vy, pull;
    equation
      x^2 + y^2 = 4;
      vx = der(x);
      vy = der(y);
      der(vx) = -pull*x;
      der(vy) = -pull*y;
    end M;";
    assert_eq!(states(text), ["x", "y", "vx", "vy"]);
    let angle = |t: f64| f64::atan2(-1.6, 1.2) + 3.0 * t;
    follows(text, "y", |t| 2.0 * angle(t).sin());
    follows(text, "pull", |_| 9.0);
}

#[test]
fn a_parameter_of_a_constraint_is_estimated() {
    let text = "model M
      parameter Real ratio = 1.5;
      Real a(start = 6, fixed = true), wa(fixed = true), wb, torque;
      output Real b;
    equation
      a = ratio*b;
      wa = der(a);
      wb = der(b);
      der(wa) = -2*a - torque;
      4*der(wb) = ratio*torque;
    end M;";
    let rows = (0..20).map(|row| format!("{},{}\n", 0.2 * f64::from(row), 3.0 * (0.2 * f64::from(row)).cos()));
    let data = format!("time,b\n{}", rows.collect::<String>());
    let result = Folder::with(&[("m.mo", text), ("d.csv", &data)]).json("fit m.mo d.csv --estimate ratio");
    assert_near(&result["parameters"]["ratio"]["value"], 2.0, 1e-5);
}

#[test]
fn a_long_rigid_train_has_two_states() {
    let text = "model M
      parameter Integer n = 300;
      Real phi[n], w[n], tau[n + 1];
    initial equation
      phi[1] = 0;
      w[1] = 0;
    equation
      w = der(phi);
      der(w) = tau[1:n] - tau[2:n + 1];
      phi[2:n] = phi[1:n - 1] .+ 1;
      tau[1] = 600;
      tau[n + 1] = 0;
    end M;";
    assert_eq!(states(text).len(), 2);
    let table = Folder::with(&[("m.mo", text)]).text("simulate m.mo --stop 2 --step 2");
    assert_near(&column(&table, "phi[300]")[1], 303.0, 1e-6);
}

#[test]
fn a_preferred_variable_becomes_the_state_unless_it_can_jump() {
    let tank = |capacity: &str| {
        format!(
            "model M Real U, T(start = 5, stateSelect = StateSelect.prefer);
             equation U = {capacity}*T; der(U) = -T; end M;"
        )
    };
    assert_eq!(states(&tank("2*T")), ["T"]);
    follows(&tank("2*T"), "T", |t| 5.0 - t / 4.0);
    assert_eq!(states(&tank("(if time < 1 then 2 else 4)")), ["U"]);
}

#[test]
fn a_relative_speed_that_is_preferred_outlasts_a_reset() {
    let text = "model M
      Real a(fixed = true), va(start = 1, fixed = true), b, vb;
      Real gap(fixed = true, stateSelect = StateSelect.prefer), speed(start = 2, fixed = true, stateSelect = StateSelect.prefer);
    equation
      va = der(a); vb = der(b); der(va) = 0; der(vb) = 0;
      gap = b - a; speed = der(gap);
      when time > 1.2 then reinit(va, 0); end when;
    end M;";
    assert_eq!(states(text), ["a", "va", "gap", "speed"]);
    follows(text, "vb", |t| if t < 1.2 { 3.0 } else { 2.0 });
}

#[test]
fn homotopy_picks_the_branch_at_the_start() {
    for side in [-1.0, 1.0] {
        let latch = format!(
            "model M Real x(fixed = true), z; equation z = homotopy(max(-1, min(1, 9*z)), {side}); der(x) = z; end M;"
        );
        follows(&latch, "x", |t| side * t);
        let steady = format!(
            "model M Real x; initial equation der(x) = 0; equation der(x) = homotopy(4*x - x^3, {side} - x); end M;"
        );
        follows(&steady, "x", |_| 2.0 * side);
    }
    // Outside a loop it is its actual argument, even where the simplified one could not be solved.
    follows("model M Real y; equation time = homotopy(2*y, 1); end M;", "y", |t| t / 2.0);
}

#[test]
fn a_loop_sets_out_from_where_it_is_defined() {
    let text = "model M Real a, b; equation a*b + 1/(a - b) = 7 + a*b; a^3 + b^3 = time + 1; end M;";
    let table = Folder::with(&[("m.mo", text)]).text("simulate m.mo --stop 1 --step 1");
    assert_near(&(column(&table, "a")[1] - column(&table, "b")[1]), 1.0 / 7.0, 1e-6);
}

#[test]
fn both_sides_of_a_joint_may_be_fixed_if_they_agree() {
    let with = |start: f64| GEARS.replace(" b, wb,", &format!(" b(start = {start}, fixed = true), wb(fixed = true),"));
    follows(&with(3.0), "b", |t| 3.0 * t.cos());
    let run = Folder::with(&[("m.mo", &with(3.1))]).run("simulate m.mo --stop 1");
    assert!(run.code != 0 && run.stderr.contains("contradicts those of the variables that it is tied to"), "{run:?}");
}

#[test]
fn a_singular_circuit_is_explained_by_its_components() {
    let refusal = |components: &str, connections: &str| {
        let text = format!(
            "connector Pin Real v; flow Real i; end Pin;
             partial model Branch Pin p, n; Real v = p.v - n.v; equation p.i + n.i = 0; end Branch;
             model Cell extends Branch; equation v = 1 + time; end Cell;
             model Load extends Branch; equation v = 2*p.i; end Load;
             model Ground Pin p; equation p.v = 0; end Ground;
             model M Cell cell; Load load; {components} equation
             connect(cell.p, load.p); connect(cell.n, load.n); {connections} end M;"
        );
        Folder::with(&[("m.mo", &text)]).refusal("simulate m.mo --stop 1")
    };
    assert!(refusal("", "").contains("needs a ground"));
    let twice = refusal(
        "Cell spare; Ground ground;",
        "connect(spare.p, cell.p); connect(spare.n, cell.n); connect(ground.p, cell.n);",
    );
    assert!(["singular", "`cell`", "`spare`", "side by side"].iter().all(|word| twice.contains(word)), "{twice}");
}

/// The unknown `s` is 0 by cancellation at first, so it has no digits of its own.
#[test]
fn a_balanced_bridge_is_followed_through_its_rounding() {
    let text = "model M
      Real x(start = 0.1, fixed = true), a, b, s, y(fixed = true);
    equation
      der(x) = 0.3 + x;
      a = 0.7*(3*x + 0.1) + s;
      b = 2.1*x + 0.07 - (if s > 1 then s else 2*s) + (if time > 1.2 then 2 else 0);
      a = b;
      der(y) = s;
    end M;";
    follows(text, "y", |t| 2.0 / 3.0 * (t - 1.2).max(0.0));
}

#[test]
fn a_state_that_the_user_guesses_goes_before_one_that_a_component_prefers() {
    let with = |guesses: &str| {
        format!(
            "model Mass Real s(start = 0), v(start = 0), f; equation v = der(s); der(v) = f; end Mass;
             model Spring Real gap(start = 0, stateSelect = StateSelect.prefer), rate(stateSelect = StateSelect.prefer);
             equation rate = der(gap); end Spring;
             model M Mass mass{guesses}; Spring spring; equation spring.gap = mass.s - 1; mass.f = -spring.gap; end M;"
        )
    };
    assert_eq!(states(&with("")), ["spring.gap", "spring.rate"]);
    let guessed = with("(s(start = 3), v(start = 1))");
    assert_eq!(states(&guessed), ["mass.s", "mass.v"]);
    follows(&guessed, "spring.gap", |t| 2.0 * t.cos() + t.sin());
    // A second mass that is fixed determines the gap to it, and leaves the guesses alone.
    let pair = guessed.replace(
        "Spring spring; equation",
        "Spring spring, link; Mass far(s(fixed = true), v(fixed = true));
        equation link.gap = far.s - mass.s; far.f = 0;",
    );
    follows(&pair, "spring.gap", |t| 2.0 * t.cos() + t.sin());
}

#[test]
fn a_constraint_may_have_a_corner_but_must_not_jump_onto_a_state() {
    let capacitors = |source: &str| {
        format!(
            "model M Real upper, lower(start = 0, fixed = true), i, clock(start = 0, fixed = true);
            equation der(clock) = 1; upper + lower = {source}; der(upper) = i; 3*der(lower) = i; end M;"
        )
    };
    for source in ["if time > 1 then 4 else 0", "if clock > 1 then 3 + clock else 0", "floor(time)"] {
        let run = Folder::with(&[("m.mo", &capacitors(source))]).run("simulate m.mo --stop 2");
        assert!(run.code == 1 && run.stderr.contains("at time 1") && run.stderr.contains("jumps"), "{run:?}");
    }
    for source in ["if time > 1 then 4*(time - 1) else 0", "if clock > 1 then 4*(clock - 1) else 0"] {
        follows(&capacitors(source), "lower", |t| (t - 1.0).max(0.0));
    }
    // The impulse through a capacitor that lies across the source reaches no state.
    let across = "model M Real v, i, x(start = 0, fixed = true);
        equation v = if time > 1 then 4 else 0; der(v) = i; der(x) = v; end M;";
    follows(across, "x", |t| 4.0 * (t - 1.0).max(0.0));
}
