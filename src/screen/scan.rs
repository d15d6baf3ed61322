//! The scans of a logger that reads its tags one after another, and stamps each with its own time.

use super::gap::steps;
use super::median;

/// Moves each reading up to the first row of its scan, and says how many have moved. No column is read twice in a scan,
/// and it lasts less than half the step of the column that is read most often, so that it cannot hold the end of one and
/// the start of the next.
pub fn gather_scans(times: &[f64], columns: &mut [&mut [f64]]) -> usize {
    let read = |column: &&mut [f64]| steps(times.iter().zip(&**column).filter(|own| !own.1.is_nan()).map(|own| *own.0));
    let fastest = |columns: &[&mut [f64]]| {
        columns.iter().map(read).filter(|steps| !steps.is_empty()).map(median).reduce(f64::min).unwrap_or(0.0)
    };
    let (mut step, mut first, mut moved) = (None, None, 0);
    for row in 0..times.len() {
        if columns.iter().all(|column| column[row].is_nan()) {
            continue;
        }
        let fits = |&first: &usize| columns.iter().all(|column| column[row].is_nan() || column[first].is_nan());
        let is_near = |&first: &usize| times[row] - times[first] < *step.get_or_insert_with(|| fastest(columns)) / 2.0;
        match first.filter(fits).filter(is_near) {
            Some(first) => {
                for column in columns.iter_mut().filter(|column| !column[row].is_nan()) {
                    column.swap(first, row);
                    moved += 1;
                }
            }
            None => first = Some(row),
        }
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows of the readings of two tags that take turns at these times.
    fn gathered(times: [f64; 6]) -> [Vec<usize>; 2] {
        let [mut a, mut b] = [0, 1].map(|turn| [0, 1, 0, 1, 0, 1].map(|own| if own == turn { 1.0 } else { f64::NAN }));
        gather_scans(&times, &mut [&mut a, &mut b]);
        [a, b].map(|column| (0..6).filter(|&row| !column[row].is_nan()).collect())
    }

    #[test]
    fn a_record_may_begin_in_the_middle_of_a_scan() {
        assert_eq!(gathered([5.0, 60.0, 65.0, 120.0, 125.0, 180.0]), [[0, 1, 3], [1, 3, 5]]);
    }

    #[test]
    fn tags_that_take_turns_at_even_steps_are_read_at_different_instants() {
        assert_eq!(gathered([30.0, 60.0, 90.0, 120.0, 150.0, 180.0]), [[0, 2, 4], [1, 3, 5]]);
    }
}
