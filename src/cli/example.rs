//! `greyfit example`: the list, or one example written out.

use std::fs;
use std::path::Path;

use crate::base::{Error, Result};
use crate::report::{Align, Destination, Table};
use crate::study::examples::{EXAMPLES, Example};

pub fn list() -> String {
    let mut table = Table::new([("example", Align::Left), ("shows", Align::Left)]);
    EXAMPLES.iter().for_each(|example| table.row([example.name, example.description]));
    table.text() + "\nWrite one out with `greyfit example NAME`. All their data are simulated.\n"
}

/// Writes nothing if one of the files is already there with other contents.
pub fn write(name: &str, folder: Option<&Path>) -> Result<String> {
    let example = find(name)?;
    let folder = folder.unwrap_or(Path::new(example.name));
    let mut missing = Vec::new();
    for (file, text) in example.files {
        let path = folder.join(file);
        if path.symlink_metadata().is_err() {
            missing.push((path, text));
        } else if !path.is_file() || fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            return Err(Error::input(format!("`{}` is already there, and differs from the example's", path.display()))
                .hint(format!("name another folder: greyfit example {name} DIR")));
        }
    }
    fs::create_dir_all(folder).map_err(|cause| Error::input(format!("cannot make `{}`: {cause}", folder.display())))?;
    for (path, text) in missing {
        Destination::new(path, &[])?.write(text)?;
    }
    let files: Vec<&str> = example.files.iter().map(|(file, _)| *file).collect();
    let commands: String = example.commands.iter().map(|command| format!("  {command}\n")).collect();
    let folder = folder.display().to_string();
    let quote = if folder.contains(' ') { "\"" } else { "" };
    Ok(format!("Wrote {} in {folder}. Next:\n  cd {quote}{folder}{quote}\n{commands}", files.join(", ")))
}

fn find(name: &str) -> Result<&'static Example> {
    EXAMPLES.iter().find(|example| example.name == name).ok_or_else(|| {
        let names: Vec<&str> = EXAMPLES.iter().map(|example| example.name).collect();
        Error::input(format!("there is no example `{name}`"))
            .hint(format!("the examples are {}", names.join(", ")))
            .suggest(name, names)
    })
}
