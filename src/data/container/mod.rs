//! Each kind of file as a [`Grid`]. A file's first bytes say which kind it is, never its name.

mod aligned;
mod arrow;
mod decode;
mod guard;
mod parquet;
mod table;
mod text;
mod xlsx;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

pub use self::decode::read_text;
pub use self::table::{Table, TableGrid, Values};
pub use self::text::Text;
use super::Settings;
use super::grid::Grid;
use crate::base::{Error, Result};

const GZIP: &[u8] = b"\x1f\x8b";

/// Opens a file and hands its grid to `work`. The grid of a sheet borrows its workbook, so it cannot be returned.
pub fn with_grid<T>(path: &Path, settings: &Settings, work: impl FnOnce(Box<dyn Grid + '_>) -> Result<T>) -> Result<T> {
    let (magic, file) = open(path).map_err(unreadable)?;
    match magic.as_slice() {
        b"PK\x03\x04" => xlsx::with_sheet(file, settings.sheet.as_deref(), work),
        b"PAR1" => work(Box::new(parquet::Parquet::new(file)?)),
        b"\xd0\xcf\x11\xe0" => Err(Error::input("this is an old Excel workbook (xls), or one with a password")
            .hint("save it as xlsx or CSV, without a password")),
        _ => {
            let origin = text::Origin::new(path, &file, magic.starts_with(GZIP));
            work(Box::new(Text::new(inflate(magic, file), settings.encoding.as_deref(), origin)?))
        }
    }
}

/// The first bytes of a file, and the file after them. It may be a pipe, which cannot be wound back.
fn open(path: &Path) -> io::Result<(Vec<u8>, File)> {
    let mut file = File::open(path)?;
    let mut magic = Vec::with_capacity(4);
    file.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic, file))
}

fn inflate(magic: Vec<u8>, file: File) -> Box<dyn Read> {
    let gzip = magic.starts_with(GZIP);
    let bytes = Cursor::new(magic).chain(file);
    if gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) }
}

fn unreadable(cause: io::Error) -> Error {
    Error::input(match cause.kind() {
        io::ErrorKind::NotFound => "there is no such file".into(),
        io::ErrorKind::IsADirectory => "this is a folder, not a file".into(),
        io::ErrorKind::UnexpectedEof => "the file is cut short".into(),
        _ => format!("cannot read the file: {cause}"),
    })
}
