//! The issue that a person would write about a test or a kernel.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::divergence::{Groups, targets};
use super::export::markdown_cell;
use super::kernels::{Coverage, Judged, advice};
use super::markdown::{self, code};
use super::matrix::Matrix;
use super::plural;
use super::rows::split_suite;
use super::selection::{Selected, Selection};
use crate::model::limits::shorten;
use crate::model::settings::TrackerKind;
use crate::model::{Envelope, NameId, Side};

/// GitHub is reported to refuse a link at about 8,000 bytes, a title at 256 characters, and a body
/// at 65,536.
const LINK_BYTES: usize = 6000;
const TITLE_CHARACTERS: usize = 200;
const BODY_BYTES: usize = 60_000;
/// Tests that get a column of the table.
const TABLE_TESTS: usize = 4;

pub struct Draft {
    pub title: String,
    /// Paragraphs of Markdown, the most needed first.
    sections: Vec<String>,
}

impl Draft {
    /// `log` is the output of a failing attempt, and `link` leads back to the dashboard.
    pub fn for_tests(
        selection: &Selection,
        tests: &[NameId],
        log: Option<&str>,
        link: &str,
    ) -> Self {
        let names: Vec<_> = tests.iter().map(|test| selection.names.name(*test)).collect();
        let groups: Vec<_> = tests.iter().map(|test| Groups::of(selection, *test)).collect();
        let on = |side| targets(groups.iter().flat_map(|groups| groups.attempts(side)));
        let (failing, passing) = (on(Side::Failing), on(Side::Passing));
        let ran = plural(failing.iter().chain(&passing).unique().count(), "target");
        let verb = |one, several| if names.len() == 1 { one } else { several };
        let claim = if !failing.is_empty() {
            format!("{} on {} of {ran}", verb("fails", "fail"), failing.len())
        } else if groups.iter().any(Groups::diverges) {
            format!("{} different values across {ran}", verb("gives", "give"))
        } else {
            format!("{} on {ran}", verb("passes", "pass"))
        };
        let (subject, quoted_subject) = match names[..] {
            [name] => (shorten(split_suite(name).1, 120).into_owned(), code(name)),
            _ => (plural(names.len(), "test"), plural(names.len(), "test")),
        };
        let at = selection
            .newest()
            .map(|it| format!(" at {}", code(&it.envelope.commit)))
            .unwrap_or_default();

        let mut sections = vec![format!("{quoted_subject} {claim}{at}."), table(selection, tests)];
        for (name, groups) in names.iter().zip(&groups).take(TABLE_TESTS) {
            sections.extend(values(name, groups));
        }
        sections.push(format!("Details: {}", markdown::link(link)));
        if names.len() > TABLE_TESTS {
            sections.push(format!("All the tests:\n\n{}", markdown::block(&names.join("\n"))));
        }
        let reports =
            groups.iter().flat_map(|groups| groups.attempts(Side::Failing)).map(|it| it.report);
        sections.extend(machines(reports.unique_by(|report| report.header.id).collect()));
        sections.extend(log.map(|log| {
            format!("The end of one failure's output:\n\n{}", markdown::block(&tail(log)))
        }));
        Self::new(&format!("{subject} {claim}"), sections)
    }

    pub fn for_kernel(coverage: &Coverage, judged: &Judged, link: &str) -> Self {
        let kernel = judged.kernel();
        let cause = advice::cause(coverage, judged);
        let rows =
            coverage.findings(judged).filter(|(setup, _)| setup.is_live).map(|(setup, finding)| {
                vec![
                    code(&setup.target().to_string()),
                    code(&describe_machine(&setup.header.envelope)),
                    code(&finding.to_string()),
                ]
            });
        let advice = advice::for_kernel(coverage, judged);
        let mut sections = vec![
            format!(
                "{} needs {}. Its verdict in CI is **{}**: {}.",
                code(&kernel.name),
                code(&kernel.required().to_string()),
                judged.ruling.verdict,
                code(&cause),
            ),
            markdown::table(["target", "machine", "evidence"].map(String::from).to_vec(), rows),
        ];
        sections.extend(
            (!advice.is_empty())
                .then(|| format!("To close the gap:\n\n{}", markdown::block(&advice.join("\n")))),
        );
        sections.push(format!("Details: {}", markdown::link(link)));
        Self::new(&format!("{}: {cause}", shorten(&kernel.name, 120)), sections)
    }

    fn new(title: &str, sections: Vec<String>) -> Self {
        // A title is not Markdown, but trackers find mentions in it.
        let title = title.replace(char::is_control, " ").replace('@', "\u{ff20}");
        Self { title: shorten(&title, TITLE_CHARACTERS).into_owned(), sections }
    }

    pub fn body(&self) -> String {
        self.body_within(|body| body.len() <= BODY_BYTES)
    }

    /// A link that opens the tracker's form with as much of the draft as a URL can hold.
    pub fn prefilled(&self, tracker: &TrackerKind) -> String {
        let link = |body: &str| prefill(tracker, &self.title, body);
        link(&self.body_within(|body| link(body).len() <= LINK_BYTES))
    }

    /// Leaves out whole sections, so that no table or code span is cut open.
    fn body_within(&self, fits: impl Fn(&str) -> bool) -> String {
        const NOTICE: &str = "(Some sections were too long, and are left out.)";
        let whole = self.sections.iter().map(|section| section.trim_end()).join("\n\n");
        if fits(&whole) {
            return whole;
        }
        let kept = self.sections.iter().fold(String::new(), |body, section| {
            let longer = format!("{body}{}\n\n", section.trim_end());
            if fits(&format!("{longer}{NOTICE}")) { longer } else { body }
        });
        format!("{kept}{NOTICE}")
    }
}

fn prefill(tracker: &TrackerKind, title: &str, body: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let template = match tracker {
        TrackerKind::GitHub { repo } => {
            &format!("https://github.com/{repo}/issues/new?title={{title}}&body={{body}}")
        }
        TrackerKind::Link { url } => url,
    };
    let encode = |text| utf8_percent_encode(text, RESERVED).to_string();
    template.replace("{title}", &encode(title)).replace("{body}", &encode(body))
}

/// Targets down and tests across, as people write these tables by hand.
fn table(selection: &Selection, tests: &[NameId]) -> String {
    let matrix = Matrix::new(selection, &[]);
    let tests = &tests[..tests.len().min(TABLE_TESTS)];
    let cells: Vec<_> = tests.iter().map(|test| matrix.cells(*test)).collect();
    let names = tests.iter().map(|test| split_suite(matrix.name(*test)).1);
    let header = matrix.axes.iter().map(String::as_str).chain(names).map(code).collect();
    let rows = matrix.columns.iter().enumerate().map(|(index, column)| {
        let labels =
            matrix.axes.iter().map(|axis| code(column.labels.value(axis).unwrap_or_default()));
        labels.chain(cells.iter().map(|cells| markdown_cell(&cells[index]))).collect()
    });
    markdown::table(header, rows)
}

fn values(name: &str, groups: &Groups) -> Option<String> {
    let expected = groups.expected.map(|value| format!("expected  {}", value.preview(64)));
    let observed =
        groups.groups.iter().filter_map(|group| Some((group.value_number?, group.observed?)));
    let observed = observed.unique_by(|(number, _)| *number).take(26);
    let observed = observed.map(|(number, value)| {
        format!("{:8}  {}", super::divergence::letter(number), value.preview(64))
    });
    let lines = expected.into_iter().chain(observed).join("\n");
    let difference = groups.difference().filter(|difference| !difference.is_none());
    let remark = difference.map(|difference| format!(" differ {difference}")).unwrap_or_default();
    (!lines.is_empty()).then(|| {
        format!(
            "The values of {}{remark}:\n\n{}",
            code(split_suite(name).1),
            markdown::block(&lines)
        )
    })
}

fn machines(reports: Vec<&Selected>) -> Option<String> {
    let is_described = |report: &&Selected| {
        report.envelope().url.is_some() || !describe_machine(report.envelope()).is_empty()
    };
    let rows = reports.iter().map(|report| {
        let envelope = report.envelope();
        let job = envelope.url.as_deref().map(markdown::link).unwrap_or_default();
        vec![
            code(&report.target.to_string()),
            code(&describe_machine(envelope)),
            code(envelope.short_commit()),
            job,
        ]
    });
    let header = ["failing target", "machine", "commit", "job"].map(String::from).to_vec();
    reports.iter().any(is_described).then(|| markdown::table(header, rows))
}

/// A machine in one line; empty if nothing is known of it.
pub fn describe_machine(envelope: &Envelope) -> String {
    let machine = &envelope.machine;
    let cpu = machine.cpu.clone().or_else(|| machine.arch.as_ref().map(ToString::to_string));
    let off = (!machine.disabled.is_empty())
        .then(|| format!("{} off", machine.disabled.roots().titles()));
    let facts = machine.facts.iter().filter(|(key, _)| !envelope.labels.contains_key(*key));
    let facts = facts.map(|(key, value)| format!("{key}={value}"));
    cpu.into_iter().chain(envelope.emulator.clone()).chain(off).chain(facts).join(", ")
}

fn tail(log: &str) -> String {
    log.lines().tail(40).map(|line| shorten(line, 300)).join("\n")
}
