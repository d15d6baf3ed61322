//! A unit's text to its scale and dimension.

use super::Unit;
use super::symbols::{self, ONE};

/// Longer text is no unit. This also bounds the nesting of brackets.
const LONGEST: usize = 48;

/// How closely the symbols must keep to their proper case.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Strict,
    AnyCase,
}

pub fn unit(text: &str, spelling: Spelling) -> Option<Unit> {
    if text.len() > LONGEST {
        return None;
    }
    let text = tidy(text.trim());
    let mut parser = Parser { rest: &text, spelling };
    // Only a symbol that stands alone keeps its zero.
    parser.symbol(&text).or_else(|| parser.quotient().filter(|_| parser.rest.is_empty()))
}

/// Rewrites typography and phrases in Modelica's plain syntax.
fn tidy(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '℃' => plain.push_str("°C"),
            '℉' => plain.push_str("°F"),
            '^' => {}
            other => plain.push(match other {
                'º' | '˚' => '°',
                'µ' | 'μ' => 'u',
                '·' | '⋅' | '∙' | '*' | '×' => '.',
                '⁻' | '−' => '-',
                '¹' => '1',
                '²' => '2',
                '³' => '3',
                '⁴' => '4',
                '_' | '\u{a0}' | '\u{202f}' => ' ',
                other => other,
            }),
        }
    }
    const ENDINGS: [(&str, &str); 8] = [
        ("(g)", "g"),
        (" g", "g"),
        (" gauge", "g"),
        ("(ü)", "g"),
        ("(a)", "a"),
        (" a", "a"),
        (" abs", "a"),
        ("(abs)", "a"),
    ];
    for (ending, letter) in ENDINGS {
        if let Some(pressure) = plain.strip_suffix(ending) {
            plain = format!("{}{letter}", pressure.trim_end());
        }
    }
    for degree in ["degrees ", "degree ", "deg. ", "deg.", "deg ", "grad ", "° "] {
        if plain.get(..degree.len()).is_some_and(|start| start.eq_ignore_ascii_case(degree)) {
            let scale = &plain[degree.len()..];
            plain = if scale.chars().count() == 1 { format!("°{scale}") } else { scale.into() };
        }
    }
    for (phrase, short) in [(" per ", "/"), ("H2O", "WC"), ("/mK", "/m.K")] {
        if plain.contains(phrase) {
            plain = plain.replace(phrase, short);
        }
    }
    plain
}

struct Parser<'a> {
    rest: &'a str,
    spelling: Spelling,
}

impl<'a> Parser<'a> {
    /// Everything after a slash divides, as people mean by `J/kg K`.
    fn quotient(&mut self) -> Option<Unit> {
        let mut unit = ONE;
        let mut sign = 1;
        loop {
            let (factor, power) = self.factor()?;
            unit = unit.times(factor, power.checked_mul(sign)?)?;
            self.take(|character| matches!(character, ' ' | '.'));
            if self.eat('/') {
                sign = -1;
            } else if self.rest.is_empty() || self.rest.starts_with(')') {
                return Some(unit);
            }
        }
    }

    fn factor(&mut self) -> Option<(Unit, i8)> {
        self.take(|character| character == ' ');
        let unit = if self.eat('(') {
            self.quotient().filter(|_| self.eat(')'))?
        } else if self.eat('1') {
            return (self.rest.is_empty() || self.rest.trim_start().starts_with('/')).then_some((ONE, 1));
        } else {
            let word = self.take(|character| character.is_alphabetic() || matches!(character, '°' | '%'));
            // Whoever writes nm3 means normal cubic metres.
            self.symbol(word).filter(|_| !(word == "nm" && self.rest.starts_with('3')))?
        };
        let power = self.take(|character| character.is_ascii_digit() || matches!(character, '-' | '+'));
        Some((unit, if matches!(power, "" | "-") { 1 } else { power.parse().ok()? }))
    }

    fn symbol(&self, word: &str) -> Option<Unit> {
        match self.spelling {
            Spelling::Strict => symbols::strict(word),
            Spelling::AnyCase => symbols::any_case(word).or_else(|| symbols::strict(word)),
        }
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}
