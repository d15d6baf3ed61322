//! The solve that goes from step to step, with Newton's correction and the sensitivities in the lanes.

use pulp::Simd;

use super::{Solver, Window};
use crate::integrate::Layout;
use crate::integrate::scheme::Scheme;
use crate::kernel::{LANES, Pack, Vector, dispatch};

impl Window<'_> {
    /// Solves the steps in `lanes` for one pack of columns; pack 0 holds Newton's correction too. `start` has the
    /// slopes at the start of the window.
    pub fn sweep(&mut self, lanes: std::ops::Range<usize>, pack: usize, start: &[Pack]) {
        let packs = self.forcings.len();
        let idle = |start: &[Pack]| start.iter().skip(pack).step_by(packs).all(|slopes| *slopes == Pack::ZERO);
        if pack > 0 && lanes.start == 0 && !self.system.remembers && self.forcings[pack].is_empty() && idle(start) {
            // Slopes by the initial state that have died away stay zero.
            self.ends.iter_mut().skip(pack).step_by(packs).for_each(|slopes| *slopes = Pack::ZERO);
            return self.solution.fill(Pack::ZERO);
        }
        if let Some(Solver::Direct(factors)) = &mut self.solver {
            factors.split(self.system.cpu);
        }
        match self.stages {
            _ if self.forcings[pack].fresh => {}
            2 => self.force::<2>(pack),
            3 => self.force::<3>(pack),
            4 => self.force::<4>(pack),
            _ => self.force::<5>(pack),
        }
        with_stages!(self.sweep_stages(lanes, pack, start));
    }

    #[inline(always)]
    fn sweep_stages<V: Simd, const S: usize>(
        &mut self,
        v: Vector<V>,
        lanes: std::ops::Range<usize>,
        pack: usize,
        start: &[Pack],
    ) {
        let Some(solver) = &mut self.solver else { return };
        let (Layout { states, unknowns, .. }, packs) = (self.system.layout, self.forcings.len());
        let (x, width) = (self.solution.as_chunks_mut::<S>().0, unknowns * packs);
        let (by_delayed, layout) = (&self.system.dynamics.by_drive, self.system.layout);
        for lane in lanes {
            let before = if lane == 0 { start } else { &self.ends[(lane - 1) * width..][..width] };
            // A state's derivatives count times the step, which its residual already holds.
            let length = self.lengths.lane(lane);
            let weights =
                if pack == 0 { v.add(v.neg_mul_add(length, Pack::UNIT[0], length), Pack::UNIT[0]) } else { length };
            let (places, mut forced) = (solver.places(), self.forcings[pack].of_step::<S>(lane));
            for ((right, before), forced) in x[..states].iter_mut().zip(before.chunks_exact(packs)).zip(forced.by_ref())
            {
                for j in 0..S {
                    right[j] =
                        v.mul_add(Pack::splat(Scheme::<S>::RADAU.start[j]), before[pack], v.mul(weights, forced[j]));
                }
            }
            places[states..].iter().zip(forced).for_each(|(&place, forced)| x[place as usize] = *forced);
            for entry in by_delayed {
                let rows = &self.delayed[(lane * layout.delays + entry.column - layout.delayed(0)) * S * packs..];
                let factor = if entry.row < states { self.lengths.0[lane % LANES] } else { 1.0 };
                for (j, right) in x[places[entry.row] as usize].iter_mut().enumerate() {
                    let slope = factor * self.machine.packs::<S>(entry.register)[j].0[lane % LANES];
                    *right = v.mul_add(Pack::splat(slope), rows[j * packs + pack], *right);
                }
            }
            solver.solve_with(v, lane, x, self.tolerance);
            for (ends, solution) in self.ends[lane * width..][..width].chunks_exact_mut(packs).zip(x.iter()) {
                ends[pack] = solution[S - 1];
            }
            if pack == 0 {
                let corrections = self.corrections_by_step.lane_mut(lane);
                corrections.iter_mut().zip(x.as_flattened()).for_each(|(kept, solution)| *kept = solution.0[0]);
            }
        }
    }
}
