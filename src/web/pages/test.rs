//! One test: its groups side by side, and every attempt.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use itertools::Itertools;

use super::frame::{Frame, Link, html, wants_markdown};
use super::matrix::TINTS;
use crate::analysis::divergence::{Group, Groups, letter};
use crate::analysis::draft::describe_machine;
use crate::analysis::matrix::{CellStatus, Matrix};
use crate::analysis::rows::split_suite;
use crate::model::limits::shorten;
use crate::model::{Labels, Status, Value};
use crate::service::{Noted, Subject};
use crate::web::Result;
use crate::web::links::Links;
use crate::web::viewing::{self, Viewing};

const MOST_LANES: usize = 64;
const MOST_GROUPS: usize = 26;
const MOST_ATTEMPTS: usize = 300;
/// Characters of output on one page, shared by its attempts.
const LOG_BUDGET: usize = 240_000;

#[derive(Template)]
#[template(path = "test.html")]
struct TestPage<'a> {
    frame: Frame,
    suite: &'a str,
    name: &'a str,
    remarks: Vec<String>,
    draft: String,
    columns: Vec<ValueColumn<'a>>,
    lanes: Vec<LaneRow>,
    has_text: bool,
    attempts: Vec<AttemptRow>,
    /// Targets with no attempt, and why.
    absent: Vec<(Labels, CellStatus)>,
}

/// A group, or the expected value.
struct ValueColumn<'a> {
    title: String,
    class: String,
    value: Option<&'a Value>,
    targets: Vec<String>,
    remark: String,
    /// Lanes that differ from the expected value or, without one, between the groups.
    marked: BTreeSet<usize>,
}

struct LaneRow {
    label: String,
    cells: Vec<LaneCell>,
}

struct LaneCell {
    number: String,
    bits: String,
    is_marked: bool,
}

struct AttemptRow {
    target: Link,
    status: String,
    class: &'static str,
    value: String,
    machine: String,
    commit: String,
    seconds: String,
    job: Option<String>,
    log: String,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let full_name = params.require("name")?;
    let test = view.test(full_name)?;
    if wants_markdown(&viewing)? {
        let link = viewing.permalink(|links| links.test(full_name));
        let draft =
            app.service.draft(view, &Subject::Tests(vec![full_name.to_owned()]), &link).await?;
        return Ok(viewing::markdown(draft.body()));
    }
    let mut noted = app.service.noted_attempts(view, test).await?;
    noted.sort_by_key(|it| it.attempt.status());

    let groups = Groups::of(&view.selection, test);
    let columns = columns(&groups);
    let (lanes, hidden_lanes) = lanes(&columns);
    let mut remarks = remarks(&groups);
    remarks.extend(
        (hidden_lanes > 0)
            .then(|| format!("{hidden_lanes} lanes are not shown; the API has them all.")),
    );
    remarks.extend(
        (noted.len() > MOST_ATTEMPTS)
            .then(|| format!("The worst {MOST_ATTEMPTS} of {} attempts are shown.", noted.len())),
    );
    noted.truncate(MOST_ATTEMPTS);
    let log_length =
        LOG_BUDGET / noted.iter().filter(|it| !it.note.message.is_empty()).count().max(4);

    let matrix = Matrix::new(&view.selection, &[]);
    let absent =
        matrix.columns.iter().zip(matrix.cells(test)).filter(|(_, cell)| cell.counts.total() == 0);
    let (suite, name) = split_suite(full_name);
    html(&TestPage {
        frame: Frame::of_view(&viewing, "/test", "/matrix", name),
        suite,
        name,
        remarks,
        draft: links.draft([full_name]),
        has_text: columns.iter().any(|column| column.value.and_then(Value::text).is_some()),
        columns,
        lanes,
        attempts: noted.into_iter().map(|noted| attempt_row(noted, links, log_length)).collect(),
        absent: absent.map(|(column, cell)| (column.labels.clone(), cell.status)).collect(),
    })
}

fn remarks(groups: &Groups) -> Vec<String> {
    let verdict = match &groups.groups[..] {
        [] => "No job ran this test.".to_owned(),
        all if groups.diverges() => {
            format!("Its attempts fall into {} groups. The largest need not be right.", all.len())
        }
        [first, ..] if first.side == crate::model::Side::Failing => {
            "It fails wherever it runs.".to_owned()
        }
        _ => "It passes wherever it runs.".to_owned(),
    };
    let difference = groups
        .difference()
        .filter(|it| !it.is_none())
        .map(|it| format!("The observed values differ {it}."));
    let is_cut = groups.groups.iter().any(|group| group.observed.is_some_and(Value::is_truncated));
    let cut = is_cut
        .then(|| "A truncated value is compared only as far as its tool printed it.".to_owned());
    let is_unsided = groups.groups.iter().any(|group| group.or_else().is_some());
    let unsided = is_unsided.then(|| "The message does not say which side was observed, so the two may be the other way round.".to_owned());
    [verdict].into_iter().chain(difference).chain(cut).chain(unsided).collect()
}

fn columns<'a>(groups: &Groups<'a>) -> Vec<ValueColumn<'a>> {
    let between: BTreeSet<_> = groups.difference().into_iter().flat_map(|it| it.lanes).collect();
    let describe = |value: Option<&Value>| {
        let ty = value.and_then(Value::element_type).map(|ty| ty.to_string());
        ty.into_iter().chain(value.filter(|it| it.is_truncated()).map(|_| "truncated".to_owned()))
    };
    let expected = groups.expected.map(|value| ValueColumn {
        title: "expected".to_owned(),
        class: String::new(),
        value: Some(value),
        targets: Vec::new(),
        remark: describe(Some(value)).join(", "),
        marked: BTreeSet::new(),
    });
    let column = |group: &Group<'a>| {
        let deviation = groups.deviation(group);
        let differs =
            deviation.as_ref().filter(|it| !it.is_none()).map(|it| format!("differs {it}"));
        let targets = group.attempts.iter().map(|attempt| {
            let is_bare = group.observed.is_some() && attempt.observed().is_none();
            format!("{}{}", attempt.report.target, if is_bare { " (printed no value)" } else { "" })
        });
        ValueColumn {
            title: group
                .value_number
                .map(letter)
                .into_iter()
                .chain([group.status().to_string()])
                .join(" · "),
            class: group
                .value_number
                .map_or_else(|| group.status().to_string(), |it| format!("tint{}", it % TINTS)),
            value: group.observed,
            targets: targets.unique().collect(),
            remark: describe(group.observed).chain(differs).join(", "),
            marked: deviation.map_or_else(|| between.clone(), |it| it.lanes.into_iter().collect()),
        }
    };
    expected.into_iter().chain(groups.groups.iter().take(MOST_GROUPS).map(column)).collect()
}

/// The lanes to show, those that differ before the rest, and how many are left out.
fn lanes(columns: &[ValueColumn]) -> (Vec<LaneRow>, usize) {
    let lists =
        || columns.iter().filter_map(|column| column.value).filter(|value| value.text().is_none());
    let count = lists().map(Value::len).max().unwrap_or(0);
    let first_cut = lists().filter_map(|value| value.cut.filter(|cut| *cut < value.len())).min();
    let marked = columns.iter().map(|column| column.marked.iter().copied()).kmerge();
    let shown: BTreeSet<_> =
        marked.chain(0..count).filter(|lane| *lane < count).unique().take(MOST_LANES).collect();
    let row = |lane: &usize| {
        let cell = |column: &ValueColumn| {
            let is_float = |value: &&Value| {
                value.element_type().is_some_and(|ty| ty.fraction_bits().is_some())
            };
            let number = column.value.and_then(|value| value.spell(*lane));
            LaneCell {
                is_marked: number.is_some() && column.marked.contains(lane),
                number: number.unwrap_or_default(),
                bits: column
                    .value
                    .filter(is_float)
                    .and_then(|value| value.spell_bits(*lane))
                    .unwrap_or_default(),
            }
        };
        let label = if first_cut.is_some_and(|cut| *lane >= cut) {
            "…".to_owned()
        } else {
            lane.to_string()
        };
        LaneRow { label, cells: columns.iter().map(cell).collect() }
    };
    (shown.iter().map(row).collect(), count - shown.len())
}

fn attempt_row(
    Noted { attempt, note, seconds }: Noted,
    links: &Links,
    log_length: usize,
) -> AttemptRow {
    let (report, status) = (attempt.report, attempt.status());
    let is_compiled = report.is_compile_only() && status == Status::Pass;
    let class = if is_compiled { CellStatus::Compiled } else { CellStatus::Worst(status) }.word();
    AttemptRow {
        target: Link::new(&report.target, links.report(report.header.id)),
        status: if note.retried { format!("{class}, retried") } else { class.to_owned() },
        class,
        value: attempt.observed().map(|value| value.preview(8)).unwrap_or_default(),
        machine: describe_machine(report.envelope()),
        commit: report.envelope().short_commit().to_owned(),
        seconds: seconds.map(|seconds| format!("{seconds:.3} s")).unwrap_or_default(),
        job: report.envelope().url.clone(),
        log: ends_of(note.message, log_length),
    }
}

/// The start and the end of a long log, since the cause is in one or the other.
fn ends_of(log: String, most: usize) -> String {
    if log.len() <= most {
        return log;
    }
    let end = &log[log.ceil_char_boundary(log.len() - most / 2)..];
    format!(
        "{}\n[the middle is left out; the report's files have it]\n{end}",
        shorten(&log, most / 2)
    )
}
