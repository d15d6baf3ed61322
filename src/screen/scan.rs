//! The scans of a logger that reads its tags one after another, and stamps each with its own time.

use std::cell::LazyCell;
use std::ops::Range;

use super::gap::steps;
use super::median;

/// The stretches of several rows that belong to one instant: no column is read twice in one, and it is shorter than half
/// the step of the column that is read most often, so that it cannot hold the end of one scan and the start of the next.
pub fn scans(times: &[f64], columns: &[&[f64]]) -> Vec<Range<usize>> {
    let longest = LazyCell::new(|| {
        let read = |column: &&[f64]| steps(times.iter().zip(*column).filter(|own| !own.1.is_nan()).map(|own| *own.0));
        columns.iter().map(read).filter(|steps| !steps.is_empty()).map(median).fold(f64::INFINITY, f64::min) / 2.0
    });
    let (mut scans, mut scan) = (Vec::new(), 0..0);
    for row in (0..times.len()).filter(|&row| columns.iter().any(|column| !column[row].is_nan())) {
        let is_new = |column: &&[f64]| column[row].is_nan() || column[scan.clone()].iter().all(|own| own.is_nan());
        if !scan.is_empty() && columns.iter().all(is_new) && times[row] - times[scan.start] < *longest {
            scan.end = row + 1;
        } else {
            scans.extend(Some(std::mem::replace(&mut scan, row..row + 1)).filter(|scan| scan.len() > 1));
        }
    }
    scans.extend(Some(scan).filter(|scan| scan.len() > 1));
    scans
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONE: f64 = f64::NAN;

    #[test]
    fn a_record_may_begin_in_the_middle_of_a_scan() {
        let (a, b) = ([NONE, 1.0, NONE, 1.0, NONE, 1.0], [1.0, NONE, 1.0, NONE, 1.0, NONE]);
        assert_eq!(scans(&[5.0, 60.0, 65.0, 120.0, 125.0, 180.0], &[&a, &b]), [1..3, 3..5]);
        // Tags that take turns at even steps are read at different instants.
        assert_eq!(scans(&[30.0, 60.0, 90.0, 120.0, 150.0, 180.0], &[&a, &b]), []);
    }

    #[test]
    fn replicates_stay_apart() {
        assert_eq!(scans(&[0.0, 0.0, 60.0, 60.0], &[&[1.0; 4], &[1.0, NONE, NONE, 1.0]]), []);
    }
}
