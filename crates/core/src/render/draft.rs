//! The issue that a person would write about a test or a kernel.

use itertools::Itertools;

use crate::coverage::blocks::BlockGap;
use crate::coverage::{Advice, Coverage, KernelCoverage, VerdictCause, advise};
use crate::model::limits::shorten;
use crate::model::{BlockTables, Condition, Envelope, NameId, Side};
use crate::render::export::markdown_cell;
use crate::render::place;
use crate::render::xfail::Xfail;
use crate::results::divergence::{Groups, letter, targets};
use crate::results::known::applies;
use crate::selection::{Attempt, SelectedReport};
use crate::summary::matrix::Matrix;
use crate::text::markdown::{self, code};
use crate::text::plural;
use crate::triage::Annotated;
use crate::triage::explain::{Cause, Explanations, Rival};
use crate::triage::first_failure::Onset;
use crate::triage::machine_flakes::MachineFlake;
use crate::triage::rows::split_suite;
use crate::triage::suspects::{Suspect, SuspectSummary};

/// The longest prefilled link. GitHub is reported to refuse a link at about 8,000 bytes, a title
/// past 256 characters, and a body past 65,536.
const MAX_LINK_BYTES: usize = 6000;
pub const MAX_TITLE_CHARACTERS: usize = 256;
pub const MAX_BODY_CHARACTERS: usize = 65_000;
/// The number of tests that get a column of the table.
const MAX_TABLE_TESTS: usize = 4;
/// The number of changes that the first paragraph lists. It has to fit in a link.
const MAX_CHANGES: usize = 8;
const MAX_SUSPECTS: usize = 8;
const MAX_RIVALS: usize = 3;
/// The number of a flake's runs that get a row.
const MAX_FLAKE_RUNS: usize = 12;

pub struct Draft {
    pub title: String,
    /// The paragraphs of Markdown, the most important first.
    sections: Vec<String>,
    pub xfail: Option<Xfail>,
}

/// The data from which an issue about tests is drafted.
pub struct DraftInputs<'a> {
    pub selection: &'a Annotated,
    pub explanations: &'a Explanations,
    pub tests: &'a [NameId],
    pub when: Option<&'a Condition>,
    pub onset: Option<Onset<'a>>,
    /// The machine flakes of the tests that fail under the condition.
    pub flakes: &'a [&'a MachineFlake<'a>],
    /// The suspects of the first test.
    pub suspects: &'a SuspectSummary,
    /// The output of one failing attempt.
    pub log: Option<&'a str>,
}

impl Draft {
    /// Drafts an issue about tests. `link` leads back to the dashboard.
    pub fn for_tests(inputs: &DraftInputs, link: &str) -> Self {
        let &DraftInputs { selection, tests, when, .. } = inputs;
        let names: Vec<_> = tests.iter().map(|test| selection.names.name(*test)).collect();
        let problem_attempts: Vec<_> = tests
            .iter()
            .flat_map(|test| selection.problem_attempts(*test))
            .filter(|attempt| applies(when, attempt.report))
            .collect();
        let symptom = describe_symptom(inputs, &problem_attempts);
        let (subject, quoted_subject) = match names[..] {
            [name] => (shorten(split_suite(name).1, 120).into_owned(), code(name)),
            _ => (plural(names.len(), "test"), plural(names.len(), "test")),
        };
        let is_flaky = is_flaky(inputs.flakes, &problem_attempts);
        let at_commit = selection
            .newest()
            .filter(|_| !is_flaky)
            .map(|newest| format!(" at {}", code(newest.envelope.commit.as_str())))
            .unwrap_or_default();
        let since =
            inputs.onset.filter(|_| !is_flaky).and_then(|onset| describe_onset(selection, onset));
        let where_clause =
            when.map(|when| format!(", where {}", code(&when.to_string()))).unwrap_or_default();

        let mut sections = vec![format!(
            "{quoted_subject} {symptom}{at_commit}{where_clause}.{}",
            since.unwrap_or_default()
        )];
        sections.extend(
            inputs.flakes.first().into_iter().flat_map(|flake| flake_sections(selection, flake)),
        );
        sections.push(results_table(selection, tests));
        for (name, test) in names.iter().zip(tests).take(MAX_TABLE_TESTS) {
            sections.extend(values_section(name, &Groups::of(selection, *test)));
        }
        let explanations = tests.iter().filter_map(|test| inputs.explanations.get(test));
        let causes: Vec<_> = explanations
            .flat_map(|explanation| &explanation.causes)
            .filter(|cause| !is_flaky && when.is_none_or(|when| *when == cause.when))
            .unique_by(|cause| &cause.when)
            .collect();
        sections.extend(
            causes
                .iter()
                .take(MAX_TABLE_TESTS)
                .filter_map(|cause| describe_cause(cause, when.is_some())),
        );
        sections.extend(describe_suspects(inputs.suspects));
        sections.push(format!("Details: {}", markdown::link(link)));

        let conditions = causes.iter().map(|cause| &cause.when);
        let conditions = conditions.chain(inputs.flakes.iter().map(|flake| &flake.cause.when));
        let conditions = conditions.unique().cloned().collect_vec();
        let explained = (!conditions.is_empty()).then(|| Condition::any(conditions));
        let xfail = Xfail::new(when.or(explained.as_ref()), &selection.settings.lit_names);
        let is_lit = !selection.settings.lit_names.is_empty()
            || names.iter().all(|name| name.contains(" :: ") || name.ends_with(".test"));
        if is_lit && problem_attempts.iter().any(|attempt| attempt.side() == Some(Side::Failing)) {
            sections.push(format!(
                "To expect the failure:\n\n{}",
                markdown::block(&format!("# XFAIL: {}", xfail.expression))
            ));
        }
        if names.len() > MAX_TABLE_TESTS {
            sections.push(format!("All the tests:\n\n{}", markdown::block(&names.join("\n"))));
        }
        sections.extend(machines_table(
            problem_attempts
                .iter()
                .map(|attempt| attempt.report)
                .unique_by(|report| report.header.id)
                .collect(),
        ));
        sections.extend(inputs.log.map(|log| {
            format!("The end of one failure's output:\n\n{}", markdown::block(&log_tail(log)))
        }));
        let title = when.map_or_else(
            || format!("{subject} {symptom}"),
            |when| format!("{subject} {symptom}, where {when}"),
        );
        Self { xfail: Some(xfail), ..Self::new(&title, sections) }
    }

    /// `tables` must hold the kernel's block tables.
    pub fn for_kernel(
        coverage: &Coverage,
        kernel_coverage: &KernelCoverage,
        tables: &BlockTables,
        link: &str,
    ) -> Self {
        let kernel = kernel_coverage.kernel();
        let cause = VerdictCause::of_kernel(coverage, kernel_coverage).to_string();
        let (subject, findings) = if kernel_coverage.is_older_code() {
            (
                "Only older code has run. The verdict on today's",
                coverage.current_findings(kernel_coverage).collect_vec(),
            )
        } else {
            ("Its verdict in CI", coverage.findings(kernel_coverage).collect_vec())
        };
        let rows =
            findings.into_iter().filter(|(setup, _)| setup.is_live).map(|(setup, finding)| {
                vec![
                    code(&setup.target().to_string()),
                    code(&describe_machine(&setup.header.envelope)),
                    code(&finding.to_string()),
                ]
            });
        let advice = advise::for_kernel(coverage, kernel_coverage);
        let place = place::markdown(kernel, kernel_coverage.entry.source_link().as_deref());
        let mut sections = vec![
            format!(
                "{}{} needs {}. {subject} is **{}**: {}.",
                code(&kernel.name),
                place.map(|place| format!(" at {place}")).unwrap_or_default(),
                code(&kernel.required().to_string()),
                kernel_coverage.today().verdict,
                code(&cause),
            ),
            markdown::table(["target", "machine", "evidence"].map(String::from).to_vec(), rows),
        ];
        let proven_misses =
            kernel_coverage.partly_run().filter(|blocks| blocks.unmeasured.is_empty());
        let gap = proven_misses.and_then(|blocks| BlockGap::of(blocks, tables));
        if let Some(gap) = &gap {
            let place = place::linked(gap.place(), gap.source_link.as_deref());
            sections.insert(1, format!("No machine ran {place}."));
        }
        let with_command = |step: &Advice| match step.command() {
            Some(command) => format!("{step}:\n  {command}"),
            None => step.to_string(),
        };
        sections.extend((!advice.is_empty()).then(|| {
            format!(
                "To close the gap:\n\n{}",
                markdown::block(&advice.iter().map(with_command).join("\n"))
            )
        }));
        sections.push(format!("Details: {}", markdown::link(link)));
        let name = match kernel.place().filter(|_| kernel.is_unnamed()) {
            Some(place) => format!("The kernel at {place}"),
            None => kernel.name.clone(),
        };
        let problem = gap.map_or(cause, |gap| format!("{} never ran", gap.place()));
        Self::new(&format!("{}: {problem}", shorten(&name, 120)), sections)
    }

    pub(super) fn new(title: &str, sections: Vec<String>) -> Self {
        // A title is not Markdown, but trackers find mentions in it.
        let title = title.replace(char::is_control, " ").replace('@', "\u{ff20}");
        Self { title: shorten(&title, MAX_TITLE_CHARACTERS).into_owned(), sections, xfail: None }
    }

    /// Builds a draft from a title and a body that someone has edited.
    pub fn edited(title: &str, body: &str) -> Self {
        let sections = body.replace("\r\n", "\n").split("\n\n").map(str::to_owned).collect();
        Self { title: shorten(title, MAX_TITLE_CHARACTERS).into_owned(), sections, xfail: None }
    }

    /// Mentions the closed issues about the same problem, just after the first paragraph.
    pub fn cite(&mut self, closed_urls: &[&str]) {
        if !closed_urls.is_empty() {
            self.sections.insert(self.sections.len().min(1), citation(closed_urls));
        }
    }

    pub fn body(&self) -> String {
        self.body_within(MAX_BODY_CHARACTERS, str::len)
    }

    /// Returns the link that `prefill` makes from the title and as much of the body as a URL can
    /// hold.
    pub fn prefilled(&self, prefill: impl Fn(&str, &str) -> String) -> String {
        let length_without_body = prefill(&self.title, "").len();
        let body = self.body_within(MAX_LINK_BYTES.saturating_sub(length_without_body), |text| {
            prefill(&self.title, text).len() - length_without_body
        });
        prefill(&self.title, &body)
    }

    /// Returns the body, cut to `max_size` by leaving out whole sections, so that no table or code
    /// span is cut open.
    fn body_within(&self, max_size: usize, size: impl Fn(&str) -> usize) -> String {
        const NOTICE: &str = "(Some sections were too long, and are left out.)";
        let whole = self.sections.iter().map(|section| section.trim_end()).join("\n\n");
        if size(&whole) <= max_size {
            return whole;
        }
        let mut remaining = max_size.saturating_sub(size(NOTICE));
        let sections = self.sections.iter().map(|section| format!("{}\n\n", section.trim_end()));
        let kept = sections.filter(|section| {
            remaining.checked_sub(size(section)).map(|left| remaining = left).is_some()
        });
        kept.chain([NOTICE.to_owned()]).collect()
    }
}

pub fn citation(closed_urls: &[&str]) -> String {
    let links = closed_urls.iter().map(|url| markdown::link(url)).join(", ");
    format!("This was reported before, and closed: {links}")
}

/// Whether the flakes are the whole problem.
fn is_flaky(flakes: &[&MachineFlake], problem_attempts: &[Attempt]) -> bool {
    let by_test = flakes.iter().into_group_map_by(|flake| flake.test);
    let is_explained = |attempt: &Attempt| {
        by_test.get(&attempt.test()).into_iter().flatten().any(|flake| flake.explains(*attempt))
    };
    !flakes.is_empty() && problem_attempts.iter().all(is_explained)
}

/// Describes a flake with its rivals, and lists its last runs.
fn flake_sections(selection: &Annotated, flake: &MachineFlake) -> [String; 2] {
    let summary = format!(
        "In its recent runs on {}, {} {}.",
        code(&flake.target.to_string()),
        code(selection.names.name(flake.test)),
        code(&flake.pattern.describe())
    );
    let rivals = flake.cause.rivals.iter().take(MAX_RIVALS).map(describe_rival);
    let rows = flake.results().tail(MAX_FLAKE_RUNS).map(|(past, side)| {
        let envelope = past.report.envelope();
        vec![
            code(envelope.commit.short()),
            code(&describe_machine(envelope)),
            if side == Side::Failing { "fail" } else { "pass" }.to_owned(),
            envelope.url.as_deref().map(markdown::link).unwrap_or_default(),
        ]
    });
    let header = ["commit", "machine", "result", "job"].map(String::from).to_vec();
    [[summary].into_iter().chain(rivals).join(" "), markdown::table(header, rows)]
}

/// Describes what the tests do wrong, such as `fails on 3 of 7 targets`.
fn describe_symptom(
    &DraftInputs { selection, tests, flakes, .. }: &DraftInputs,
    problem_attempts: &[Attempt],
) -> String {
    let ran = tests
        .iter()
        .flat_map(|test| selection.attempts_at(*test))
        .filter(|attempt| attempt.status().side().is_some());
    let ran_on = plural(targets(ran).len(), "target");
    let affected = targets(problem_attempts.iter().copied()).len();
    let verb = |one, several| if tests.len() == 1 { one } else { several };
    if is_flaky(flakes, problem_attempts) {
        return format!("{} on some machines", verb("fails", "fail"));
    }
    match problem_attempts.iter().map(|attempt| attempt.status().side()).min().flatten() {
        Some(Side::Failing) => format!("{} on {affected} of {ran_on}", verb("fails", "fail")),
        Some(Side::Passing) => {
            format!("{} different values across {ran_on}", verb("gives", "give"))
        }
        None => format!("ran on {ran_on}"),
    }
}

/// Says when the failures began, unless it was at the newest commit and nothing else changed.
fn describe_onset(selection: &Annotated, onset: Onset) -> Option<String> {
    let changed = onset
        .changed()
        .iter()
        .take(MAX_CHANGES)
        .map(|change| code(&shorten(change, 200)))
        .join("; ");
    let Some(commit) = onset.commit() else {
        let began = " The failures began at a commit that had passed before";
        return Some(match changed.as_str() {
            "" => format!("{began}."),
            _ => format!("{began}, when these changed: {changed}."),
        });
    };
    let first = format!(" The first failing commit is {}", code(commit.as_str()));
    if !changed.is_empty() {
        return Some(format!("{first}, where these changed too: {changed}."));
    }
    let is_older = selection.newest().is_some_and(|newest| newest.envelope.commit != *commit);
    is_older.then(|| format!("{first}."))
}

fn describe_rival(rival: &Rival) -> String {
    format!(
        "{} fits as well; {} would decide.",
        code(&rival.when.to_string()),
        code(&rival.deciding_run())
    )
}

fn describe_cause(cause: &Cause, is_named_already: bool) -> Option<String> {
    let rivals = cause.rivals.iter().take(MAX_RIVALS).map(describe_rival);
    let name =
        (!is_named_already).then(|| format!("One cause is {}.", code(&cause.when.to_string())));
    Some(name.into_iter().chain(rivals).join(" ")).filter(|text| !text.is_empty())
}

fn describe_suspects(suspects: &SuspectSummary) -> Option<String> {
    let item = |suspect: &Suspect| {
        let link = suspect.source_link.as_deref();
        let at = suspect.place.as_ref().map(|at| format!(" at {}", place::linked(at, link)));
        let unique = if suspect.is_unique_to_failures { ", which no passing test ran" } else { "" };
        format!("- {}{}{unique}", code(&shorten(&suspect.kernel.name, 120)), at.unwrap_or_default())
    };
    let more = suspects.listed.len().saturating_sub(MAX_SUSPECTS) + suspects.others;
    let items = suspects.listed.iter().take(MAX_SUSPECTS).map(item);
    let items = items.chain((more > 0).then(|| format!("- and {more} more"))).join("\n");
    (!items.is_empty()).then(|| format!("Suspects. {}\n\n{items}", suspects.strength))
}

/// Renders a table with a row per target and a column per test, as people write it by hand.
fn results_table(selection: &Annotated, tests: &[NameId]) -> String {
    let matrix = Matrix::new(selection, &[]);
    let tests = &tests[..tests.len().min(MAX_TABLE_TESTS)];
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

fn values_section(name: &str, groups: &Groups) -> Option<String> {
    let expected = groups.expected.map(|value| format!("expected  {}", value.preview(64)));
    let observed =
        groups.groups.iter().filter_map(|group| Some((group.value_number?, group.observed?)));
    let observed = observed.unique_by(|(number, _)| *number).take(26);
    let observed =
        observed.map(|(number, value)| format!("{:8}  {}", letter(number), value.preview(64)));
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

fn machines_table(reports: Vec<&SelectedReport>) -> Option<String> {
    let is_described = |report: &&SelectedReport| {
        report.envelope().url.is_some() || !describe_machine(report.envelope()).is_empty()
    };
    let rows = reports.iter().map(|report| {
        let envelope = report.envelope();
        let job = envelope.url.as_deref().map(markdown::link).unwrap_or_default();
        vec![
            code(&report.target.to_string()),
            code(&describe_machine(envelope)),
            code(envelope.commit.short()),
            job,
        ]
    });
    let header = ["failing target", "machine", "commit", "job"].map(String::from).to_vec();
    reports.iter().any(is_described).then(|| markdown::table(header, rows))
}

/// Describes a machine in one line, which is empty if nothing is known about the machine.
pub fn describe_machine(envelope: &Envelope) -> String {
    let machine = &envelope.machine;
    let cpu = machine.cpu.clone().or_else(|| machine.arch.as_ref().map(ToString::to_string));
    let roots = machine.disabled.roots();
    let disabled = match roots.len() {
        0 => None,
        1 => Some(format!("{} off", roots.titles())),
        count => Some(format!("{count} features off ({})", roots.titles())),
    };
    let facts = machine.facts.iter().filter(|(key, _)| !envelope.labels.contains_key(*key));
    let facts = facts.map(|(key, value)| format!("{key}={value}"));
    cpu.into_iter().chain(envelope.emulator.clone()).chain(disabled).chain(facts).join(", ")
}

fn log_tail(log: &str) -> String {
    log.lines().tail(40).map(|line| shorten(line, 300)).join("\n")
}
