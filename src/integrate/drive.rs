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

impl Drive {
    #[inline]
    pub fn input(&self, input: usize, row: usize) -> f64 {
        let values = &self.inputs[input];
        values[row.min(values.len() - 1)]
    }

    /// A row's time since the first. Steps are taken on this clock, where a Unix time costs no digits.
    #[inline]
    pub fn elapsed(&self, row: usize) -> f64 {
        self.times[row] - self.times[0]
    }

    /// The model's `time` at `elapsed`, which lies between `row` and the next. At a row it is exact.
    #[inline]
    pub fn time(&self, row: usize, elapsed: f64) -> f64 {
        let at_row = (row..self.times.len().min(row + 2)).find(|&row| self.elapsed(row) == elapsed);
        at_row.map_or(self.times[0] + elapsed, |row| self.times[row])
    }

    /// How far `elapsed` is from `row` to the next, as the inputs see it.
    #[inline(always)]
    pub fn fraction(&self, row: usize, elapsed: f64) -> f64 {
        let start = self.elapsed(row);
        if self.hold == Hold::Previous || elapsed == start {
            0.0
        } else {
            (elapsed - start) / (self.elapsed(row + 1) - start)
        }
    }

    /// An input at [`Drive::fraction`] past `row`.
    #[inline(always)]
    pub fn between(&self, input: usize, row: usize, fraction: f64) -> f64 {
        match fraction {
            0.0 => self.input(input, row),
            1.0 => self.input(input, row + 1),
            _ => self.input(input, row) + fraction * (self.input(input, row + 1) - self.input(input, row)),
        }
    }

    /// An input's derivative of some order at a row, from the parabola through that row and its neighbours.
    pub fn derivative(&self, input: usize, order: usize, row: usize) -> f64 {
        if order == 0 {
            return self.input(input, row);
        }
        let side = |from: usize| {
            let length = self.times.get(from.checked_add(1)?)? - self.times[from];
            let rise = self.derivative(input, order - 1, from + 1) - self.derivative(input, order - 1, from);
            (length > 0.0).then_some((rise / length, length))
        };
        match (side(row.wrapping_sub(1)), side(row)) {
            (Some((before, a)), Some((after, b))) => (before * b + after * a) / (a + b),
            (before, after) => before.or(after).map_or(0.0, |(slope, _)| slope),
        }
    }

    /// That derivative at [`Drive::fraction`] past `row`.
    pub fn derivative_between(&self, input: usize, order: usize, row: usize, fraction: f64) -> f64 {
        let first = self.derivative(input, order, row);
        if fraction == 0.0 { first } else { first + fraction * (self.derivative(input, order, row + 1) - first) }
    }

    /// The slope of that derivative between `row` and the next.
    pub fn slope(&self, input: usize, order: usize, row: usize) -> f64 {
        match self.times.get(row + 1) {
            Some(&next) if self.hold == Hold::Linear && next > self.times[row] => {
                (self.derivative(input, order, row + 1) - self.derivative(input, order, row)) / (next - self.times[row])
            }
            _ => 0.0,
        }
    }

    /// The same with a row halfway before each of `rows`, which changes nothing of its inputs.
    pub fn with_rows_before(&self, rows: &[usize]) -> Self {
        let spread = |values: &Vec<f64>, hold: Hold| {
            if values.len() < self.times.len() {
                return values.clone();
            }
            let (mut spread, mut from) = (Vec::with_capacity(values.len() + rows.len()), 0);
            for &row in rows {
                let before = values[row.saturating_sub(1)];
                spread.extend(&values[from..row]);
                spread.push(if hold == Hold::Linear { before.midpoint(values[row]) } else { before });
                from = row;
            }
            spread.extend(&values[from..]);
            spread
        };
        let inputs = self.inputs.iter().map(|input| spread(input, self.hold)).collect();
        Self { times: spread(&self.times, Hold::Linear), inputs, hold: self.hold }
    }

    /// Whether a held input changes at this row, which is not the first.
    #[inline]
    pub fn jumps_at(&self, row: usize) -> bool {
        self.hold == Hold::Previous && (0..self.inputs.len()).any(|i| self.input(i, row) != self.input(i, row - 1))
    }
}
