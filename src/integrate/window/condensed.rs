//! The solve of a small model, with a step in each lane throughout.
//!
//! A step's solution is X = P + T·x₀, where P is what it would be from a start of zero, and T is how it follows its start.
//! Both come from solves of all steps at once. Only the product with T then goes from step to step, so no factor is
//! transposed and no solve waits for the one before (condensing, as in Bock's multiple shooting). That takes a solve for
//! each state, which a large model cannot afford.

use pulp::Simd;

use super::{Solver, Window};
use crate::integrate::scheme::Scheme;
use crate::integrate::{Columns, Entry, Layout};
use crate::kernel::{LANES, Lanes, Pack, Vector, dispatch};

/// The product with T grows with the square of the states.
const MOST_STATES: usize = 8;
/// Going step by step costs about as much as this many solves, for each pack of columns.
const MOST_SOLVES: usize = 12;

#[derive(Default)]
pub struct Condensed {
    /// Whether it suits the present run.
    pub pays: bool,
    /// T, by state, unknown and stage, and whether that is of the present factors.
    transitions: Vec<Pack>,
    pub fresh: bool,
    /// The derivatives by parameters, each with its lane among the packs as its column, in order of that.
    forcings: Vec<Entry>,
    /// P at the steps' ends, by unknown and column, and the same by step.
    particular: Vec<Pack>,
    by_step: Lanes,
}

impl Window<'_> {
    pub(super) fn plan_condensing(&mut self, columns: &Columns) {
        let (own, Layout { states, unknowns, delays, .. }) = (&mut self.condensed, self.system.layout);
        let in_lane = |entry: &Entry| Some(Entry { column: columns.parameter_lane(entry.column)?, ..*entry });
        own.forcings.clear();
        own.forcings
            .extend(self.system.dynamics.by_parameter.iter().filter(|_| states <= MOST_STATES).filter_map(in_lane));
        own.forcings.sort_unstable_by_key(|entry| entry.column);
        let solves = 1 + states + own.forcings.chunk_by(|a, b| a.column == b.column).count();
        own.pays =
            states <= MOST_STATES && solves <= MOST_SOLVES * columns.packs() && !self.system.remembers && delays == 0;
        if own.pays {
            own.transitions.resize(states * unknowns * self.stages, Pack::ZERO);
            own.particular.clear();
            own.particular.resize(unknowns * columns.packs() * LANES, Pack::ZERO);
        }
    }

    pub(super) fn condenses(&self) -> bool {
        self.condensed.pays && matches!(self.solver, Some(Solver::Direct(_)))
    }

    /// Finds Newton's correction in every step.
    pub(super) fn condense_correction(&mut self) {
        with_stages!(self.correction_stages());
    }

    /// Finds the slopes at the ends of the first `count` steps, from those at the `start`.
    pub(super) fn condense_slopes(&mut self, count: usize, start: &[Pack]) {
        with_stages!(self.slope_stages(count, start));
    }

    #[inline(always)]
    fn correction_stages<V: Simd, const S: usize>(&mut self, v: Vector<V>) {
        let Some(Solver::Direct(factors)) = &self.solver else { return };
        let Layout { states, unknowns, .. } = self.system.layout;
        let transitions = self.condensed.transitions.as_chunks_mut::<S>().0;
        if !std::mem::replace(&mut self.condensed.fresh, true) {
            transitions.fill([Pack::ZERO; S]);
            for (state, x) in transitions.chunks_exact_mut(unknowns).enumerate() {
                for (right, weight) in x[state].iter_mut().zip(Scheme::<S>::RADAU.start) {
                    *right = Pack::splat(weight);
                }
                factors.solve(v, x);
            }
        }
        let x = &mut self.corrections.as_chunks_mut::<S>().0[..unknowns];
        for (&place, residual) in factors.places().iter().zip(self.residuals.as_chunks::<S>().0) {
            x[place as usize] = *residual;
        }
        factors.solve(v, x);
        let mut starts = [Pack::ZERO; MOST_STATES];
        for lane in 1..LANES {
            for state in 0..states {
                let mut end = x[state][S - 1].0[lane - 1];
                for (from, start) in starts[..states].iter().enumerate() {
                    end += transitions[from * unknowns + state][S - 1].0[lane - 1] * start.0[lane - 1];
                }
                starts[state].0[lane] = end;
            }
        }
        for (from, &start) in starts[..states].iter().enumerate() {
            for (x, transition) in x.iter_mut().zip(&transitions[from * unknowns..]) {
                for j in 0..S {
                    x[j] = v.mul_add(transition[j], start, x[j]);
                }
            }
        }
    }

    #[inline(always)]
    fn slope_stages<V: Simd, const S: usize>(&mut self, v: Vector<V>, count: usize, start: &[Pack]) {
        let Some(Solver::Direct(factors)) = &self.solver else { return };
        let (Layout { states, unknowns, .. }, packs) = (self.system.layout, self.forcings.len());
        let Condensed { transitions, forcings, particular, by_step, .. } = &mut self.condensed;
        let (x, width) = (self.solution.as_chunks_mut::<S>().0, unknowns * packs);
        for entries in forcings.chunk_by(|a, b| a.column == b.column) {
            x.fill([Pack::ZERO; S]);
            for &Entry { row, register, .. } in entries {
                let factor = if row < states { self.lengths } else { Pack::splat(1.0) };
                for (right, &slope) in
                    x[factors.places()[row] as usize].iter_mut().zip(self.machine.packs::<S>(register))
                {
                    *right = v.mul(factor, slope);
                }
            }
            factors.solve(v, x);
            for (unknown, solution) in x.iter().enumerate() {
                particular[unknown * packs * LANES + entries[0].column] = solution[S - 1];
            }
        }
        by_step.split(self.system.cpu, particular);
        let (transitions, mut before) = (transitions.as_chunks::<S>().0, start);
        for (lane, ends) in self.ends.chunks_exact_mut(width).take(count).enumerate() {
            let particular = by_step.packs(lane);
            for unknown in 0..unknowns {
                for pack in 0..packs {
                    let mut sum = particular[unknown * packs + pack];
                    for from in 0..states {
                        let share = transitions[from * unknowns + unknown][S - 1].lane(lane);
                        sum = v.mul_add(share, before[from * packs + pack], sum);
                    }
                    ends[unknown * packs + pack] = sum;
                }
            }
            before = ends;
        }
    }
}
