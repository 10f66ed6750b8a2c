//! xUnit.net's XML, which is unrelated to the JUnit that lit calls "xunit".

use super::xml::{Element, Xml};
use super::{NO_NAME, Part, ReadError, properties, text, values};
use crate::model::Status;
use crate::model::limits::excerpt;

pub fn read(xml: &mut Xml, root: &Element, part: &mut Part) -> Result<(), ReadError> {
    if root.name() == "assemblies" {
        while let Some(assembly) = xml.next_child()? {
            read(xml, &assembly, part)?;
        }
        return Ok(());
    }
    // Version 2 writes line breaks and quotes as a C# string would.
    let is_escaped = root.get("test-framework").starts_with("xUnit.net 2");
    // Version 3 does so in names only.
    let has_escaped_names = root.get("test-framework").starts_with("xUnit.net v3");
    let mut count = 0;
    let decode = |text: &str| {
        if is_escaped && !text.contains('\n') { unescape(text) } else { text.to_owned() }
    };
    xml.for_each_named(&["test", "error"], &mut |test| {
        let status = match test.get("result").to_lowercase().as_str() {
            _ if test.name() == "error" => Status::Error,
            "pass" => Status::Pass,
            "fail" => Status::Fail,
            "skip" | "notrun" => Status::Skip,
            other => return Err(format!("unknown status `{}`", excerpt(other))),
        };
        let paths: [&[_]; 4] =
            [&["failure", "message"], &["failure", "stack-trace"], &["reason"], &["output"]];
        let pieces = paths.iter().filter(|_| status != Status::Pass);
        let pieces = Vec::from_iter(pieces.map(|path| decode(test.text_at(path))));
        let message = text::join(
            pieces.iter().map(String::as_str).chain([test.text_at(&["reason", "message"])]),
        );
        let name = test.attribute("name").filter(|name| !name.is_empty()).unwrap_or(NO_NAME);
        let name = if has_escaped_names { unescape(name) } else { decode(name) };
        count += usize::from(test.name() == "test");
        let result = values::result(name, status, message).with_seconds(test.seconds("time"));
        part.push(properties::apply(result, test.pairs("traits"))?)
    })?;
    // Some versions leave the tests that did not run out of the total.
    part.check_total("xUnit.net", "test", root.count("total").unwrap_or(0).max(count), count);
    Ok(())
}

fn unescape(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    let pieces = text.split(r"\\").map(|piece| {
        piece.replace(r"\r", "").replace(r"\n", "\n").replace(r"\t", "\t").replace("\\\"", "\"")
    });
    pieces.collect::<Vec<_>>().join("\\")
}
