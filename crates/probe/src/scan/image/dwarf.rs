//! Where functions and instructions are in the source, from DWARF.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use gimli::{
    AttributeValue, DwarfSections, EndianSlice, LittleEndian, SectionId, UnitOffset, UnitRef,
};
use object::{CompressionFormat, File, Object, ObjectSection};

use super::lines::{Frame, Lines, Marker, SourceLine};

/// Offsets in the usual 32-bit DWARF reach no further.
const MAX_SECTION_BYTES: u64 = 1 << 32;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// A file's DWARF, which is parsed as far as it is used.
struct Dwarf<'a> {
    sections: &'a DwarfSections<Cow<'a, [u8]>>,
    context: addr2line::Context<Slice<'a>>,
    /// The markers of each line program, by its offset.
    markers: RefCell<HashMap<usize, Vec<Marker<'a>>>>,
}

/// Calls `read` with the DWARF of `file`, or with `None` if that has no line table.
pub fn with_dwarf(file: &File, read: impl FnOnce(Option<&dyn Lines>) -> Result<()>) -> Result<()> {
    if file.section_by_name(".debug_line").is_none() {
        return read(None);
    }
    let sections = DwarfSections::load(|id| section(file, id))?;
    let context = addr2line::Context::from_dwarf(borrow(&sections))?;
    read(Some(&Dwarf { sections: &sections, context, markers: RefCell::default() }))
}

fn borrow<'a>(sections: &'a DwarfSections<Cow<[u8]>>) -> gimli::Dwarf<Slice<'a>> {
    sections.borrow(|bytes| Slice::new(bytes, LittleEndian))
}

impl Lines for Dwarf<'_> {
    fn source_lines(
        &self,
        addresses: &[u64],
        found: &mut dyn FnMut(usize, SourceLine),
    ) -> Result<()> {
        let mut outcome = Ok(());
        let mut is_any_missing = false;
        for (index, address) in addresses.iter().enumerate() {
            match source_line(&self.context, *address) {
                Ok(Some(source)) => found(index, source),
                Ok(None) => is_any_missing = true,
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        // addr2line skips a unit that it cannot parse, and does not tell.
        if is_any_missing {
            let dwarf = borrow(self.sections);
            let mut headers = dwarf.units();
            while let Some(header) = headers.next()? {
                dwarf.unit(header)?;
            }
        }
        Ok(outcome?)
    }

    fn inline_chains(
        &self,
        addresses: Range<u64>,
        found: &mut dyn FnMut(Range<u64>, &[Frame]),
    ) -> Result<()> {
        let mut chain = Vec::new();
        for (row, size, _) in self.context.find_location_range(addresses.start, addresses.end)? {
            let mut frames = self.context.find_frames(row.max(addresses.start)).skip_all_loads()?;
            chain.clear();
            while let Some(frame) = frames.next()? {
                chain.extend(frame.location.and_then(|at| Some((at.file?, at.line.unwrap_or(0)))));
            }
            found(row..row.saturating_add(size), &chain);
        }
        Ok(())
    }

    fn markers(&self, addresses: Range<u64>) -> Result<Vec<Marker<'_>>> {
        let unit = self.context.find_dwarf_and_unit(addresses.start).skip_all_loads();
        let program = unit.and_then(|unit| unit.unit.line_program.as_ref());
        let Some((unit, program)) = unit.zip(program) else { return Ok(Vec::new()) };
        let mut known = self.markers.borrow_mut();
        let all = match known.entry(program.header().offset().0) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(read_markers(unit, program.clone())?),
        };
        let first = all.partition_point(|marker| marker.address < addresses.start);
        Ok(all[first..].iter().take_while(|it| it.address < addresses.end).copied().collect())
    }
}

fn read_markers<'a>(
    unit: UnitRef<Slice<'a>>,
    program: gimli::IncompleteLineProgram<Slice<'a>>,
) -> gimli::Result<Vec<Marker<'a>>> {
    let (mut markers, mut previous) = (Vec::new(), None::<Marker>);
    let mut rows = program.rows();
    while let Some((header, row)) = rows.next_row()? {
        let address = row.address();
        markers.extend(previous.take().filter(|previous| previous.address == address));
        if let Some((file, line)) = row.file(header).zip(row.line())
            && row.is_stmt()
            && !row.end_sequence()
        {
            let file = unit.attr_string(file.path_name())?.slice();
            previous = line.get().try_into().ok().map(|line| Marker { address, file, line });
        }
    }
    markers.sort_by_key(|marker| marker.address);
    Ok(markers)
}

fn source_line(
    context: &addr2line::Context<Slice>,
    address: u64,
) -> gimli::Result<Option<SourceLine>> {
    // The instruction may be of an inlined function, such as an intrinsic.
    let mut frames = context.find_frames(address).skip_all_loads()?;
    let mut outermost = None;
    while let Some(frame) = frames.next()? {
        outermost = Some(frame);
    }
    let Some(frame) = outermost else { return Ok(None) };
    let Some(addr2line::Location { file: Some(file), line, .. }) = frame.location else {
        return Ok(None);
    };
    let unit = context.find_dwarf_and_unit(address).skip_all_loads();
    let declared = unit.zip(frame.dw_die_offset).and_then(|(unit, at)| declared_line(unit, at));
    let declared = declared.filter(|declared| line.is_none_or(|line| *declared <= line));
    Ok(Some(SourceLine { file: file.to_owned(), line, function_line: declared.or(line) }))
}

fn declared_line(unit: UnitRef<Slice>, function: UnitOffset) -> Option<u32> {
    let mut entry = unit.entry(function).ok()?;
    if let Some(AttributeValue::UnitRef(origin)) = entry.attr_value(gimli::DW_AT_abstract_origin) {
        entry = unit.entry(origin).ok()?;
    }
    entry.attr(gimli::DW_AT_decl_line)?.udata_value()?.try_into().ok()
}

fn section<'a>(file: &File<'a>, id: SectionId) -> Result<Cow<'a, [u8]>> {
    // These describe variables and macros. They are large, and costly to decompress.
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let is_needed = !matches!(
        id,
        DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes
    );
    let Some(section) = file.section_by_name(id.name()).filter(|_| is_needed) else {
        return Ok(Cow::default());
    };
    let stored = section.compressed_data()?;
    let reader: Box<dyn Read> = match stored.format {
        CompressionFormat::None => return Ok(stored.data.into()),
        CompressionFormat::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(stored.data)),
        CompressionFormat::Zstandard => Box::new(zstd::Decoder::with_buffer(stored.data)?),
        _ => bail!("{} is compressed in an unknown way", id.name()),
    };
    ensure!(stored.uncompressed_size <= MAX_SECTION_BYTES, "{} is over 4 GiB", id.name());
    let mut bytes = Vec::new();
    reader.take(stored.uncompressed_size).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
