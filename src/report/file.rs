//! Writing a result whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};

/// A file that a result may be written to. Make it before the work, so that a bad name fails at once.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As the user named it.
    name: String,
    /// With its links followed, so that a link is written through and not replaced.
    path: PathBuf,
}

impl Destination {
    /// Refuses a path that is one of `inputs` under any name, a folder, read-only, or in a folder that does not exist.
    pub fn new(path: impl AsRef<Path>, inputs: &[PathBuf]) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let refuse =
            |cause: &str| Err(Error::input(format!("cannot write `{name}`: {cause}")).hint("name another file"));
        let path = match path.metadata() {
            Ok(found) if found.is_dir() => return refuse("it is a folder"),
            Ok(found) if found.permissions().readonly() => return refuse("it is read-only"),
            Ok(_) => path.canonicalize().unwrap_or_else(|_| path.into()),
            Err(_) => match (Path::new(".").join(path).parent().map(Path::canonicalize), path.file_name()) {
                (Some(Ok(folder)), Some(file)) if folder.is_dir() && !name.ends_with(std::path::is_separator) => {
                    folder.join(file)
                }
                _ => return refuse("its folder does not exist"),
            },
        };
        if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path)) {
            return refuse("it is one of this run's inputs");
        }
        Ok(Self { name, path })
    }

    /// Whether both are the same file.
    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// Writes this text.
    pub fn write(&self, text: &str) -> Result<()> {
        self.write_with(|out| out.write_all(text.as_bytes()))
    }

    /// Lets `fill` write a temporary file, which then takes the place of the old one.
    pub fn write_with(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.replace(fill).map_err(|cause| Error::input(format!("cannot write `{}`: {cause}", self.name)))
    }

    fn replace(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let fill_file = |file: &fs::File| {
            let mut out = BufWriter::new(file);
            fill(&mut out)?;
            out.flush()
        };
        let old = self.path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // A pipe or a device has no contents to keep, and must not be renamed away.
            return fill_file(&fs::OpenOptions::new().write(true).open(&self.path)?);
        }
        // Made as any new file is, since the library's own default lets only the owner read it.
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().prefix(".greyfit-").make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        fill_file(file.as_file())?;
        file.as_file().sync_all()?;
        file.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result.csv");
        fs::write(&path, "old").unwrap();
        let result = Destination::new(&path, &[]).unwrap().write_with(|out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(io::Error::other("disk full"))
        });
        assert!(result.unwrap_err().message.ends_with("disk full"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
