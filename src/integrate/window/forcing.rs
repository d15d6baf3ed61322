//! What drives one pack of columns in a Newton iteration: the derivatives by their parameters, and in the first pack the
//! residuals too.
//!
//! The machine has them with a step in each lane, and the solve wants a column in each lane. One transposition for each
//! row and stage does that for the whole window, however many of its parameters the row has.

use super::Window;
use crate::integrate::{Columns, Entry};
use crate::kernel::{LANES, Lanes, Pack, Register};

#[derive(Default)]
pub struct Forcing {
    /// Each row that something drives, and where each lane's derivative is. The first stands for all the others.
    rows: Vec<(usize, [Register; LANES])>,
    /// For each row of the system, its place in `rows`.
    places: Vec<usize>,
    /// By step, place and stage.
    by_step: Lanes,
    /// Whether that is of the last linearisation. Most packs are needed only once a step has converged.
    pub fresh: bool,
}

impl Forcing {
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// That of each row in turn, for the step in `lane`.
    #[inline(always)]
    pub fn of_step<const S: usize>(&self, lane: usize) -> impl Iterator<Item = &[Pack; S]> {
        let packs = self.by_step.packs(lane).as_chunks::<S>().0;
        self.places.iter().map(move |&place| &packs[place])
    }

    fn registers(&mut self, row: usize) -> &mut [Register; LANES] {
        if self.places[row] == 0 {
            self.places[row] = self.rows.len();
            self.rows.push((row, self.rows[0].1));
        }
        &mut self.rows[self.places[row]].1
    }
}

impl Window<'_> {
    pub(super) fn plan_forcings(&mut self, columns: &Columns) {
        let unknowns = self.system.layout.unknowns;
        self.forcings.resize_with(columns.packs(), Forcing::default);
        for forcing in &mut self.forcings {
            forcing.rows.clear();
            forcing.rows.push((usize::MAX, [self.machine.zero(); LANES]));
            forcing.places.clear();
            forcing.places.resize(unknowns, 0);
        }
        for row in 0..unknowns {
            self.forcings[0].registers(row);
        }
        for &Entry { row, column, register } in &self.system.dynamics.by_parameter {
            if let Some(lane) = columns.parameter_lane(column) {
                self.forcings[lane / LANES].registers(row)[lane % LANES] = register;
            }
        }
    }

    /// Each row that a parameter drives, with the register of that derivative.
    pub(super) fn forced(&self) -> impl Iterator<Item = (usize, Register)> {
        let rows = self.forcings.iter().flat_map(|forcing| &forcing.rows[1..]);
        rows.flat_map(|&(row, registers)| registers.map(|register| (row, register)))
    }

    pub(super) fn force<const S: usize>(&mut self, pack: usize) {
        let Forcing { rows, by_step, fresh, .. } = &mut self.forcings[pack];
        let residuals = if pack == 0 { self.residuals.as_chunks::<S>().0 } else { &[] };
        let machine = &self.machine;
        let tiles = {
            #[inline(always)]
            |place: usize| {
                let (row, registers) = &rows[place];
                let mut slopes = [machine.packs::<S>(registers[0]); LANES];
                for lane in 1..LANES {
                    slopes[lane] = machine.packs::<S>(registers[lane]);
                }
                slopes[0] = residuals.get(*row).unwrap_or(slopes[0]);
                #[inline(always)]
                move |stage: usize| {
                    let mut tile = [Pack::ZERO; LANES];
                    for lane in 0..LANES {
                        tile[lane] = slopes[lane][stage];
                    }
                    tile
                }
            }
        };
        by_step.gather::<S, _>(self.system.cpu, rows.len(), tiles);
        *fresh = true;
    }
}
