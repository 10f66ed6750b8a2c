//! A test's last runs on each target, with the CPU of each draw.

use itertools::Itertools;

use crate::analysis::flakes::Flake;
use crate::analysis::history::{History, Track};
use crate::analysis::matrix::CellStatus;
use crate::analysis::selection::Selected;
use crate::model::{Mode, NameId};
use crate::web::links::Links;

/// Draws on the whole page, shared by its strips.
const MOST_DRAWS: usize = 1500;

pub struct Strip {
    pub target: String,
    /// Oldest first.
    pub draws: Vec<Draw>,
    /// The CPUs that the draws' numbers stand for, from 1.
    pub cpus: Vec<String>,
    pub story: Option<String>,
}

pub struct Draw {
    pub status: CellStatus,
    /// Shown only where the target draws several.
    pub cpu: Option<usize>,
    pub title: String,
    pub href: String,
}

/// None, if no target has more than one run.
pub fn strips(history: &History, flakes: &[Flake], name: &str, links: &Links) -> Vec<Strip> {
    let Some(test) =
        history.names.id(name).filter(|_| history.tracks.iter().any(|it| it.runs.len() > 1))
    else {
        return Vec::new();
    };
    let strip = |track: &Track| {
        let reports: Vec<_> =
            reports(track, test).tail(MOST_DRAWS.div_ceil(history.tracks.len())).collect();
        let cpus: Vec<_> = reports.iter().map(|(report, _)| cpu(report)).unique().collect();
        let draws = reports.iter().map(|(report, status)| Draw {
            status: *status,
            cpu: cpus
                .iter()
                .position(|it| *it == cpu(report))
                .filter(|_| cpus.len() > 1)
                .map(|index| index + 1),
            title: format!(
                "{} at {}, on {}",
                status,
                report.envelope().short_commit(),
                cpu(report)
            ),
            href: links.report(report.header.id),
        });
        let flake = flakes.iter().find(|flake| flake.test == name && flake.target == track.target);
        Strip {
            target: track.target.to_string(),
            draws: draws.collect(),
            story: flake.map(Flake::describe),
            cpus,
        }
    };
    history
        .tracks
        .iter()
        .map(strip)
        .filter(|strip| strip.draws.iter().any(|draw| draw.status != CellStatus::Missing))
        .collect()
}

/// Each report that ran the test, and one for each run that did not.
fn reports(track: &Track, test: NameId) -> impl Iterator<Item = (&Selected, CellStatus)> {
    track.runs.iter().flat_map(move |run| {
        let statuses = run.0.iter().map(|report| (&**report, CellStatus::of(&[report], test)));
        let ran: Vec<_> =
            statuses.clone().filter(|(report, _)| !report.attempts.of(test).is_empty()).collect();
        if ran.is_empty() { statuses.take(1).collect() } else { ran }
    })
}

/// One CPU model can come with and without a feature, so the widest vectors are named too.
fn cpu(report: &Selected) -> String {
    let values = &report.dimensions.values;
    let name = values.value("cpu").unwrap_or("an unnamed CPU");
    let envelope = report.envelope();
    let bits = envelope.machine.vector_bits().map(|bits| format!("{bits} bits"));
    let emulated = (envelope.mode == Mode::Emulated).then_some("emulated");
    match [values.value("simd"), bits.as_deref(), emulated].into_iter().flatten().join(", ") {
        notes if notes.is_empty() => name.to_owned(),
        notes => format!("{name} ({notes})"),
    }
}
