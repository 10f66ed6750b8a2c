//! Parses printed values: `{ 1, 2, ... }`, `array([1., nan], dtype=float32)`, `I32x4(1, 2)`.

use crate::formats::pattern::pattern;
use crate::model::{Data, ElementType, Value, limits};

/// Parses `text` as numbers, or else keeps it as text. Returns `None` for text with an address,
/// which would differ from run to run.
pub fn value(text: &str) -> Option<Value> {
    let text = text.trim();
    numbers(text, None).or_else(|| {
        let cut = ["...", "···"].iter().filter_map(|gap| text.find(gap)).min();
        (!text.is_empty() && !text.contains(" at 0x"))
            .then(|| Value { data: Data::Text(text.to_owned()), cut })
    })
}

/// Whether a piece of source code is a number, string or boolean.
pub fn is_constant(source: &str) -> bool {
    let source = source.trim().trim_start_matches('(').trim_end_matches(')');
    pattern!(r#"^(?:-?\.?\d[\w.+-]*|".*"|'.+'|true|false|nullptr)$"#).is_match(source)
}

/// Parses the number or bracketed list at the start of `text`. Nested lists are flattened.
pub fn numbers(text: &str, mut ty: Option<ElementType>) -> Option<Value> {
    if text.is_empty() {
        return None;
    }
    if let Some(found) = pattern!(r"^\d+-byte object <([0-9A-F .-]*)>").captures(text) {
        return byte_dump(&found[1]);
    }
    let token_pattern = pattern!(
        r"(?x)
          (?<gap> [\w.+-]*? (?:\.\.\.|···) [\w.+-]* )
        | ' (?<character> \\x[0-9A-F]+ | \\. | [^\\] ) ' (?: \s \( (?<code> -?\d+ ) [^)]* \) )?
        | (?<keyword> \w+ ) = (?<argument> \( [^)]* \) | [\w.']+ )
        | (?<open> (?: [A-Za-z_][\w.:]* (?: <[^>]*> )? (?: \[\]\x20 | \x20 )? )? [\[{(] )
        | (?<close> [\]})] )
        | (?<word> [^\s,\[\]{}()]+ )"
    );
    let mut elements = Vec::<String>::new();
    let mut cut = None;
    let mut depth = 0_usize;
    for token in token_pattern.captures_iter(text).take(4 * limits::MAX_LANES) {
        if elements.len() > limits::MAX_LANES {
            return None;
        } else if token.name("gap").is_some() {
            cut.get_or_insert(elements.len());
        } else if let Some(character) = token.name("character") {
            elements.push(match token.name("code") {
                Some(code) => code.as_str().to_owned(),
                None => character_code(character.as_str())?,
            });
        } else if let Some(keyword) = token.name("keyword") {
            if keyword.as_str() == "dtype" {
                ty = ty.or_else(|| numpy_type(&token["argument"]));
            }
        } else if let Some(open) = token.name("open") {
            if let Some(name) = open.as_str().strip_prefix("np.") {
                ty = ty.or_else(|| numpy_type(name.trim_end_matches('(')));
            }
            depth += 1;
        } else if token.name("close").is_some() {
            depth = depth.checked_sub(1)?;
        } else {
            elements.push(without_suffix(&token["word"]).to_owned());
        }
        if depth == 0 {
            let is_list = token.name("close").is_some();
            // A bare word counts as a number only if it ends the line, or if a remark follows.
            let rest = text[token.get_match().end()..].lines().next().unwrap_or_default().trim();
            let stands_alone = rest.is_empty() || rest.starts_with('(') || rest.starts_with(", wh");
            let is_number = stands_alone && !elements.is_empty();
            if !is_list && !is_number {
                return None;
            }
            break;
        }
    }
    if depth > 0 {
        cut.get_or_insert(elements.len());
    }
    let value = Value::parse(elements.iter().map(String::as_str), ty).ok()?;
    Some(Value { cut, ..value })
}

/// Removes a C literal's suffix, as in `1.5f` or `4u`.
fn without_suffix(word: &str) -> &str {
    pattern!(r"^(-?[\d.]+(?:[eE][+-]?\d+)?)[fFuUlL]{1,3}$")
        .captures(word)
        .and_then(|found| found.get(1))
        .map_or(word, |number| number.as_str())
}

fn character_code(character: &str) -> Option<String> {
    match character {
        "\\0" => Some("0".to_owned()),
        // A byte that was no UTF-8 is lost.
        "\u{fffd}" => None,
        _ => character.chars().next().filter(|c| *c != '\\').map(|c| u32::from(c).to_string()),
    }
}

fn numpy_type(name: &str) -> Option<ElementType> {
    let prefixes = [("uint", "u"), ("int", "i"), ("float", "f"), ("bfloat", "bf")];
    prefixes
        .iter()
        .find_map(|(long, short)| format!("{short}{}", name.strip_prefix(long)?).parse().ok())
}

/// Parses GoogleTest's dump of a type with no printer, such as a vector: `01-00 02-00 ... FF-00`.
fn byte_dump(dump: &str) -> Option<Value> {
    let pairs = dump.split([' ', '-']).filter(|pair| !pair.is_empty());
    let cut = pairs.clone().position(|pair| pair == "...");
    let bits = pairs
        .filter(|pair| *pair != "...")
        .map(|pair| u8::from_str_radix(pair, 16).ok().map(u64::from));
    Some(Value { data: Data::Typed(ElementType::U8, bits.collect::<Option<_>>()?), cut })
}
