//! What is wrong with the fitted outputs and with the estimates.

use crate::base::notice::FitNotice::{self, *};
use crate::base::notice::Share;
use crate::base::number::{count, plain, rounded};
use crate::base::words::{amount, list, names};

fn size(size: f64, unit: &Option<String>) -> String {
    amount(rounded(size, 2), unit.as_deref())
}

fn biased(biases: &[(String, f64, Option<String>)]) -> String {
    list(biases.iter().map(|(name, bias, unit)| {
        format!("`{name}` about {} too {}", size(bias.abs(), unit), if *bias > 0.0 { "high" } else { "low" })
    }))
}

pub(super) fn words(notice: &FitNotice) -> String {
    match notice {
        PoorFit { outputs } => format!(
            "the model explains little of {}: check its equations, the units and the columns before using these values",
            shares(outputs)
        ),
        MostlyNoise { outputs } => format!(
            "the model explains little of {}: what is left looks like noise, so the record may be too steady or too \
             noisy to learn from",
            shares(outputs)
        ),
        FlatReadings { outputs } => format!(
            "nothing varies in the readings of {}: the record is steady, or the sensor is stuck",
            names(outputs)
        ),
        PatternedResiduals { outputs } => format!(
            "the residuals of {} follow a pattern, from slow noise or an effect that the model lacks; the intervals are \
             widened for it",
            names(outputs.iter().map(|share| &share.output))
        ),
        AboveStatedNoise { output, unit, rmse, sd } => {
            let [rmse, sd] = [rmse, sd].map(|value| amount(rounded(*value, 3), unit.as_deref()));
            format!("the residuals of `{output}` are {rmse}, more than its stated noise of {sd} allows")
        }
        NotDetermined { unknowns, combinations } => {
            let only = list(combinations.iter().map(|(formula, value)| format!("{formula} = {}", plain(*value))));
            format!(
                "the data do not determine {}{}{only}",
                names(unknowns),
                if only.is_empty() { "" } else { ", only " }
            )
        }
        WeaklyDetermined { parameters } => {
            format!("the data say little of {}: the uncertainty is larger than the value", names(parameters))
        }
        AtBound { upper, estimates } => {
            let held =
                estimates.iter().map(|(name, value, unit)| format!("`{name}` = {}", amount(*value, unit.as_deref())));
            let side = if *upper { "upper" } else { "lower" };
            format!("on the {side} bound, which sets the value in place of the data: {}", list(held))
        }
        NoisyInputs { inputs, biases } => {
            let inputs = inputs.iter().map(|(name, sd, unit)| format!("{} on `{name}`", size(*sd, unit)));
            format!("noise of {} makes {}; the intervals allow for it", list(inputs), biased(biases))
        }
        CurvedInputs { biases } => format!(
            "straight lines between the readings of a curved input make {}; the intervals allow for it. If the inputs do \
             go in straight lines, say so with `hold = \"linear\"`",
            biased(biases)
        ),
        HoldUnknown { biases } => format!(
            "the data do not tell whether the inputs step at their readings or between them. If at them, straight lines make \
             {}; the intervals allow for it. Settle it with `hold = \"previous\"` or `\"linear\"`",
            biased(biases)
        ),
        Clipped { output, unit, limit, upper, count: readings } => {
            let (end, side) = if *upper { ("highest", "more") } else { ("lowest", "less") };
            format!(
                "the sensor of `{output}` seems clipped: {} sit at its {end} value, {}, while the model goes beyond; they \
                 count as that or {side}",
                count(*readings, "reading"),
                amount(*limit, unit.as_deref())
            )
        }
        FilterTooCoarse { rows, all } => format!(
            "in {rows} of {all} rows the equations bend too sharply for the filter, so the estimates may be biased beyond \
             their intervals: compare with a fit without process noise, or smooth the model's sharpest terms"
        ),
        PriorContradicted { unknowns } => format!(
            "the data contradict the prior of {}, so the estimate is a compromise that neither supports",
            names(unknowns)
        ),
        NoiseUnknown { measurements, unknowns } => format!(
            "with {} for {}, nothing is left to tell the noise, so there are no intervals: state it under [noise]",
            count(*measurements, "measurement"),
            count(*unknowns, "unknown")
        ),
    }
}

fn shares(outputs: &[Share]) -> String {
    list(outputs.iter().map(|Share { output, explained }| match (100.0 * explained).floor() {
        ..1.0 => format!("`{output}` (none of its variance)"),
        percent => format!("`{output}` ({percent}% of its variance)"),
    }))
}
