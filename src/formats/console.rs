//! A job's console log, which may hold the output of several runners.

use std::collections::HashSet;

use super::{Part, ReadError, ctest, gtest, lit};

/// The lines of a log, with their numbers.
pub type Lines<'a> = Vec<(usize, &'a str)>;

pub fn read(log: &str) -> Result<Option<Part>, ReadError> {
    let mut part = Part { is_log: true, ..Part::default() };
    let mut lines: Lines = (1..).zip(log.lines()).collect();
    // lit takes its tests' output out, since that may look like another runner's.
    let by_lit = lit::read_log(&mut lines, &mut part)?;
    let first = part.contents.results.len();
    let by_gtest = gtest::read_log(&lines, &mut part)?;

    // CTest often runs each GoogleTest case as a test of the same name.
    let named: HashSet<_> =
        part.contents.results[first..].iter().map(|result| result.test.clone()).collect();
    let by_ctest = ctest::read_log(&lines, &named, &mut part)?;
    Ok((by_lit || by_gtest || by_ctest).then_some(part))
}
