//! Reads `pclntab`, in which Go lists each function's name, extent and lines.
//!
//! The layouts are those of `pcHeader` and `_func` in Go's runtime, since Go 1.18.

use std::ops::Range;

/// A table starts with one of the next two bytes, and then these.
pub const MAGIC_TAIL: &[u8] = b"\xff\xff\xff\0\0";
const GO_1_18: u8 = 0xf0;
const GO_1_20: u8 = 0xf1;
const MAX_STRING_BYTES: usize = 4096;

pub struct Function {
    pub address: u64,
    pub size: u64,
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// What is needed to find the lines within a function.
pub struct Lines<'a> {
    pub table: Table<'a>,
    /// The address of each function.
    pub addresses: Vec<u64>,
    pub goroot: Option<String>,
}

/// Instructions of one line. Those of an inlined function have that function's line.
pub struct Row {
    pub addresses: Range<u64>,
    pub file: String,
    pub is_external: bool,
    pub line: u32,
}

/// After the magic number come the size of the shortest instruction, and that of a pointer.
pub fn is_header(bytes: &[u8]) -> bool {
    matches!(bytes, [GO_1_18 | GO_1_20, _, _, _, _, _, 1 | 2 | 4, 8, ..])
}

pub struct Table<'a> {
    has_start_lines: bool,
    /// The size of the shortest instruction, in which `pc_values` counts.
    quantum: u64,
    count: usize,
    names: &'a [u8],
    /// For each file of each compilation unit, an offset into `files`.
    units: &'a [u8],
    files: &'a [u8],
    /// Tables that give a value, such as the line, for each address of a function.
    pc_values: &'a [u8],
    /// The offsets of each function's code and of its record, and then the records.
    functions: &'a [u8],
}

impl<'a> Table<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let number = |index| usize::try_from(word(bytes, index)?).ok();
        let part = |index| bytes.get(number(index)?..);
        Some(Self {
            has_start_lines: *bytes.first()? == GO_1_20,
            quantum: u64::from(*bytes.get(6)?),
            count: number(1)?,
            names: part(4)?,
            units: part(5)?,
            files: part(6)?,
            pc_values: part(7)?,
            functions: part(8)?,
        })
    }

    pub fn functions(&self, text: u64) -> Option<Vec<Function>> {
        (0..self.count).map(|index| self.function(index, text)).collect()
    }

    fn function(&self, index: usize, text: u64) -> Option<Function> {
        let [start, record, end] = [0, 1, 2].map(|at| half_word(self.functions, 2 * index + at));
        let (start, record) = (start?, self.functions.get(record?..)?);
        let field = |index| half_word(record, index);
        if field(0)? != start {
            return None;
        }
        let file = self.first_value(field(5)?).and_then(|file| self.file(field(8)?, file));
        let line = if self.has_start_lines { field(9) } else { self.first_value(field(6)?) };
        Some(Function {
            address: text + start as u64,
            size: end?.checked_sub(start).filter(|size| *size > 0)? as u64,
            name: string(self.names, field(1)?)?,
            file,
            line: line.and_then(|line| line.try_into().ok()).filter(|line| *line > 0),
        })
    }

    fn file(&self, unit: usize, file: usize) -> Option<String> {
        string(self.files, half_word(self.units, unit.checked_add(file)?)?)
    }

    /// Returns the lines of the function with this index, which starts at `address`.
    pub fn rows(&self, index: usize, address: u64) -> Option<Vec<Row>> {
        let record = self.functions.get(half_word(self.functions, 2 * index + 1)?..)?;
        let field = |index| half_word(record, index);
        let mut files = self.values(field(5)?, address).peekable();
        let mut rows = Vec::new();
        for (mut addresses, line) in self.values(field(6)?, address) {
            // Lines of two files may have one number.
            while !addresses.is_empty() {
                while files.next_if(|(of_file, _)| of_file.end <= addresses.start).is_some() {}
                let (of_file, file) = files.peek()?;
                let end = addresses.end.min(of_file.end);
                let file = self.file(field(8)?, usize::try_from(*file).ok()?)?;
                let line = line.try_into().unwrap_or(0);
                rows.push(Row { addresses: addresses.start..end, file, is_external: false, line });
                addresses.start = end;
            }
        }
        Some(rows)
    }

    /// Reads a table of pairs of varints: a change of the value, and the length for which it holds.
    fn values(&self, offset: usize, address: u64) -> impl Iterator<Item = (Range<u64>, i32)> {
        let mut bytes = self.pc_values.get(offset..).filter(|_| offset != 0).unwrap_or_default();
        let (mut end, mut value) = (address, -1_i32);
        std::iter::from_fn(move || {
            let ((change, length), rest) = postcard::take_from_bytes::<(i32, u32)>(bytes).ok()?;
            if change == 0 && end != address {
                return None;
            }
            let start = end;
            end = end.checked_add(u64::from(length) * self.quantum)?;
            (bytes, value) = (rest, value.checked_add(change)?);
            Some((start..end, value))
        })
    }

    /// Returns a table's value at its function's entry.
    fn first_value(&self, offset: usize) -> Option<usize> {
        let (_, value) = self.values(offset, 0).next()?;
        usize::try_from(value).ok()
    }
}

pub fn word(bytes: &[u8], index: usize) -> Option<u64> {
    bytes.as_chunks().0.get(index).copied().map(u64::from_le_bytes)
}

fn half_word(bytes: &[u8], index: usize) -> Option<usize> {
    bytes.as_chunks().0.get(index).map(|bytes| u32::from_le_bytes(*bytes) as usize)
}

fn string(bytes: &[u8], offset: usize) -> Option<String> {
    let bytes = bytes.get(offset..)?;
    let bytes = &bytes[..bytes.len().min(MAX_STRING_BYTES)];
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    Some(String::from_utf8_lossy(&bytes[..end]).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// A table of Go 1.18, with `p.F` at line 7 of `f.s`.
    fn table() -> Vec<u8> {
        let header = [0x0801_0000_ffff_fff0_u64, 1, 1, 0, 72, 76, 80, 84, 88].map(u64::to_le_bytes);
        let functions = [16_u32, 12, 48, 16, 0, 0, 0, 0, 1, 2, 0, 0].map(u32::to_le_bytes);
        [header.as_flattened(), b"p.F\0\0\0\0\0f.s\0\0\x02\x10\0", functions.as_flattened()]
            .concat()
    }

    #[test]
    fn a_function_has_its_extent_and_its_source() {
        let bytes = table();
        assert!(is_header(&bytes));
        let functions = Table::parse(&bytes).unwrap().functions(0x1000).unwrap();
        let [Function { address: 0x1010, size: 32, name, file, line: Some(7) }] = &functions[..]
        else {
            panic!("another function was read")
        };
        assert_eq!((name.as_str(), file.as_deref()), ("p.F", Some("f.s")));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn a_damaged_table_gives_nothing_or_functions_in_order(
            changes in prop::collection::vec((any::<Index>(), any::<u8>()), 1..6),
        ) {
            let mut bytes = table();
            for (place, byte) in changes {
                *place.get_mut(&mut bytes) = byte;
            }
            let functions = Table::parse(&bytes).and_then(|table| table.functions(0)).unwrap_or_default();
            prop_assert!(functions.iter().all(|function| function.size > 0));
            prop_assert!(functions.is_sorted_by_key(|function| function.address));
            let rows = Table::parse(&bytes).and_then(|table| table.rows(0, 0)).unwrap_or_default();
            prop_assert!(rows.array_windows().all(|[a, b]| a.addresses.end == b.addresses.start));
        }
    }
}
