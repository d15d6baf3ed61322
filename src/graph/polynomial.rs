//! Polynomials in two variables, which the kernel evaluates as one instruction.

/// Σ rows\[j\]\[i\]·xⁱ·yʲ. Rows may differ in length.
#[derive(Clone, Debug)]
pub struct Polynomial {
    pub rows: Vec<Vec<f64>>,
}

/// Two are equal if their coefficients have the same bits.
impl PartialEq for Polynomial {
    fn eq(&self, other: &Self) -> bool {
        self.rows.iter().map(|row| bits(row)).eq(other.rows.iter().map(|row| bits(row)))
    }
}

impl Eq for Polynomial {}

impl std::hash::Hash for Polynomial {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.rows.iter().for_each(|row| bits(row).hash(state));
    }
}

fn bits(row: &[f64]) -> &[u64] {
    bytemuck::cast_slice(row)
}

impl Polynomial {
    pub fn evaluate(&self, x: f64, y: f64) -> f64 {
        self.rows.iter().rev().fold(0.0, |sum, row| sum * y + row.iter().rev().fold(0.0, |sum, c| sum * x + c))
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self { rows: self.rows.iter().map(|row| row.iter().map(|c| c * factor).collect()).collect() }
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        let mut rows = self.rows.clone();
        rows.resize(rows.len().max(other.rows.len()), Vec::new());
        for (row, added) in rows.iter_mut().zip(&other.rows) {
            row.resize(row.len().max(added.len()), 0.0);
            row.iter_mut().zip(added).for_each(|(c, d)| *c += d);
        }
        Self { rows }
    }

    pub(super) fn by_x(&self) -> Self {
        let derive = |row: &Vec<f64>| row.iter().enumerate().skip(1).map(|(i, c)| c * i as f64).collect();
        Self { rows: self.rows.iter().map(derive).collect() }
    }

    pub fn by_y(&self) -> Self {
        let derive = |(j, row): (usize, &Vec<f64>)| row.iter().map(|c| c * j as f64).collect();
        Self { rows: self.rows.iter().enumerate().skip(1).map(derive).collect() }
    }

    /// The polynomial in x alone that is left when y is known.
    pub(super) fn at_y(&self, y: f64) -> Self {
        let at = |i: usize| self.rows.iter().rev().fold(0.0, |sum, row| sum * y + row.get(i).unwrap_or(&0.0));
        Self { rows: vec![(0..self.rows.iter().map(Vec::len).max().unwrap_or(0)).map(at).collect()] }
    }

    /// Its value, if it depends on neither variable.
    pub(super) fn constant(&self) -> Option<f64> {
        let varies = |(j, row): (usize, &Vec<f64>)| row.iter().skip(usize::from(j == 0)).any(|&c| c != 0.0);
        (!self.rows.iter().enumerate().any(varies)).then(|| self.evaluate(0.0, 0.0))
    }
}
