//! The sizes past which a model is refused, so that no text can exhaust the stack, the memory or the user's patience.

/// The length of a model's text.
pub const MOST_BYTES: usize = 10_000_000;
/// Brackets, branches, loops, modifiers and classes inside one another.
pub const MOST_LEVELS: usize = 200;
/// Scalar equations, and likewise scalar variables.
pub const MOST_EQUATIONS: usize = 100_000;
/// Numbers, names and declarations in the text.
pub const MOST_TERMS: usize = 4_000_000;
/// The length of one name.
pub const LONGEST_NAME: usize = 1000;
/// The elements of one array.
pub const MOST_ELEMENTS: usize = 1_000_000;
/// The dimensions of one array.
pub const MOST_DIMENSIONS: usize = 16;
/// Operations left after loops are unrolled and functions inlined.
pub const MOST_OPERATIONS: usize = 1_800_000;
/// The work of flattening, where evaluating one name or operator counts 1.
pub const MOST_WORK: usize = 10_000_000;
/// What each byte of text and each equation adds to that, so that only a blow-up meets the limit.
pub const WORK_PER_BYTE: usize = 4;
pub const WORK_PER_EQUATION: usize = 100;
/// The stack that flattening may use, where one operator inside another counts 1. It stays within 2 MB.
pub const MOST_DEPTH: usize = 4 * MOST_LEVELS;
/// The operations that sorting may visit: one that many equations share counts once for each.
pub const MOST_VISITS: usize = 20_000_000;
