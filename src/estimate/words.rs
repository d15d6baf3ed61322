//! Numbers and lists as messages show them.

/// A list names this many items, and counts the rest.
const LISTED: usize = 6;

/// `value` to five significant digits.
pub(super) fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// `value` with its unit, if it has one.
pub(super) fn amount(value: f64, unit: Option<&str>) -> String {
    match unit {
        None | Some("" | "1") => number(value),
        Some(unit) => format!("{} {unit}", number(value)),
    }
}

/// "1 row" or "3 rows".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b and c".
pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(LISTED).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("{more} more")),
    }
    let last = shown.pop().unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

/// "`a`, `b` and `c`".
pub(super) fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    list(names.into_iter().map(|name| format!("`{name}`")))
}
