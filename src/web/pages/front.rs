//! A project's front page: a worklist, with no wall of green.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use itertools::Itertools;

use super::frame::{Frame, Link, html, minute, wants_markdown};
use super::kernels::FeatureLine;
use super::projects::curl_line;
use crate::analysis::flakes::{Flake, Kind, Nature};
use crate::analysis::incidents::Incident;
use crate::analysis::kernels::{Coverage, Verdict, advice};
use crate::analysis::known::State;
use crate::analysis::markdown::{self, code};
use crate::analysis::plural;
use crate::analysis::rows::{Standing, split_suite};
use crate::analysis::worklist::{self, Gap, Roll};
use crate::model::{Counts, KnownIssue, Outcome};
use crate::web::Result;
use crate::web::links::Links;
use crate::web::viewing::{self, Viewing};

/// Lines of a section, and names on a line. The other pages have the rest.
const MOST_LINES: usize = 12;
const MOST_NAMES: usize = 3;

#[derive(Template)]
#[template(path = "front.html")]
struct FrontPage {
    frame: Frame,
    targets: String,
    totals: String,
    sections: Vec<Section>,
    features: Vec<FeatureLine>,
    has_kernels: bool,
    /// Set while there is nothing to show.
    curl: Option<String>,
}

struct Section {
    title: &'static str,
    tone: &'static str,
    lines: Vec<Line>,
    more: Option<Link>,
}

#[derive(Default)]
struct Line {
    count: String,
    subjects: Vec<Link>,
    /// How many subjects are not listed.
    others: usize,
    condition: String,
    cause: String,
    advice: Vec<String>,
    draft: Option<String>,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, .. } = &viewing;
    let (rows, coverage) = (app.service.rows(view).await?, app.service.coverage(view).await?);
    let (incidents, flakes) = (app.service.incidents(view).await?, app.service.flakes(view).await?);
    let issues = app.service.issue_states(view).await?;
    let rolls = worklist::roll_call(&view.selection, &view.project.settings);
    let mut sections = vec![
        kernel_section(&coverage, links, "Never executed", Verdict::Never),
        kernel_section(&coverage, links, "Entered, not proven", Verdict::Partial),
        incident_section(&viewing, &incidents, "Divergent", Standing::Divergent),
        incident_section(&viewing, &incidents, "Failing", Standing::Failing),
        flake_section(&flakes, links),
        Section::new(
            "Known issues",
            "partial",
            issues.into_iter().filter_map(issue_line),
            links.page("/issues"),
        ),
        Section::new(
            "Jobs",
            "partial",
            rolls.iter().filter_map(|roll| job_line(roll, links)),
            links.page("/reports"),
        ),
        kernel_section(&coverage, links, "Only emulated", Verdict::Emulated),
        evidence_section(&coverage, links),
    ];
    sections.retain(|section| !section.lines.is_empty());
    if wants_markdown(&viewing)? {
        return Ok(viewing::markdown(as_markdown(&sections)));
    }

    let mut counts = Counts::default();
    counts.extend(view.selection.present().flat_map(|report| report.counts.iter()));
    let triaged = match incidents.iter().filter(|incident| incident.is_triaged).count() {
        0 => String::new(),
        count => format!(" · {} known or expected", plural(count, "incident")),
    };
    html(&FrontPage {
        frame: Frame::of_view(&viewing, "", "", "Worklist"),
        targets: describe_targets(&rolls, &coverage),
        totals: format!("{}: {counts}{triaged}", plural(rows.len(), "test")),
        sections,
        features: FeatureLine::all(&viewing, &coverage),
        has_kernels: !coverage.kernels.is_empty(),
        curl: view
            .whole
            .reports
            .is_empty()
            .then(|| curl_line(&viewing.visitor, &view.project.name)),
    })
}

impl Line {
    fn of_tests<'a>(names: impl Iterator<Item = &'a str> + Clone, links: &Links) -> Self {
        let count = names.clone().count();
        Self {
            count: plural(count, "test"),
            subjects: names
                .take(MOST_NAMES)
                .map(|name| Link::new(split_suite(name).1, links.test(name)))
                .collect(),
            others: count.saturating_sub(MOST_NAMES),
            ..Self::default()
        }
    }
}

impl Section {
    fn new(
        title: &'static str,
        tone: &'static str,
        mut lines: impl Iterator<Item = Line>,
        all: String,
    ) -> Self {
        let shown = lines.by_ref().take(MOST_LINES).collect();
        Self { title, tone, lines: shown, more: lines.next().map(|_| Link::new("See all", all)) }
    }
}

fn describe_targets(rolls: &[Roll], coverage: &Coverage) -> String {
    let count = |test: fn(&Roll) -> bool| rolls.iter().filter(|roll| test(roll)).count();
    let silent = match count(|roll| roll.is_silent) {
        0 => String::new(),
        silent => format!(" ({silent} silent)"),
    };
    let measured = coverage
        .fleet
        .live()
        .filter(|setup| setup.carries_evidence())
        .map(|setup| setup.target())
        .dedup();
    let (current, targets) = (count(|roll| roll.is_current), plural(rolls.len(), "target"));
    format!(
        "{current} of {targets} reported{silent} · {} with evidence of what ran",
        measured.count()
    )
}

fn kernel_section(
    coverage: &Coverage,
    links: &Links,
    title: &'static str,
    verdict: Verdict,
) -> Section {
    let line = |Gap { feature, cause, kernels }| {
        let (name, title) =
            feature.as_ref().map_or(("", "no feature"), |it| (it.name(), it.title()));
        let reason = kernels[0].ruling.reason.map_or("", |reason| reason.word());
        let href = match kernels[..] {
            [only] => links.kernel(only.kernel()),
            _ => links.to(
                "/kernels",
                &[("verdict", verdict.word()), ("reason", reason), ("feature", name)],
            ),
        };
        Line {
            count: plural(kernels.len(), "kernel"),
            subjects: vec![Link::new(title, href)],
            advice: advice::for_kernel(coverage, kernels[0]),
            cause,
            ..Line::default()
        }
    };
    let lines = worklist::gaps(coverage, verdict).into_iter().map(line);
    Section::new(title, verdict.word(), lines, links.to("/kernels", &[("verdict", verdict.word())]))
}

/// The incidents that are not triaged yet: those that split the targets, or those that do not.
fn incident_section(
    viewing: &Viewing,
    incidents: &[Incident],
    title: &'static str,
    standing: Standing,
) -> Section {
    let Viewing { view, links, .. } = viewing;
    let is_alike =
        |it: &Incident| it.cause.is_none() && it.tally.others == 0 && !it.tally.is_of_values;
    let open = incidents
        .iter()
        .filter(|it| !it.is_triaged && is_alike(it) == (standing == Standing::Failing));
    let lines = open.map(|incident| {
        let names = incident.tests.iter().map(|test| view.selection.names.name(*test));
        let when = incident.cause.as_ref().map(|cause| &cause.when);
        let rival = incident.cause.iter().flat_map(|cause| &cause.rivals).next();
        let notes = [
            rival.map(|rival| format!("{} fits as well", rival.when)),
            incident.stopped_early.then(|| "the search stopped early".to_owned()),
        ];
        Line {
            condition: when.map(ToString::to_string).unwrap_or_default(),
            cause: [incident.tally.describe(when.is_some())]
                .into_iter()
                .chain(notes.into_iter().flatten())
                .join("; "),
            draft: names.clone().next().map(|name| links.draft(name, when)),
            ..Line::of_tests(names, links)
        }
    });
    Section::new(title, "never", lines, links.to("/matrix", &[("standing", standing.word())]))
}

/// Flakes that a machine explains, and those that nothing does. A change is an incident, or a fix.
fn flake_section(flakes: &[Flake], links: &Links) -> Section {
    let mut groups = BTreeMap::<_, Vec<&Flake>>::new();
    for flake in flakes {
        let when = match &flake.nature {
            Nature::Machine { when, .. } => when.to_string(),
            Nature::Random => String::new(),
            Nature::Change { .. } => continue,
        };
        groups.entry((flake.kind(), when)).or_default().push(flake);
    }
    let lines = groups.into_iter().map(|((kind, condition), flakes)| {
        let targets = flakes.iter().map(|flake| &flake.target).sorted().dedup().collect_vec();
        let how =
            if kind == Kind::Machine { "depends on the machine drawn" } else { "comes and goes" };
        let names = flakes.iter().map(|flake| flake.test.as_str()).dedup();
        Line {
            condition,
            cause: format!("{how}, on {}", advice::some_of(&targets)),
            ..Line::of_tests(names, links)
        }
    });
    Section::new("Flaky", "partial", lines, links.page("/flakes"))
}

fn issue_line((issue, state): (&KnownIssue, State)) -> Option<Line> {
    let cause = match state {
        State::Active => return None,
        State::Stale => "stale: it no longer fails, so the issue can be closed",
        State::ClosedButFailing => "closed, but still failing",
    };
    Some(Line {
        count: plural(1, "issue"),
        subjects: vec![Link::to_issue(&issue.url)],
        condition: issue.when.as_ref().map(ToString::to_string).unwrap_or_default(),
        cause: cause.to_owned(),
        ..Line::default()
    })
}

fn job_line(roll: &Roll, links: &Links) -> Option<Line> {
    let last = roll.latest.envelope();
    let (cause, report) = match roll.outcome {
        _ if roll.is_silent => (format!("silent since {}", minute(last.started_at)), roll.latest),
        Some((Outcome::BuildError, report)) => ("build error".to_owned(), report),
        Some((Outcome::Timeout, report)) => ("timed out".to_owned(), report),
        Some((_, report)) => ("crashed".to_owned(), report),
        None if roll.is_current => return None,
        None => (
            format!("no report at this commit; its newest is at {}", last.short_commit()),
            roll.latest,
        ),
    };
    let subjects = vec![Link::new(&last.labels, links.report(report.header.id))];
    Some(Line { count: plural(1, "target"), subjects, cause, ..Line::default() })
}

/// What is not known well enough.
fn evidence_section(coverage: &Coverage, links: &Links) -> Section {
    let major = || coverage.kernels.iter().filter(|judged| !judged.kernel().minor);
    let unknown = || major().filter(|judged| judged.ruling.verdict == Verdict::Unknown);
    let unmeasured = unknown()
        .flat_map(|judged| coverage.targets(&judged.ruling))
        .sorted()
        .dedup()
        .collect_vec();
    let unknown_advice = (!unmeasured.is_empty())
        .then(|| format!("Upload a histogram of all tests from {}", advice::some_of(&unmeasured)));
    let lines = [
        (
            coverage.vanished.len(),
            "vanished",
            ("", ""),
            "the newest build no longer holds them",
            None,
        ),
        (
            major().filter(|it| it.ruling.stale).count(),
            "stale",
            ("stale", "true"),
            "the evidence is old, or the code has changed",
            None,
        ),
        (
            unknown().count(),
            "unknown",
            ("verdict", "unknown"),
            "a pass does not tell which code ran",
            unknown_advice,
        ),
    ];
    let lines = lines.into_iter().filter(|(count, ..)| *count > 0).map(
        |(count, word, filter, cause, advice)| Line {
            count: plural(count, "kernel"),
            subjects: vec![Link::new(word, links.to("/kernels", &[filter]))],
            cause: cause.to_owned(),
            advice: Vec::from_iter(advice),
            ..Line::default()
        },
    );
    Section::new("Not known", "unknown", lines, links.page("/kernels"))
}

fn as_markdown(sections: &[Section]) -> String {
    let rows = sections.iter().flat_map(|section| {
        section.lines.iter().map(|line| {
            let subjects = line.subjects.iter().map(|subject| code(&subject.text)).join(", ");
            vec![
                section.title.to_owned(),
                line.count.clone(),
                subjects,
                code(format!("{} {}", line.condition, line.cause).trim()),
                code(&line.advice.join("; ")),
            ]
        })
    });
    markdown::table(["list", "count", "what", "why", "next"].map(String::from).to_vec(), rows)
}
