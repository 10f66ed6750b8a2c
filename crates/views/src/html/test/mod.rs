//! One test: its groups side by side, and every attempt.

mod history;
mod kernels;
mod plot;
mod values;

use askama::Template;
use history::Timeline;
use isacov_core::model::limits::shorten;
use isacov_core::model::{Labels, Mode, NameId, Note, Side, Status, Value};
use isacov_core::render::draft::describe_machine;
use isacov_core::results::divergence::Groups;
use isacov_core::results::histograms::{EvidenceByReport, reached};
use isacov_core::selection::Attempt;
use isacov_core::summary::matrix::{CellStatus, Matrix};
use isacov_core::text::plural;
use isacov_core::triage::Annotated;
use isacov_core::triage::explain::{Cause, Explanation};
use isacov_core::triage::history::History;
use isacov_core::triage::incidents::{CauseAttempts, Incident};
use isacov_core::triage::machine_flakes::MachineFlakes;
use isacov_core::triage::rows::split_suite;
use isacov_core::triage::suspects::{Suspect, SuspectSummary};
use itertools::Itertools;
use kernels::KernelRow;
use values::ValueTable;

use super::place::Place;
use crate::site::{DraftRef, Link, PageRef, Site};

const MAX_ATTEMPTS: usize = 300;
/// The limit on characters of output in one page, shared by its attempts.
const LOG_BUDGET: usize = 120_000;

/// What is known of one test.
pub struct TestInputs<'a> {
    pub selection: &'a Annotated,
    pub test: NameId,
    pub groups: &'a Groups<'a>,
    pub explanation: Option<&'a Explanation>,
    pub suspects: &'a SuspectSummary,
    pub history: &'a History,
    /// The histograms of its targets.
    pub histograms: &'a EvidenceByReport,
    /// The [`shown_attempts`], with their notes.
    pub attempts: Vec<(Attempt<'a>, Note)>,
    pub in_hex: bool,
    /// Links that choose the radix, each with whether it is chosen.
    pub radixes: Vec<(Link, bool)>,
}

#[derive(Template)]
#[template(path = "test.html")]
pub struct TestView<'a> {
    full_list: &'static str,
    suite: &'a str,
    name: &'a str,
    remarks: Vec<String>,
    causes: Vec<CauseRow>,
    suspects: &'a SuspectSummary,
    /// The link and the place of each listed suspect.
    suspect_links: Vec<(Link, Option<Place>)>,
    radixes: Vec<(Link, bool)>,
    table: ValueTable<'a>,
    timelines: Vec<Timeline>,
    kernels: Vec<KernelRow>,
    attempts: Vec<AttemptRow>,
    /// Targets with no attempt, and why.
    absent: Vec<(Labels, CellStatus)>,
}

struct CauseRow {
    when: Option<Link>,
    fit: String,
    /// Each rival condition, with the run that would decide against it.
    rivals: Vec<(String, String)>,
    known: Vec<Link>,
    is_expected: bool,
    draft: Option<String>,
}

struct AttemptRow {
    target: Link,
    status: String,
    class: &'static str,
    is_emulated: bool,
    value: String,
    machine: String,
    commit: String,
    seconds: String,
    job: Option<String>,
    log: String,
}

/// Returns the attempts that a test's page shows, the worst first.
pub fn shown_attempts(selection: &Annotated, test: NameId) -> Vec<Attempt<'_>> {
    let attempts = selection.attempts_at(test).sorted_by_key(|attempt| attempt.status());
    attempts.take(MAX_ATTEMPTS).collect()
}

impl<'a> TestView<'a> {
    pub fn new(site: &dyn Site, inputs: TestInputs<'a>) -> Self {
        let TestInputs { selection, test, groups, explanation, suspects, attempts, .. } = inputs;
        let table = ValueTable::new(groups, inputs.in_hex);
        let mut remarks = remarks(groups, explanation);
        let hidden_lanes = table.length - table.lanes.len();
        if hidden_lanes > 0 {
            let lanes = plural(hidden_lanes, "lane");
            remarks
                .push(format!("The table leaves out {lanes}; {} has them all.", site.full_list()));
        }
        if table.hidden_groups > 0 {
            let groups = plural(table.hidden_groups, "more group");
            remarks
                .push(format!("The table leaves out {groups}; {} has them all.", site.full_list()));
        }
        let attempt_count = selection.attempts_at(test).count();
        if attempt_count > attempts.len() {
            remarks.push(format!(
                "The worst {} of {attempt_count} attempts are shown.",
                attempts.len()
            ));
        }
        let log_count = attempts.iter().filter(|(_, note)| !note.message.is_empty()).count();
        let max_log_length = LOG_BUDGET / log_count.max(4);
        let row = |(attempt, note)| attempt_row(site, selection, attempt, note, max_log_length);

        let matrix = Matrix::new(selection, &[]);
        let absent = matrix
            .columns
            .iter()
            .zip(matrix.cells(test))
            .filter(|(_, cell)| cell.counts.total() == 0);
        let (suite, name) = split_suite(selection.names.name(test));
        Self {
            full_list: site.full_list(),
            suite,
            name,
            remarks,
            causes: causes(site, selection, inputs.history, test, explanation),
            suspects,
            suspect_links: suspects
                .listed
                .iter()
                .map(|suspect| suspect_link(site, suspect))
                .collect(),
            radixes: inputs.radixes,
            table,
            timelines: history::timelines(inputs.history, selection, test, site),
            kernels: kernels::rows(&reached(selection, test, inputs.histograms), site),
            attempts: attempts.into_iter().map(row).collect(),
            absent: absent.map(|(column, cell)| (column.labels.clone(), cell.status)).collect(),
        }
    }
}

fn remarks(groups: &Groups, explanation: Option<&Explanation>) -> Vec<String> {
    let verdict = match &groups.groups[..] {
        [] => "No job ran this test.".to_owned(),
        all if groups.diverges() => {
            format!("Its attempts fall into {} groups. The largest need not be right.", all.len())
        }
        [first, ..] if first.side == Side::Failing => {
            "It failed in the newest run of every target that ran it.".to_owned()
        }
        _ if groups.is_tolerated() => {
            "It passes wherever it runs, with values within its tolerance.".to_owned()
        }
        _ => "It passed in the newest run of every target that ran it.".to_owned(),
    };
    let difference = groups
        .difference()
        .filter(|difference| !difference.is_none())
        .map(|difference| format!("The observed values differ {difference}."));
    let is_truncated =
        groups.groups.iter().any(|group| group.observed.is_some_and(Value::is_truncated));
    let truncated = is_truncated
        .then(|| "A truncated value is compared only as far as its tool printed it.".to_owned());
    let is_ambiguous = groups.groups.iter().any(|group| group.other_operand().is_some());
    let ambiguous = is_ambiguous.then(|| "The message does not say which side was observed, so the two may be the other way round.".to_owned());
    let stopped = explanation.filter(|explanation| explanation.stopped_early).map(|_| {
        "The search for causes stopped early, so there may be a simpler explanation.".to_owned()
    });
    [verdict]
        .into_iter()
        .chain(difference)
        .chain(truncated)
        .chain(ambiguous)
        .chain(stopped)
        .collect()
}

fn causes(
    site: &dyn Site,
    selection: &Annotated,
    history: &History,
    test: NameId,
    explanation: Option<&Explanation>,
) -> Vec<CauseRow> {
    let row = |cause: Option<&Cause>, fit: String, known: Vec<&str>, is_triaged: bool| {
        let when = cause.map(|cause| &cause.when);
        let rivals = cause.into_iter().flat_map(|cause| &cause.rivals);
        CauseRow {
            when: when.map(|when| site.link(when, PageRef::TestsWhere(when))),
            fit,
            rivals: rivals.map(|rival| (rival.when.to_string(), rival.deciding_run())).collect(),
            is_expected: known.is_empty() && is_triaged,
            known: known.into_iter().map(Link::to_issue).collect(),
            draft: site.draft_url(DraftRef::Incident(selection.names.name(test), when)),
        }
    };
    let flakes = MachineFlakes::new(selection, history);
    let steady = CauseAttempts::all(selection, test, explanation).into_iter();
    let steady = steady.filter(|group| !flakes.explain(test, &group.attempts)).map(|group| {
        let fit = group.fit(selection, test).describe(group.cause.is_some());
        let known = selection.issues_covering_all(test, &group.attempts);
        row(group.cause, fit, known, group.is_triaged(selection, test))
    });
    let flaky = Incident::of_flakes(selection, &flakes, test, explanation);
    let flaky = flaky.iter().filter_map(|incident| {
        let flake = incident.flake.as_ref()?;
        let fit = format!("On {}, it {}.", flake.targets, flake.pattern.describe());
        let known = incident.known.iter().map(String::as_str).collect();
        Some(row(incident.cause.as_ref(), fit, known, incident.is_triaged))
    });
    steady.chain(flaky).collect()
}

fn suspect_link(site: &dyn Site, suspect: &Suspect) -> (Link, Option<Place>) {
    let place = suspect.place.clone().map(|text| Place { text, href: suspect.source_link.clone() });
    (site.link(&suspect.title, PageRef::Blocks(&suspect.kernel)), place)
}

fn attempt_row(
    site: &dyn Site,
    selection: &Annotated,
    attempt: Attempt,
    note: Note,
    max_log_length: usize,
) -> AttemptRow {
    let (report, status) = (attempt.report, attempt.status());
    let is_compiled = report.is_compile_only() && status == Status::Pass;
    let class = if is_compiled { CellStatus::Compiled } else { CellStatus::Worst(status) }.as_str();
    let vacuous_reason = selection.vacuous.vacuous_reason(attempt);
    AttemptRow {
        target: site.link(&report.target, PageRef::Report(report.header.id)),
        status: match vacuous_reason {
            Some(why) => format!("passed, but {why}"),
            None if note.retried => format!("{class}, retried"),
            None => class.to_owned(),
        },
        class: if vacuous_reason.is_some() { "vacuous" } else { class },
        is_emulated: report.envelope().mode == Mode::Emulated,
        value: attempt.observed().map(|value| value.preview(8)).unwrap_or_default(),
        machine: describe_machine(report.envelope()),
        commit: report.envelope().commit.short().to_owned(),
        seconds: note.seconds.map(|seconds| format!("{seconds:.3} s")).unwrap_or_default(),
        job: report.envelope().url.clone(),
        log: shorten_log(note.message, max_log_length),
    }
}

/// Keeps the start and the end of a long log, since the cause is in one or the other.
fn shorten_log(log: String, max_length: usize) -> String {
    if log.len() <= max_length {
        return log;
    }
    let end = &log[log.ceil_char_boundary(log.len() - max_length / 2)..];
    format!(
        "{}\n[the middle is left out; the report's files have it]\n{end}",
        shorten(&log, max_length / 2)
    )
}
