//! A Parquet file, decoded a batch of rows at a time. Its header is the names of its columns.

use std::fs::File;
use std::io::{self, Read};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result as Outcome};
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::arrow;
use super::guard::guard;
use crate::base::Result;
use crate::data::date::{DAY, Stamp};
use crate::data::grid::{Cell, Grid, MAX_CELLS, MAX_ROW_BYTES, Row, too_long, too_many_cells};

const KIND: &str = "Parquet";
/// Writers aim at pages of a megabyte, though some make one page of a whole column.
const LARGEST_PAGE: u64 = 128 << 20;
const CELLS_PER_BATCH: usize = 1 << 14;

/// What a column's whole numbers or bytes stand for.
#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Unsigned,
    /// The number of digits after the point.
    Decimal(i32),
    /// The nanoseconds in one count, and whether they count in UTC.
    Date(i64, bool),
    Duration(i64),
}

impl Meaning {
    fn of(column: &ColumnDescriptor, duration: Option<i64>) -> Self {
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(kind)), _) => Self::Date(nanoseconds(&kind.unit), kind.is_adjusted_to_u_t_c),
            (Some(LogicalType::Time(kind)), _) => Self::Duration(nanoseconds(&kind.unit)),
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Date(1_000_000, true),
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Date(1_000, true),
            (_, ConvertedType::TIME_MILLIS) => Self::Duration(1_000_000),
            (_, ConvertedType::TIME_MICROS) => Self::Duration(1_000),
            (_, ConvertedType::DATE) => Self::Date(DAY, false),
            (_, ConvertedType::DECIMAL) => Self::Decimal(column.type_scale()),
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ => duration.map_or(Self::Plain, Self::Duration),
        }
    }

    fn integer(self, signed: i64, unsigned: u64) -> Value {
        match self {
            Self::Plain => Value::Number(signed as f64),
            Self::Unsigned => Value::Number(unsigned as f64),
            Self::Decimal(scale) => Value::Number(signed as f64 / 10_f64.powi(scale)),
            Self::Date(unit, utc) => Value::Stamp(Stamp::from_nanoseconds(i128::from(signed) * i128::from(unit), utc)),
            Self::Duration(unit) => Value::Stamp(Stamp::duration(signed.saturating_mul(unit))),
        }
    }

    fn bytes(self, bytes: ByteArray) -> Value {
        let Self::Decimal(scale) = self else { return Value::Text(bytes) };
        let sign = if bytes.data().first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
        let whole = bytes.data().iter().fold(sign, |whole: i128, &byte| whole << 8 | i128::from(byte));
        Value::Number(whole as f64 / 10_f64.powi(scale))
    }
}

enum Value {
    Number(f64),
    Stamp(Stamp),
    Text(ByteArray),
}

struct Column {
    /// Its place among the file's columns.
    index: usize,
    name: String,
    meaning: Meaning,
    /// The definition level of a cell that is not null.
    defined: i16,
    reader: Option<ColumnReader>,
    batch: std::vec::IntoIter<Value>,
}

impl Column {
    fn load(&mut self, rows: usize) -> Outcome<()> {
        let (meaning, defined) = (self.meaning, self.defined);
        let batch = match self.reader.as_mut().ok_or_else(|| damaged("a column is missing"))? {
            ColumnReader::BoolColumnReader(reader) => {
                load(reader, rows, defined, |truth| Value::Text(ByteArray::from(if truth { "true" } else { "false" })))
            }
            ColumnReader::Int32ColumnReader(reader) => {
                load(reader, rows, defined, |whole| meaning.integer(whole.into(), whole.cast_unsigned().into()))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                load(reader, rows, defined, |whole| meaning.integer(whole, whole.cast_unsigned()))
            }
            ColumnReader::Int96ColumnReader(reader) => {
                load(reader, rows, defined, |time| Meaning::Date(1, false).integer(time.to_nanos(), 0))
            }
            ColumnReader::FloatColumnReader(reader) => load(reader, rows, defined, |x| Value::Number(x.into())),
            ColumnReader::DoubleColumnReader(reader) => load(reader, rows, defined, Value::Number),
            ColumnReader::ByteArrayColumnReader(reader) => load(reader, rows, defined, |array| meaning.bytes(array)),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                load(reader, rows, defined, |array| meaning.bytes(array.into()))
            }
        };
        self.batch = batch?.into_iter();
        Ok(())
    }
}

fn damaged(cause: &str) -> ParquetError {
    ParquetError::General(cause.into())
}

fn load<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    defined: i16,
    convert: impl Fn(T::T) -> Value,
) -> Outcome<Vec<Value>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
        return Err(damaged("a column ends early"));
    }
    levels.resize(rows, defined);
    let mut values = values.into_iter().map(convert);
    let cell = |level: i16| (level == defined).then(|| values.next()).flatten().unwrap_or(Value::Number(f64::NAN));
    Ok(levels.into_iter().map(cell).collect())
}

pub struct Parquet {
    file: SerializedFileReader<Checked>,
    columns: Vec<Column>,
    rows: u64,
    next_group: usize,
    left_in_group: usize,
    left_in_batch: usize,
    /// The header is line 0.
    line: u32,
}

impl Parquet {
    pub fn new(file: File) -> Result<Self> {
        let file = guard(KIND, || SerializedFileReader::new(Checked(file)))?;
        let (groups, about) = (file.metadata().row_groups(), file.metadata().file_metadata());
        let rows = groups.iter().fold(0_u64, |rows, group| rows.saturating_add(group.num_rows().cast_unsigned()));
        let schema = about.schema_descr();
        if rows.saturating_mul(schema.num_columns().max(1) as u64) > MAX_CELLS {
            return Err(too_many_cells());
        }
        let arrow = about.key_value_metadata().into_iter().flatten().find(|entry| entry.key == arrow::KEY);
        let durations = arrow.and_then(|entry| arrow::durations(entry.value.as_ref()?)).unwrap_or_default();
        // A list has no one cell in a row.
        let flat = schema.columns().iter().enumerate().filter(|(_, column)| column.max_rep_level() == 0);
        let columns = flat.map(|(index, column)| Column {
            index,
            name: column.path().string(),
            meaning: Meaning::of(column, durations.get(column.name()).copied()),
            defined: column.max_def_level(),
            reader: None,
            batch: Vec::new().into_iter(),
        });
        let columns = columns.collect();
        Ok(Self { file, columns, rows, next_group: 0, left_in_group: 0, left_in_batch: 0, line: 0 })
    }

    /// Decodes the next batch, if there is one.
    fn load(&mut self) -> Outcome<bool> {
        const LARGEST_GROUP: i64 = 2 << 30;
        while self.left_in_group == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(false);
            }
            let group = self.file.get_row_group(self.next_group)?;
            if group.metadata().total_byte_size() > LARGEST_GROUP {
                return Err(damaged("a row group passes the limit of 2 GB"));
            }
            for column in &mut self.columns {
                let pages = Box::new(Pages(group.get_column_page_reader(column.index)?));
                column.reader = Some(get_column_reader(group.metadata().schema_descr().column(column.index), pages));
            }
            self.left_in_group = group.metadata().num_rows().try_into()?;
            self.next_group += 1;
        }
        self.left_in_batch = self.left_in_group.min((CELLS_PER_BATCH / self.columns.len().max(1)).clamp(1, 256));
        self.left_in_group -= self.left_in_batch;
        self.columns.iter_mut().try_for_each(|column| column.load(self.left_in_batch))?;
        Ok(true)
    }
}

impl Grid for Parquet {
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        row.start(self.line, "");
        if self.line == 0 {
            self.columns.iter().for_each(|column| row.push(Cell::Text(&column.name)));
        } else if self.left_in_batch > 0 || guard(KIND, || self.load())? {
            self.left_in_batch -= 1;
            for column in &mut self.columns {
                match column.batch.next() {
                    Some(Value::Number(number)) => row.push(Cell::Number(number)),
                    Some(Value::Stamp(stamp)) => row.push(Cell::Stamp(stamp)),
                    Some(Value::Text(text)) if row.bytes() + text.len() > MAX_ROW_BYTES => {
                        return Err(too_long(row.line));
                    }
                    Some(Value::Text(text)) => row.push(Cell::Text(&String::from_utf8_lossy(text.data()))),
                    None => row.push(Cell::Empty),
                }
            }
        } else {
            return Ok(false);
        }
        self.line += 1;
        Ok(true)
    }

    fn describe(&self) -> Vec<String> {
        vec![KIND.into()]
    }

    fn fraction(&self) -> Option<f64> {
        Some(f64::from(self.line) / (self.rows + 1) as f64)
    }
}

/// The file, with a check of each size that the library would allocate on the file's word.
struct Checked(File);

impl Length for Checked {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Checked {
    type T = <File as ChunkReader>::T;

    /// The library asks for a reader at each page header. In Thrift's compact protocol that starts with the page's
    /// type and its inflated size, each as the byte 0x15 and a zigzag varint.
    fn get_read(&self, start: u64) -> Outcome<Self::T> {
        let mut header = Vec::new();
        self.0.get_read(start)?.take(9).read_to_end(&mut header)?;
        if let [0x15, _, 0x15, size @ ..] = header.as_slice() {
            let digits = size.iter().position(|byte| byte & 0x80 == 0).map_or(size, |last| &size[..=last]);
            if digits.iter().rev().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)) / 2 > LARGEST_PAGE {
                return Err(page_too_large());
            }
        }
        self.0.get_read(start)
    }

    /// A page in gzip is inflated to its end, whatever size its header states.
    fn get_bytes(&self, start: u64, length: usize) -> Outcome<Bytes> {
        const MOST_INFLATION: u64 = 1032;
        if length as u64 > self.len().saturating_sub(start) {
            return Err(damaged("it is cut short"));
        }
        let bytes = self.0.get_bytes(start, length)?;
        if bytes.starts_with(super::GZIP) && length as u64 > LARGEST_PAGE / MOST_INFLATION {
            let mut page = MultiGzDecoder::new(&bytes[..]).take(LARGEST_PAGE + 1);
            if io::copy(&mut page, &mut io::sink()).is_ok_and(|size| size > LARGEST_PAGE) {
                return Err(page_too_large());
            }
        }
        Ok(bytes)
    }
}

fn page_too_large() -> ParquetError {
    damaged(&format!("a page inflates past the limit of {} MB", LARGEST_PAGE >> 20))
}

/// A column's pages, without a dictionary that claims more entries than it has bytes for.
struct Pages(Box<dyn PageReader>);

impl Iterator for Pages {
    type Item = Outcome<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Outcome<Option<Page>> {
        match self.0.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, .. }) if num_values as usize > buf.len() + 1 => {
                Err(damaged("a dictionary is damaged"))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Outcome<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Outcome<()> {
        self.0.skip_next_page()
    }
}
