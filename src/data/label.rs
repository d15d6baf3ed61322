//! A header as a name and a unit. The unit may stand in any bracket, after a comma or a slash, or as a word of its own.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::date;
use super::words::quote;
use crate::base::{Conversion, Unit};

/// Longer text is no header.
const LONGEST: usize = 1000;
const OPENERS: [char; 7] = ['(', '（', '[', '{', '<', '【', '«'];
const CLOSERS: [char; 7] = [')', '）', ']', '}', '>', '】', '»'];

/// A name without the differences that mean nothing: case, spaces for underscores, and how an accent is encoded.
pub fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    for word in name.split_whitespace() {
        if !folded.is_empty() && !folded.ends_with(',') {
            folded.push('_');
        }
        folded.push_str(word);
    }
    if !folded.is_ascii() {
        return folded.to_lowercase().nfc().collect();
    }
    folded.make_ascii_lowercase();
    folded
}

/// The letters and digits of a name, in lower case.
pub fn key(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// The [`key`] of a header without its unit.
pub fn bare_key(header: &str) -> String {
    key(split_unit(header).map_or(header, |(bare, _)| bare))
}

/// Whether this is the label of a row or a column of units: `Unit`, `Y_Unit_Label`, `Ch1 units`.
pub fn names_unit(text: &str) -> bool {
    let key = key(text);
    ["unit", "einheit"].iter().any(|word| key.contains(word)) || matches!(key.as_str(), "uom" | "eu")
}

/// Whether this is more than a way to say that there is no unit.
pub fn states_unit(text: &str) -> bool {
    !["", "-", "--", "–", "—", "n/a", "none", "unit", "units"].iter().any(|blank| text.eq_ignore_ascii_case(blank))
}

pub fn is_unit(text: &str) -> bool {
    !is_index(text) && Unit::readings(text).next().is_some()
}

/// As in `y[1]`, `A[1,2]` and `TC(1)`.
fn is_index(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b", ".contains(&byte))
}

/// What sets a part of a header apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// A comma, the word `in`, or a degree sign.
    Comma,
    Slash,
    Round,
    /// Any other bracket.
    Square,
}

/// A stretch of a header that may be its unit.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// What comes before it.
    pub name: &'a str,
    pub mark: Mark,
    pub text: &'a str,
    pub rest: &'a str,
}

impl Part<'_> {
    pub fn is_bracket(&self) -> bool {
        matches!(self.mark, Mark::Round | Mark::Square)
    }

    pub fn is_last_bracket(&self) -> bool {
        self.is_bracket() && self.rest.is_empty()
    }

    /// Whether it is a unit, after which no more of a name comes.
    pub fn ends_name(&self) -> bool {
        (self.rest.is_empty() || self.rest.starts_with(OPENERS)) && self.spellings().any(|text| is_unit(&text))
    }

    /// The texts that may be its unit, the longest first: a bracket may belong to it, as in `bar (g)` and `W/(m K)`.
    fn spellings(&self) -> impl Iterator<Item = String> {
        let longer = self.rest.split(',').next().filter(|more| !more.is_empty());
        let pieces = self
            .text
            .split([',', ';', ':', '=', '±'])
            .filter(|piece| self.is_bracket() && piece.len() < self.text.len());
        let degrees = self.text.split(' ').next().filter(|word| word.starts_with('°') && word.len() > '°'.len_utf8());
        let inner =
            pieces.map(|piece| piece.trim_matches([' ', '"'])).chain(self.text.strip_prefix("in ")).chain(degrees);
        longer
            .map(|more| format!("{} {more}", self.text))
            .into_iter()
            .chain([self.text].into_iter().chain(inner).map(String::from))
    }

    /// Whether it is meant as a unit, whether or not that is known.
    fn claims_unit(&self) -> bool {
        /// Short words that say which reading it is. Any other is more likely a symbol.
        const WORDS: [&str; 32] = [
            "in", "out", "hot", "cold", "top", "mid", "low", "high", "left", "air", "oil", "gas", "wall", "room",
            "tank", "pump", "avg", "mean", "min", "max", "raw", "set", "meas", "calc", "obs", "exp", "sim", "ref",
            "pv", "sp", "op", "cv",
        ];
        const LONGEST_SYMBOL: usize = 4;
        let text = self.text;
        let is_sensor = matches!(text.as_bytes(), [b'A'..=b'Z', b'0'..=b'9']);
        let is_word = is_sensor || WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
        let symbolic = text.contains(['/', '^', '%', '\u{fffd}']) && !text.contains(':');
        let short = text.chars().count() <= LONGEST_SYMBOL && text.chars().all(char::is_alphabetic);
        !is_index(text)
            && match self.mark {
                Mark::Square if !self.name.is_empty() => true,
                Mark::Round | Mark::Square => !is_word && (Unit::is_meant(text) || symbolic || short),
                Mark::Comma => !is_word && Unit::is_meant(text),
                // Tags are often paths, whose steps may be any word or letter.
                Mark::Slash => !is_word && Unit::is_meant(text) && text.chars().count() > 1,
            }
    }
}

/// The parts of a header, in order.
pub fn parts(header: &str) -> Vec<Part<'_>> {
    let (mut parts, mut depth, mut opened) = (Vec::new(), 0_usize, (0, 0, Mark::Round));
    for (at, character) in header.char_indices().filter(|_| header.len() <= LONGEST) {
        let after = at + character.len_utf8();
        if OPENERS.contains(&character) {
            if depth == 0 {
                opened = (at, after, if OPENERS[..2].contains(&character) { Mark::Round } else { Mark::Square });
            }
            depth += 1;
        } else if CLOSERS.contains(&character) && depth > 0 {
            depth -= 1;
            let (name, text, rest) = (header[..opened.0].trim_end(), &header[opened.1..at], header[after..].trim());
            parts.extend((depth == 0).then(|| Part { name, mark: opened.2, text: text.trim(), rest }));
        } else if depth == 0 {
            let (mark, start) = match character {
                '/' => (Mark::Slash, after),
                ',' | ';' => (Mark::Comma, after),
                '°' | '℃' | '℉' if !header[..at].trim_end().ends_with(['/', ',', ';']) => (Mark::Comma, at),
                ' ' if header[after..].starts_with("in ") => (Mark::Comma, after + "in ".len()),
                _ => continue,
            };
            let tail = header[start..].trim_start();
            let (text, rest) = tail.split_at(tail.find(|c| c == ',' || OPENERS.contains(&c)).unwrap_or(tail.len()));
            parts.push(Part { name: header[..at].trim_end(), mark, text: text.trim_end(), rest });
        }
    }
    parts
}

/// A header as its name and its unit or zone: `T [°C]`, `T, °C`, `t/min`. A bracket at the end may hold any text.
pub fn split_unit(header: &str) -> Option<(&str, &str)> {
    let parts = parts(header);
    let last = parts.last().filter(|part| part.is_last_bracket());
    let known = |part: &&Part| is_unit(part.text) || (part.text.len() > 2 && date::offset(part.text).is_some());
    let first = || {
        parts
            .iter()
            .filter(|part| part.is_bracket() || part.rest.is_empty() || part.rest.starts_with(OPENERS))
            .find(known)
    };
    last.filter(known).or_else(first).or(last).map(|part| (part.name, part.text))
}

/// The words of a header before its brackets. A capital after a small letter starts one too.
fn words(header: &str) -> Vec<Range<usize>> {
    let bare = header.split(OPENERS).next().filter(|_| header.len() <= LONGEST).unwrap_or_default();
    let (mut words, mut after_small) = (Vec::<Range<usize>>::new(), false);
    for (at, character) in bare.char_indices().filter(|(_, character)| !" \n_:.-|\\".contains(*character)) {
        let (end, is_hump) = (at + character.len_utf8(), after_small && character.is_uppercase());
        match words.last_mut() {
            Some(last) if last.end == at && !is_hump => last.end = end,
            _ => words.push(at..end),
        }
        after_small = character.is_lowercase();
    }
    words
}

/// What a header says of its unit.
#[derive(Debug, PartialEq)]
pub enum Told {
    Nothing,
    /// A unit of the right kind, where a unit belongs.
    Unit(String),
    /// A unit or what is meant as one, which a row of units overrules.
    Perhaps(String),
    /// Why it cannot be told.
    Unclear(String),
}

/// Looks for a unit that `converts` to the variable's, after the first `own` bytes, which are the model's name for
/// it. The study or the model named the first `named` bytes.
pub fn unit_of(header: &str, own: usize, named: usize, converts: impl Fn(&str) -> Option<Conversion>) -> Told {
    let mut parts = parts(header);
    parts.retain(|part| part.name.len() >= own);
    if let Some(factor) =
        header[own..].split(|c| c == ' ' || OPENERS.contains(&c) || CLOSERS.contains(&c)).find(is_factor)
    {
        return Told::Unclear(format!("it holds the factor {}", quote(factor)));
    }
    let fit = |text: String| Some((converts(&text).filter(|_| !is_index(&text))?, text));
    let mut fits: Vec<_> = parts.iter().filter_map(|part| part.spellings().find_map(fit)).collect();
    // In `Temp (F) [°C]` the letter names a sensor.
    if fits.iter().any(|(_, text)| text.len() > 1) {
        fits.retain(|(_, text)| text.len() > 1);
    }
    if let Some((conversion, text)) = fits.first() {
        return match fits.iter().find(|other| other.0 != *conversion) {
            Some((_, other)) => Told::Unclear(format!("it may be {} or {}", quote(text), quote(other))),
            None => Told::Unit(text.clone()),
        };
    }
    if parts.iter().any(|part| part.is_bracket() && (!states_unit(part.text) || part.text == "1")) {
        return Told::Nothing;
    }
    let claims = |part: &&Part| part.claims_unit() || (part.is_bracket() && part.name.len() == named);
    let claim = parts.iter().filter(claims).min_by_key(|part| part.mark != Mark::Square);
    match claim {
        Some(part) => Told::Perhaps(part.text.into()),
        None if own == 0 => unit_in_words(header, converts),
        None => Told::Nothing,
    }
}

/// As `x1000`, `10^3` and `1e-3` are.
fn is_factor(word: &&str) -> bool {
    let bare = word.trim_start_matches(['x', '×', '*']);
    let power = bare.parse::<f64>().is_ok_and(|factor| factor != 1.0 && factor.log10().fract() == 0.0);
    bare.starts_with("10^") || (power && (bare.len() < word.len() || bare.contains(['e', 'E'])))
}

/// A unit that is some of a header's words: `Power kW`, `flow_kg_h`, `T_degC_avg`, `inletDegC`.
fn unit_in_words(header: &str, converts: impl Fn(&str) -> Option<Conversion>) -> Told {
    const MOST_WORDS: usize = 5;
    let words = words(header);
    for (k, first) in words.iter().enumerate() {
        let (word, before) = (&header[first.clone()], &header[..first.start]);
        // Dots, dashes and capitals also part the letters of a tag, and a name begins with its quantity's symbol.
        let is_apart = before.ends_with([' ', '\n', '_', ':']) || before.ends_with("..");
        for last in words[k..].iter().take(MOST_WORDS).rev() {
            let (text, is_inner) = (&header[first.start..last.end], Some(last) != words.last());
            let (is_proper, is_short) = (Unit::parse(text).is_some(), text.len() <= 2);
            if is_index(text)
                || text.eq_ignore_ascii_case("in")
                || (!is_apart
                    && word.len() == 1
                    && !(is_proper && text.chars().all(char::is_alphabetic) && text != word))
                || (is_inner && (text.len() == 1 || text == "min" || (is_short && !is_proper)))
            {
                continue;
            }
            let rest = text[word.len()..].trim_start_matches(['_', '.', '-', ' ']);
            let over = [("h", "h"), ("ps", "s"), ("ph", "h")]
                .map(|(end, time)| Some(format!("{}/{time}", text.strip_suffix(end)?)));
            let spellings = [Some(text.into()), Some(format!("{word}/{rest}"))].into_iter().chain(over).flatten();
            let Some((conversion, unit)) = { spellings }.find_map(|unit| Some((converts(&unit)?, unit))) else {
                continue;
            };
            // `T_c` may be the cold side's, and `p_atm` the atmosphere's.
            let may_be_name = text.len() == 1 || text == "atm" || (is_short && (k == 0 || !(is_apart || is_proper)));
            return match may_be_name && conversion != Conversion::NONE {
                true => Told::Unclear(format!("{} may be a unit or part of the name", quote(text))),
                false => Told::Perhaps(unit),
            };
        }
        // One that is meant as a unit, but is not known, is not to be passed over either.
        let word = header[first.start..].split([' ', '_']).next().filter(|_| is_apart).unwrap_or_default();
        let prefixed = Unit::parse(word).is_some() && converts(&word.replacen('M', "m", 1)).is_some();
        if Unit::is_meant(word) && !is_unit(word) && !is_index(word) && (prefixed || Unit::parse(word).is_none()) {
            return Told::Perhaps(word.into());
        }
    }
    Told::Nothing
}

/// How surely a header names the time, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeName {
    /// The model's own name for it.
    Time,
    /// A word for a date, under which a plain number is suspect.
    Date,
    Other,
    /// `t` or `hours`, which are the time only to a model that needs one.
    Weak,
}

/// Whether a header names the time, and the unit in it.
pub fn time_name(header: &str) -> Option<(TimeName, Option<&str>)> {
    let suffix =
        || header.rsplit_once(['_', ' ', '/']).filter(|(_, unit)| unit.len() < 12 && Unit::seconds(unit).is_some());
    let (name, unit) = split_unit(header).or_else(suffix).map_or((header, None), |(name, unit)| (name, Some(unit)));
    let kind = match key(name).as_str() {
        "time" => TimeName::Time,
        "timestamp" | "datetime" | "dateandtime" | "date" | "datum" | "zeitstempel" | "fecha" | "дата" => {
            TimeName::Date
        }
        "elapsed" | "elapsedtime" | "zeit" | "uhrzeit" | "heure" | "tiempo" | "hora" | "tempo" | "tid" | "tijd" => {
            TimeName::Other
        }
        "время" | "时间" => TimeName::Other,
        // `T` is a temperature, and so are `t_a` and `t_h`.
        "t" if name == "t"
            && !matches!(header, "t_a" | "t_d" | "t_h")
            && unit.is_none_or(|unit| Unit::seconds(unit).is_some()) =>
        {
            TimeName::Weak
        }
        "xvalue" | "xaxis" => TimeName::Weak,
        "millis" | "milliseconds" | "seconds" | "minutes" | "hours" | "days" | "day" | "hhmm" | "hhmmss" => {
            return Some((TimeName::Weak, unit.or(Some(name))));
        }
        _ => return None,
    };
    Some((kind, unit))
}

/// Whether a header is `name`, with or without its unit, in any case.
pub fn is_named(header: &str, name: &str) -> bool {
    let name = fold(name);
    fold(header) == name || split_unit(header).is_some_and(|(bare, _)| fold(bare) == name)
}
