//! Notes on the lines of kernels that did not run, and of leaks.

use anyhow::Result;
use isacov_core::model::digest_json;
use isacov_core::model::limits::shorten;
use isacov_core::summary::comparison::Kind;
use isacov_core::text::plural;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::terminal::printable;

const KINDS: [Kind; 4] =
    [Kind::NewLeak, Kind::KernelLost, Kind::KernelUnexecuted, Kind::BlocksUnexecuted];
/// GitHub shows this many errors of a step, and as many warnings.
const MAX_SHOWN: usize = 10;
const MAX_CHARACTERS: usize = 300;

/// A page of a comparison's changes of one kind.
#[derive(Deserialize)]
pub struct Changes {
    items: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    blocking: bool,
    detail: String,
    #[serde(default)]
    advice: Vec<String>,
    leak: Option<Function>,
    #[serde(flatten)]
    kernel: Option<Function>,
}

#[derive(Deserialize)]
struct Function {
    #[serde(alias = "kernel")]
    function: String,
    file: Option<String>,
    line: Option<u32>,
    #[serde(default)]
    external: bool,
}

pub struct Annotation {
    kind: Kind,
    is_blocking: bool,
    function: String,
    file: String,
    line: u32,
    message: String,
}

/// Annotates the changes that have a line in the repository. Of those that do not block, only gaps
/// within kernels are worth a note: the others are waived, known or explained.
pub fn find(changes_of: impl Fn(&str) -> Result<Changes>) -> Result<Vec<Annotation>> {
    let mut found = Vec::new();
    for kind in KINDS {
        let changes = changes_of(&kind.to_string())?.items.into_iter();
        let changes = changes.filter(|change| change.blocking || kind == Kind::BlocksUnexecuted);
        found.extend(changes.filter_map(|change| Annotation::of(kind, change)));
    }
    // One function may be in several binaries.
    Ok(found.into_iter().unique_by(Annotation::fingerprint).collect())
}

impl Annotation {
    fn of(kind: Kind, change: Change) -> Option<Self> {
        let Function { function, file, line, .. } =
            change.leak.or(change.kernel).filter(|function| !function.external)?;
        let short = |text: &str| printable(&shorten(text, MAX_CHARACTERS));
        let advice = change.advice.first().map(|advice| format!(". {}", short(advice)));
        let message = format!(
            "{}: {}{}",
            short(&function),
            short(&change.detail),
            advice.unwrap_or_default()
        );
        Some(Self {
            kind,
            is_blocking: change.blocking,
            function,
            file: file?,
            line: line?,
            message,
        })
    }

    /// Leaves out the line, so that GitLab knows a finding that only moved.
    fn fingerprint(&self) -> String {
        digest_json(&(self.kind.to_string(), self.is_blocking, &self.file, &self.function))
    }
}

/// Returns the lines from which GitHub's runner makes annotations. They need no token.
pub fn workflow_commands(annotations: &[Annotation]) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut text = String::new();
    for (level, is_blocking) in [("error", true), ("warning", false)] {
        let mut of_level = annotations.iter().filter(|it| it.is_blocking == is_blocking);
        for Annotation { kind, file, line, message, .. } in of_level.by_ref().take(MAX_SHOWN) {
            let (file, message) = (property(file), data(message));
            text += &format!("::{level} file={file},line={line},title={kind}::{message}\n");
        }
        if let left_out @ 1.. = of_level.count() {
            let left_out = plural(left_out, &format!("more {level}"));
            text +=
                &format!("::notice::isacov has {left_out} than GitHub shows. See the summary.\n");
        }
    }
    text
}

/// Returns a report for GitLab's `artifacts:reports:codequality`.
pub fn code_quality(annotations: &[Annotation]) -> String {
    let findings = annotations.iter().map(|annotation| {
        json!({
            "check_name": annotation.kind.to_string(),
            "description": annotation.message,
            "fingerprint": annotation.fingerprint(),
            "severity": if annotation.is_blocking { "blocker" } else { "minor" },
            "location": {"path": annotation.file, "lines": {"begin": annotation.line}},
        })
    });
    format!("{:#}\n", Value::from_iter(findings))
}
