//! What is wrong with the data, and what became of them.

use crate::base::notice::DataNotice::{self, *};
use crate::base::number::count;
use crate::base::words::list;
use crate::report::findings;

pub(super) fn words(notice: &DataNotice) -> String {
    match notice {
        InputOutOfRange(excursion) => format!("the input {}", super::run::excursion(excursion)),
        SettlingUnknown { cause } => format!(
            "the model's settling after a stop or a gap could not be worked out ({cause}): `exclude` what follows"
        ),
        MostLeftOut { dropped, all } => {
            format!("{dropped} of the {all} measurements are left out, for stops, gaps and glitches")
        }
        SensorSilent { sensor, when } => format!("`{sensor}` has had no reading since {when}: check its sensor"),
        NoMeasurements { experiments } => format!("no measurement comes from {}", list(experiments.iter().cloned())),
        Imbalance { names: [given, taken], unit, means, half_width, advice } => {
            let [first, second] = means.map(|mean| findings::amount(mean, unit.as_deref()));
            let (excess, side) =
                (100.0 * (means[1] / means[0] - 1.0), if means[1].abs() > means[0].abs() { "more" } else { "less" });
            let decimals = if 100.0 * half_width < 1.0 { 1 } else { 0 };
            let by = match means[0] * means[1] > 0.0 {
                true => format!(
                    ", which is {:.decimals$}% {side} (± {:.decimals$}%)",
                    excess.abs(),
                    (100.0 * half_width).max(0.1)
                ),
                false => String::new(),
            };
            format!("the readings do not balance: `{given}` averages {first} and `{taken}` {second}{by}; {advice}")
        }
        RowLeftOut { what } => format!("left out {what}"),
        RowsSeen { rows } => format!("skipped {} that the state has seen, or older", count(*rows, "row")),
        RowAhead => "an earlier row was far ahead of this one in time, and is ignored".into(),
        RowLate => "this row is late; rows are ignored until a newer one comes".into(),
        RowRepeated => "this row is repeated; rows are ignored until a newer one comes".into(),
    }
}
