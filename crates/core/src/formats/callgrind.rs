//! The profile that `valgrind --tool=callgrind` writes.
//!
//! It shows which functions ran, but not the features of their instructions: for those,
//! `isacov trace --callgrind` reads it beside the binary. Nor does it show whether collection was on
//! throughout, so it is never taken to be complete.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::BufRead;
use std::rc::Rc;

use super::pattern::pattern;
use super::{Part, ReadError, check_name};
use crate::model::limits::excerpt;
use crate::model::{Histogram, Mode};

pub(super) fn is_header(text: &[u8]) -> bool {
    text.starts_with(b"# callgrind format")
}

pub(super) fn read(input: &mut dyn BufRead) -> Result<Part, ReadError> {
    let mut totals = BTreeMap::<_, u64>::new();
    parse(input, &mut |cost| {
        let total = totals.entry((cost.function.clone(), cost.object.clone())).or_default();
        *total = total.saturating_add(cost.count);
    })?;
    let images = BTreeSet::from_iter(totals.keys().map(|(_, object)| object));
    let mut histogram = Histogram {
        tool: Some("callgrind".to_owned()),
        images: images.into_iter().map(|image| image.to_string()).collect(),
        total: Some(totals.values().fold(0, |sum, count| sum.saturating_add(*count))),
        ..Histogram::default()
    };
    // Suffixes for recursion depth, callers, compilers' clones and symbol versions.
    let decoration =
        pattern!(r"'.*| \[clone [^\]]*\]|\.(?:cold|part|isra|constprop)(?:\.\d+)?|@.*");
    for ((function, object), count) in totals {
        let name = decoration.replace_all(&function, "");
        // Code without a symbol is named by its address.
        if !name.starts_with("0x") && check_name(&name).is_ok() {
            histogram.kernels.entry(name.to_string()).or_default();
            let function = histogram.functions.entry(name.into_owned()).or_default();
            function.images.insert(object.to_string());
            function.total = function.total.saturating_add(count);
        }
    }
    let mut part = Part::default();
    // Valgrind runs a translation of the code, on a CPU of its own without AVX-512.
    part.envelope.mode = Some(Mode::Emulated);
    part.contents.histograms.push(histogram);
    part.warn(
        "a profile shows only that kernels were entered; `isacov trace --callgrind` can prove them",
    );
    Ok(part)
}

/// Returns the addresses of the instructions that executed in each object.
pub fn addresses(input: &mut dyn BufRead) -> Result<BTreeMap<Rc<str>, BTreeSet<u64>>, ReadError> {
    let mut objects = BTreeMap::<_, BTreeSet<_>>::new();
    parse(input, &mut |cost| {
        if let Some(address) = cost.address {
            objects.entry(cost.object.clone()).or_default().insert(address);
        }
    })?;
    if objects.is_empty() {
        return Err(ReadError::new(
            "the profile has no addresses; run callgrind with --dump-instr=yes",
        ));
    }
    Ok(objects)
}

/// A count of instructions that executed in a function, excluding its callees.
struct Cost<'a> {
    object: &'a Rc<str>,
    function: &'a Rc<str>,
    address: Option<u64>,
    count: u64,
}

fn parse(input: &mut dyn BufRead, visit: &mut dyn FnMut(Cost)) -> Result<(), ReadError> {
    let mut profile = Profile::default();
    let mut line = Vec::new();
    let mut number = 0;
    while input.read_until(b'\n', &mut line)? > 0 {
        number += 1;
        let outcome = profile.read_line(String::from_utf8_lossy(&line).trim_ascii(), visit);
        outcome.map_err(|cause| ReadError::at_line(number, cause))?;
        line.clear();
    }
    if profile.ends_with_totals {
        Ok(())
    } else {
        Err(ReadError::at_line(number, "the profile is cut short: it ends before its `totals`"))
    }
}

#[derive(Default)]
struct Profile {
    /// The number of position fields after the first, which all come before the counts.
    extra_positions: usize,
    has_addresses: bool,
    objects: Names,
    functions: Names,
    object: Rc<str>,
    function: Rc<str>,
    address: u64,
    /// The next line holds the cost of a callee.
    is_after_call: bool,
    ends_with_totals: bool,
}

impl Profile {
    fn read_line(&mut self, line: &str, visit: &mut dyn FnMut(Cost)) -> Result<(), String> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        self.ends_with_totals = line.starts_with("totals:");
        if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first)) {
            return self.read_cost(line, visit).ok_or_else(|| {
                format!("expected a position and counts, found `{}`", excerpt(line))
            });
        }
        let (key, value) = line
            .split_once(['=', ':'])
            .ok_or_else(|| format!("expected a name and a value, found `{}`", excerpt(line)))?;
        match (key, value.trim_ascii()) {
            ("ob", name) => self.object = self.objects.resolve(name)?,
            ("fn", name) => self.function = self.functions.resolve(name)?,
            // These only matter because they may define a number for a name.
            ("cob", name) => _ = self.objects.resolve(name)?,
            ("cfn" | "jfn", name) => _ = self.functions.resolve(name)?,
            ("calls", _) => self.is_after_call = true,
            ("positions", kinds) => {
                self.has_addresses = kinds.starts_with("instr");
                self.extra_positions = kinds.split_ascii_whitespace().skip(1).count();
            }
            ("events", kinds) if kinds.split_ascii_whitespace().next() != Some("Ir") => {
                return Err("the profile does not count instructions first".to_owned());
            }
            _ => {}
        }
        Ok(())
    }

    fn read_cost(&mut self, line: &str, visit: &mut dyn FnMut(Cost)) -> Option<()> {
        let mut fields = line.split_ascii_whitespace();
        let position = fields.next()?;
        self.address = match position.split_at_checked(1)? {
            ("*", "") => self.address,
            ("+", step) => self.address.wrapping_add(number(step)?),
            ("-", step) => self.address.wrapping_sub(number(step)?),
            _ => number(position)?,
        };
        let count = fields.nth(self.extra_positions).map_or(Some(0), number)?;
        if !std::mem::take(&mut self.is_after_call) && count > 0 {
            let address = self.has_addresses.then_some(self.address);
            visit(Cost { object: &self.object, function: &self.function, address, count });
        }
        Some(())
    }
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

/// Callgrind's name compression: `(7) name` defines a number, and `(7)` refers to it afterwards.
#[derive(Default)]
struct Names(HashMap<u64, Rc<str>>);

impl Names {
    fn resolve(&mut self, text: &str) -> Result<Rc<str>, String> {
        let numbered = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        match numbered.and_then(|(number, name)| Some((number.parse().ok()?, name.trim_ascii()))) {
            None => Ok(text.into()),
            Some((number, "")) => {
                self.0.get(&number).cloned().ok_or(format!("({number}) was given no name"))
            }
            Some((number, name)) => {
                Ok(self.0.entry(number).insert_entry(name.into()).get().clone())
            }
        }
    }
}
