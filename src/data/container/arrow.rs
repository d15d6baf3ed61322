//! Parquet has no type for a duration. pandas, Polars and pyarrow store a bare count, and its unit only in a copy of
//! their own schema: a FlatBuffer in base 64, laid out as in Arrow's `Message.fbs` and `Schema.fbs`.

use base64::Engine;
use rustc_hash::FxHashMap;

/// The key of the schema among a Parquet file's metadata.
pub const KEY: &str = "ARROW:schema";

/// The columns that are durations, each with the nanoseconds in one count.
pub fn durations(schema: &str) -> Option<FxHashMap<String, i64>> {
    const DURATION: u8 = 18;
    const LONGEST_NAME: usize = 1000;
    let bytes = base64::engine::general_purpose::STANDARD.decode(schema).ok()?;
    // A marker and a length come before the message.
    let buffer = Buffer(bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?);
    let schema = buffer.follow(buffer.field(buffer.follow(0)?, 2)?)?;
    let fields = buffer.follow(buffer.field(schema, 1)?)?;
    let duration = |field: usize| {
        buffer.bytes(buffer.field(field, 2)?).filter(|kind| *kind == [DURATION])?;
        let name = buffer.follow(buffer.field(field, 0)?)?;
        let name = buffer.0.get(name + 4..)?.get(..buffer.number(name)?.min(LONGEST_NAME))?;
        // Seconds, milliseconds (the default), microseconds or nanoseconds.
        let [unit] =
            buffer.field(buffer.follow(buffer.field(field, 3)?)?, 0).map_or(Some([1]), |at| buffer.bytes(at))?;
        Some((String::from_utf8_lossy(name).into(), 1000_i64.pow(3_u32.checked_sub(unit.into())?)))
    };
    let fields = (0..buffer.number(fields)?).map_while(|index| buffer.follow(fields + 4 + 4 * index));
    Some(fields.filter_map(duration).collect())
}

struct Buffer<'a>(&'a [u8]);

impl Buffer<'_> {
    fn bytes<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.0.get(at..)?.first_chunk().copied()
    }

    fn number(&self, at: usize) -> Option<usize> {
        self.bytes(at).map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    /// Where the offset at this place points.
    fn follow(&self, at: usize) -> Option<usize> {
        at.checked_add(self.number(at)?).filter(|&target| target < self.0.len())
    }

    /// Where a table has its field of this number, unless it has the default.
    fn field(&self, table: usize, number: usize) -> Option<usize> {
        let layout = table.checked_add_signed((i32::from_le_bytes(self.bytes(table)?) as isize).checked_neg()?)?;
        let entry = |at: usize| self.bytes(layout + at).map(|bytes| usize::from(u16::from_le_bytes(bytes)));
        let at = Some(4 + 2 * number).filter(|&at| Some(at) < entry(0))?;
        entry(at).filter(|&offset| offset > 0).map(|offset| table + offset)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_schema_from_pyarrow_gives_its_durations() {
        // Durations named for their units, and a plain integer `n`.
        let schema = "\
            /////wABAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAACkAAAAaAAAADAAAAAEAAAAfP//\
            /wAAARIQAAAAFAAAAAQAAAAAAAAAAgAAAHVzAABu////AAACAKT///8AAAECEAAAABwAAAAEAAAAAAAAAAEAAABuAAAACAAMAAgA\
            BwAIAAAAAAAAAUAAAADY////AAABEhAAAAAYAAAABAAAAAAAAAACAAAAbXMAAAQABAAEAAAAEAAUAAgABgAHAAwAAAAQABAAAAAA\
            AAESEAAAABgAAAAEAAAAAAAAAAEAAABzAAYACAAGAAYAAAAAAAAA";
        let expected = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000)];
        assert_eq!(
            super::durations(schema),
            Some(expected.map(|(name, unit)| (name.into(), unit)).into_iter().collect())
        );
    }
}
