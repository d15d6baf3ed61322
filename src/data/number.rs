//! Numbers as people write them, and a column of them.

use super::Decimal;
use super::grid::{Cell, fault, quote};
use crate::base::Result;

/// What a number's spelling says about the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// Nothing.
    Whole,
    /// It can only be read with this decimal mark.
    Shows(Decimal),
    /// As in `1,234`: the value takes this mark as the decimal one, but it may group thousands.
    Doubtful(Decimal),
}

/// Reads a finite number with either decimal mark, grouped digits, and the signs and exponents of other software.
pub fn parse(text: &str) -> Option<(f64, Spelling)> {
    if let Ok(value) = text.parse::<f64>() {
        return value.is_finite().then(|| (value, spelling(text, Decimal::Point)));
    }
    let mut buffer = [0; 64];
    let mut length = 0;
    for character in text.chars() {
        *buffer.get_mut(length)? = match character {
            '0'..='9' | '.' | ',' | '+' | '-' => character as u8,
            'e' | 'E' | 'd' | 'D' => b'e',
            '−' | '–' | '－' => b'-',
            '．' => b'.',
            '０'..='９' => b'0' + (character as u32 - '０' as u32) as u8,
            '\'' | '’' => b' ',
            _ if character.is_whitespace() => b' ',
            _ => return None,
        };
        length += 1;
    }
    let text = str::from_utf8(&buffer[..length]).ok()?.trim();
    let (mantissa, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let (sign, digits) = mantissa.split_at(usize::from(mantissa.starts_with(['+', '-'])));

    // The last mark is the decimal one, unless it comes more than once.
    let last = digits.rfind(['.', ',']).map(|at| (at, char::from(digits.as_bytes()[at])));
    let (whole, fraction, mark) = match last {
        Some((at, mark)) if digits[..at].contains(mark) => (digits, "", if mark == '.' { ',' } else { '.' }),
        Some((at, mark)) => (&digits[..at], &digits[at + 1..], mark),
        None => (digits, "", '.'),
    };
    let (grouper, decimal) = if mark == '.' { (',', Decimal::Point) } else { ('.', Decimal::Comma) };
    let grouped = whole.contains([' ', grouper]);
    let mut groups = whole.split([' ', grouper]);
    let leads = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    let in_threes = fraction.split(' ').rev().skip(1).all(|group| group.len() == 3);
    if (grouped && !(leads && groups.all(|group| group.len() == 3))) || !in_threes {
        return None;
    }

    let mut plain = [0; 65];
    let bytes = [sign, whole].into_iter().flat_map(str::bytes).filter(|&byte| !b" .,".contains(&byte));
    let bytes = bytes.chain(*b".").chain(fraction.bytes().filter(|&byte| byte != b' ')).chain(exponent.bytes());
    let length = plain.iter_mut().zip(bytes).map(|(slot, byte)| *slot = byte).count();
    let value = str::from_utf8(&plain[..length]).ok()?.parse::<f64>().ok().filter(|value| value.is_finite())?;
    Some((value, if grouped && last.is_some() { Spelling::Shows(decimal) } else { spelling(text, decimal) }))
}

/// For text with at most one mark, which is `decimal`.
fn spelling(text: &str, decimal: Decimal) -> Spelling {
    let digits = text.trim_start_matches(['+', '-']).as_bytes();
    match digits.iter().position(|byte| matches!(byte, b'.' | b',')) {
        None => Spelling::Whole,
        Some(at @ 1..=3)
            if digits[0] != b'0' && digits.len() == at + 4 && digits[at + 1..].iter().all(u8::is_ascii_digit) =>
        {
            Spelling::Doubtful(decimal)
        }
        Some(_) => Spelling::Shows(decimal),
    }
}

/// Which decimal marks some numbers have shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    point: bool,
    pub comma: bool,
}

impl Marks {
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a Numbers>) -> Self {
        columns.into_iter().fold(Self::default(), |all, Numbers { marks, .. }| Self {
            point: all.point || marks.point,
            comma: all.comma || marks.comma,
        })
    }
}

/// What remains to be decided about a value once its column has been read.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Doubt {
    None,
    Mark(Decimal),
    /// `true` or `false`: 1 or 0, unless it stands among numbers, where a failed formula has left it.
    Truth,
}

/// A cell that is kept for a message.
pub type Example = Option<(u32, String)>;

/// A column of readings as it is read.
#[derive(Debug, Default)]
pub struct Numbers {
    /// NaN where there is none.
    pub values: Vec<f64>,
    /// Cells that hold something other than a number.
    pub words: usize,
    /// Those of them that start as a number does.
    pub garbled: usize,
    pub first_word: Example,
    /// Whether `true` and `false` may be readings.
    pub boolean: bool,
    /// Whether a mark was taken to group thousands.
    pub grouped: bool,
    marks: Marks,
    any_number: bool,
    /// Whether a whole number of three digits was seen: beside 987, 1.012 may well be a thousand and twelve.
    hundreds: bool,
    /// As long as is needed to hold the last doubt.
    doubts: Vec<Doubt>,
    /// For the point and for the comma.
    first_doubt: [Example; 2],
}

impl Numbers {
    /// Adds the cell if it is a number.
    #[inline]
    pub fn try_push(&mut self, cell: Cell, line: u32) -> bool {
        let value = match cell {
            Cell::Number(value) => value,
            Cell::Text(text) => match text.parse::<f64>() {
                Ok(value) if self.marks.point && value.is_finite() => value,
                _ => match parse(text) {
                    Some((value, spelling)) => self.note(value, spelling, text, line),
                    None => return false,
                },
            },
            _ => return false,
        };
        self.any_number = true;
        self.values.push(value);
        true
    }

    /// Adds any cell.
    #[inline]
    pub fn push(&mut self, cell: Cell, line: u32) {
        if !self.try_push(cell, line) {
            self.push_other(cell, line);
        }
    }

    /// Whether the cell would be a reading.
    pub fn reads(&self, cell: Cell) -> bool {
        cell.is_number() || self.truth(cell).is_some()
    }

    fn truth(&self, cell: Cell) -> Option<f64> {
        let Cell::Text(text) = cell else { return None };
        let position = ["false", "true"].iter().position(|word| self.boolean && text.eq_ignore_ascii_case(word));
        position.map(|truth| truth as f64)
    }

    fn push_other(&mut self, cell: Cell, line: u32) {
        let truth = self.truth(cell);
        if cell != Cell::Empty {
            self.first_word.get_or_insert_with(|| (line, cell.text().into()));
            if truth.is_some() {
                self.doubt(Doubt::Truth);
            } else {
                self.words += 1;
                self.garbled += usize::from(!cell.is_word());
            }
        }
        self.values.push(truth.unwrap_or(f64::NAN));
    }

    fn note(&mut self, value: f64, spelling: Spelling, text: &str, line: u32) -> f64 {
        match spelling {
            Spelling::Whole => self.hundreds |= (100.0..1000.0).contains(&value.abs()),
            Spelling::Shows(Decimal::Point) => self.marks.point = true,
            Spelling::Shows(Decimal::Comma) => self.marks.comma = true,
            Spelling::Doubtful(mark) => {
                self.first_doubt[mark as usize].get_or_insert_with(|| (line, text.into()));
                self.doubt(Doubt::Mark(mark));
            }
        }
        value
    }

    fn doubt(&mut self, doubt: Doubt) {
        self.doubts.resize(self.values.len(), Doubt::None);
        self.doubts.push(doubt);
    }

    /// Decides the doubtful values: by the study, else by this column's other numbers, else by those of the file.
    pub fn settle(&mut self, stated: Option<Decimal>, file: Marks) -> Result<()> {
        let marks = if self.marks == Marks::default() { file } else { self.marks };
        let decimal = stated.or(match (marks.point, marks.comma) {
            (true, false) => Some(Decimal::Point),
            (false, true) => Some(Decimal::Comma),
            (false, false) if !self.hundreds && self.first_doubt[Decimal::Comma as usize].is_none() => {
                Some(Decimal::Point)
            }
            _ => None,
        });
        let [point, comma] = std::mem::take(&mut self.first_doubt);
        if let (None, Some((line, text))) = (decimal, comma.or(point)) {
            let (fraction, whole) = (text.replace(',', "."), text.replace(['.', ','], ""));
            return Err(fault(line, format!("{} may be {fraction} or {whole}", quote(&text)))
                .hint("give the decimal mark in the study: `decimal = \"comma\"` or `decimal = \"point\"`"));
        }
        for (value, doubt) in self.values.iter_mut().zip(std::mem::take(&mut self.doubts)) {
            match doubt {
                Doubt::Mark(mark) if Some(mark) != decimal => {
                    *value = (*value * 1e3).round();
                    self.grouped = true;
                }
                Doubt::Truth if self.any_number => {
                    *value = f64::NAN;
                    self.words += 1;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};
    use super::Spelling::{Doubtful, Shows, Whole};
    use super::*;

    #[test]
    fn numbers_are_read_with_what_they_show_of_the_decimal_mark() {
        for (text, value, spelling) in [
            ("12", 12.0, Whole),
            ("+1e3", 1e3, Whole),
            ("0.640", 0.64, Shows(Point)),
            ("-0,640", -0.64, Shows(Comma)),
            ("1,234", 1.234, Doubtful(Comma)),
            ("-12.345", -12.345, Doubtful(Point)),
            ("1234,567", 1234.567, Shows(Comma)),
            ("1,234E+02", 123.4, Shows(Comma)),
            ("1.5D-1", 0.15, Shows(Point)),
            ("2\u{a0}304", 2304.0, Whole),
            ("2\u{202f}304,125", 2304.125, Shows(Comma)),
            ("1'234.5", 1234.5, Shows(Point)),
            ("1.234,5", 1234.5, Shows(Comma)),
            ("1,234,567", 1_234_567.0, Shows(Point)),
            ("0.000 123", 0.000_123, Shows(Point)),
            ("−１２．５", -12.5, Shows(Point)),
            (",5", 0.5, Shows(Comma)),
        ] {
            assert_eq!(parse(text), Some((value, spelling)), "{text}");
        }
        for text in ["-", ",", "e", "NaN", "inf", "1e999", "1 2", "1.2.3", "30.04.2024", "1,23.4", "5 kg", "1-2", "5d"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
