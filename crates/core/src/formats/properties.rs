//! The properties that a test can record: `observed`, `expected`, `type`, `requires` and `kernels`.

use super::{check_name, values};
use crate::isa::FeatureSet;
use crate::model::limits::{self, excerpt};
use crate::model::{Data, ElementType, TestResult, Value, Values};

/// Adds the known properties to `result`. They override values that were parsed from its message.
pub fn apply<'a>(
    mut result: TestResult,
    properties: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<TestResult, String> {
    let [mut observed, mut expected, mut ty] = [None; 3];
    for (name, text) in properties {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        if is("observed") {
            observed = Some(text);
        } else if is("expected") {
            expected = Some(text);
        } else if is("type") {
            // Suites also use this name for other purposes, as in `type=unit`.
            ty = Some(text);
        } else if is("requires") {
            limits::check(text.len(), limits::MAX_NAME_BYTES, "bytes in `requires`")?;
            let requires = &mut result.detail.get_or_insert_default().requires;
            requires.extend(FeatureSet::named(names(text)).iter().cloned());
            limits::check(requires.len(), limits::MAX_FEATURES, "features")?;
        } else if is("kernels") {
            let kernels = &mut result.detail.get_or_insert_default().kernels;
            for name in names(text) {
                check_name(name)?;
                kernels.push(name.to_owned());
            }
        }
    }
    if observed.is_none() && expected.is_none() {
        return Ok(result);
    }

    let ty = ty.and_then(|ty| ty.parse().ok());
    let parse = |text| parse_value(text, ty, &result.test);
    let observed = observed.map(parse).transpose()?;
    let expected = expected.map(parse).transpose()?;
    let values = &mut result.detail.get_or_insert_default().values;
    if values.unsided {
        *values = Default::default();
    }
    values.observed = observed.or(values.observed.take());
    values.expected = expected.or(values.expected.take());
    Ok(result)
}

/// Sets values that a reader found in a message which only its own tool writes. Each is a list of
/// numbers, or else text.
pub fn set_values<'a>(
    result: &'a mut TestResult,
    observed: &str,
    expected: &str,
) -> &'a mut Values {
    let [observed, expected] = [observed, expected].map(|text| parse_value(text, None, "").ok());
    let values = &mut result.detail.get_or_insert_default().values;
    *values = Values { observed, expected, unsided: false };
    values
}

/// Parses a list of numbers. Anything else is text, unless the test gave an element type.
fn parse_value(text: &str, ty: Option<ElementType>, test: &str) -> Result<Value, String> {
    let numbers = values::numbers(&format!("[{text}]"), ty)
        .filter(|value| value.len() > 0 || text.trim() == "[]");
    match (numbers, ty) {
        (Some(numbers), _) => Ok(numbers),
        (None, None) => Ok(Data::Text(text.to_owned()).into()),
        (None, Some(ty)) => {
            Err(format!("`{}` of the test `{}` is no list of {ty}", excerpt(text), excerpt(test)))
        }
    }
}

/// Splits a list such as `a, b<1, 2>`, `a;b` or `['a', 'b']`.
fn names(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let items = list.trim().trim_start_matches('[').trim_end_matches(']').split(move |character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && [',', ';'].contains(&character)
    });
    items.map(|item| item.trim().trim_matches(['\'', '"'])).filter(|item| !item.trim().is_empty())
}
