//! The times of a record and the inputs that drive the model through them.

/// What an input does between two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Hold {
    /// It goes in a straight line.
    #[default]
    Linear,
    /// It keeps its value until the next row.
    Previous,
}

/// One row for each row of the record. Between two rows with the same time, the inputs jump.
#[derive(Clone, Debug, Default)]
pub struct Drive {
    /// On the model's clock, never decreasing, at least one. A static model's may be in any order.
    pub times: Vec<f64>,
    /// `inputs[i][row]`, all finite. An input that is constant may have a single value.
    pub inputs: Vec<Vec<f64>>,
    pub hold: Hold,
}
