//! Studies to start from, embedded from `gallery/`. All their data are simulated.

/// A folder that `greyfit example` writes out.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    pub name: &'static str,
    /// One line for the list of examples.
    pub description: &'static str,
    /// Each file's name and text.
    pub files: &'static [(&'static str, &'static str)],
    /// What to type next, in the example's folder.
    pub commands: &'static [&'static str],
}

/// Every example, in the order in which to list them.
pub const EXAMPLES: &[Example] = &[];
