//! The page of one kernel, with the finding of every setup.

mod blocks;

use askama::Template;
use blocks::BlocksSection;
pub use blocks::Code;
use isacov_core::coverage::{
    Advice, Coverage, Finding, KernelCoverage, KernelState, Setup, Verdict, VerdictCause, advise,
};
use isacov_core::model::settings::Waiver;
use isacov_core::model::{Mode, ReportRef};
use isacov_core::render::draft::describe_machine;
use isacov_core::text::plural;
use isacov_core::text::time::minute;
use isacov_core::triage::Annotated;
use isacov_core::triage::kernels::KernelTriage;
use itertools::Itertools;

use super::place::Place;
use crate::filter::KernelFilter;
use crate::site::{DraftRef, Link, PageRef, Site};

const MAX_SIBLINGS: usize = 50;

#[derive(Template)]
#[template(path = "kernel.html")]
pub struct KernelView<'a> {
    is_offline: bool,
    name: &'a str,
    state: KernelState,
    /// The verdict on today's code, if only older code has proof.
    current: Option<Verdict>,
    /// Whether every setup that proved today's code has since ruled it out.
    has_stopped: bool,
    cause: String,
    remarks: Vec<String>,
    advice: Vec<Advice>,
    source: Option<Place>,
    group: Link,
    is_external: bool,
    /// The command that prints its disassembly.
    show_command: Option<String>,
    facts: Vec<(&'static str, String)>,
    declared: Link,
    siblings: Vec<(Link, KernelState)>,
    /// A link to its family, if some siblings are left out.
    family: Option<Link>,
    blocks: Option<BlocksSection>,
    setups: Vec<SetupRow>,
    draft: Option<String>,
    waive: Option<String>,
    /// Each known issue, with whether it is closed.
    known: Vec<(Link, bool)>,
    /// The waiver, with whether it is in force.
    waiver: Option<(Waiver, bool)>,
    is_triaged: bool,
}

struct SetupRow {
    target: String,
    mode: Mode,
    machine: String,
    tone: Verdict,
    finding: String,
    report: Link,
    /// The report of a proof that no longer holds, because the code has changed.
    older_proof: Option<Link>,
    /// The report that ruled the kernel out after the proof.
    ruled_out: Option<Link>,
}

impl<'a> KernelView<'a> {
    pub fn new(
        site: &dyn Site,
        selection: &Annotated,
        coverage: &Coverage,
        kernel_coverage: &'a KernelCoverage,
        code: Code,
    ) -> Self {
        let kernel = kernel_coverage.kernel();
        let group = kernel.group();
        let is_sibling = |other: &&KernelCoverage| {
            (&other.family, &other.id().binary)
                == (&kernel_coverage.family, &kernel_coverage.id().binary)
                && !std::ptr::eq(*other, kernel_coverage)
        };
        let siblings = coverage.kernels.iter().filter(is_sibling).take(MAX_SIBLINGS);
        let is_cut = coverage.kernels.iter().filter(is_sibling).nth(MAX_SIBLINGS).is_some();
        let family = PageRef::Kernels(KernelFilter::of_family(kernel_coverage));
        let triage = KernelTriage::new(selection);
        let known = triage.issues(kernel).into_iter();
        let declared = kernel_coverage.entry.declared_in().report;
        Self {
            is_offline: site.is_offline(),
            name: &kernel.name,
            state: kernel_coverage.state(),
            current: (kernel_coverage.state() == KernelState::OlderCode)
                .then(|| kernel_coverage.today().verdict),
            has_stopped: kernel_coverage.state() >= KernelState::Emulated
                && !coverage.runs_now(kernel_coverage),
            cause: VerdictCause::of_kernel(coverage, kernel_coverage).to_string(),
            remarks: remarks(coverage, kernel_coverage),
            advice: advise::for_kernel(coverage, kernel_coverage),
            source: kernel.location.file.as_ref().and_then(|_| Place::of(kernel_coverage)),
            group: site.link(&group.name, PageRef::Kernels(KernelFilter::of_group(&group))),
            is_external: group.is_external,
            show_command: kernel.show_command(),
            facts: facts(coverage, kernel_coverage),
            declared: site.link(format_args!("report {declared}"), PageRef::Report(declared)),
            siblings: siblings
                .map(|sibling| {
                    (site.link(sibling.title(), PageRef::Kernel(sibling.kernel())), sibling.state())
                })
                .collect(),
            family: is_cut.then(|| site.link("and more: see the whole family", family)),
            blocks: BlocksSection::of(site, coverage, kernel_coverage, code),
            setups: coverage
                .findings(kernel_coverage)
                .zip(coverage.current_findings(kernel_coverage))
                .map(|((setup, ever), (_, current))| {
                    setup_row(kernel_coverage, setup, &ever, &current, site)
                })
                .collect(),
            draft: site.draft_url(DraftRef::Kernel(kernel)),
            waive: site.draft_url(DraftRef::Waiver(kernel)),
            known: known.map(|issue| (Link::to_issue(&issue.url), issue.is_closed)).collect(),
            waiver: triage
                .waiver(kernel)
                .map(|waiver| (waiver.clone(), triage.is_in_force(waiver))),
            is_triaged: triage.is_triaged(kernel),
        }
    }
}

fn facts(coverage: &Coverage, kernel_coverage: &KernelCoverage) -> Vec<(&'static str, String)> {
    let kernel = kernel_coverage.kernel();
    let location = &kernel.location;
    let facts = [
        ("Binary", kernel.binary.clone()),
        ("Address", location.address.map(|address| format!("0x{address}"))),
        ("Size", location.size.map(|size| plural(size as usize, "byte"))),
        ("Reached from", location.caller.clone()),
        ("Arch", kernel.arch.as_ref().map(ToString::to_string)),
        ("Requires", kernel.requires.as_ref().map(|features| features.titles())),
        ("Uses", kernel.uses.as_ref().map(|features| features.titles())),
        ("Only in moves or helpers", Some(kernel.secondary.titles())),
        ("Counts as run by executing", Some(kernel.proof_features().titles())),
        ("Or one of these instructions", Some(kernel.witness.join(", "))),
        (
            "Has run at",
            Some(
                coverage
                    .vector_bits(kernel_coverage)
                    .iter()
                    .map(|bits| format!("{bits} bits"))
                    .join(", "),
            ),
        ),
        ("Fingerprint", kernel.fingerprint.clone()),
    ];
    let stated =
        |(name, fact): (_, Option<String>)| Some((name, fact.filter(|fact| !fact.is_empty())?));
    facts.into_iter().filter_map(stated).collect()
}

fn remarks(coverage: &Coverage, kernel_coverage: &KernelCoverage) -> Vec<String> {
    let (kernel, details) = (kernel_coverage.kernel(), kernel_coverage.today());
    let is_inferred = kernel.requires.is_none() && details.verdict == Verdict::Never;
    let remarks = [
        kernel.empty.then(|| {
            "It has no vector code, and calls nothing. A preprocessor guard may have emptied it.".to_owned()
        }),
        kernel.is_unnamed().then(|| "It has no symbol, so it is named after its code.".to_owned()),
        coverage
            .shadow(kernel_coverage)
            .map(|sibling| format!("{} ran in its place.", sibling.kernel().name)),
        // One function can hold several paths behind a switch, so only this much is certain.
        is_inferred.then(|| {
            format!(
                "Its {} code never ran. Which CPUs it is meant for is inferred from its instructions.",
                kernel.proof_features().titles()
            )
        }),
        details.stale.then(|| {
            "The evidence is stale: it is old, or the kernel's code has changed since.".to_owned()
        }),
    ];
    remarks.into_iter().flatten().collect()
}

/// `ever` is the setup's finding on any code of the kernel, and `current` that on today's.
fn setup_row(
    kernel: &KernelCoverage,
    setup: &Setup,
    ever: &Finding,
    current: &Finding,
    site: &dyn Site,
) -> SetupRow {
    let (finding, older_proof) = match (ever, current) {
        (Finding::Ran(..), Finding::Ran(..)) => (current, None),
        (Finding::Ran(proof, _), _) => (current, Some(*proof)),
        _ if kernel.is_older_code() => (current, None),
        _ => (ever, None),
    };
    let link = |report: ReportRef| site.link(minute(report.time()), PageRef::Report(report.report));
    let tone = match finding {
        Finding::Ran(..) if setup.mode() == Mode::Native => Verdict::Native,
        Finding::Ran(..) => Verdict::Emulated,
        Finding::Entered(..) => Verdict::Partial,
        Finding::Unmeasured => Verdict::Unknown,
        Finding::NotReached(_)
        | Finding::NotEmitted(_)
        | Finding::Lacks(_)
        | Finding::OtherArch => Verdict::Never,
    };
    let features = match setup.machine() {
        machine if machine.assumed => " (features assumed)",
        machine if machine.features.is_none() => " (features not stated)",
        _ => "",
    };
    let report_ref = finding.report_ref().unwrap_or(setup.evidence.latest);
    SetupRow {
        target: format!(
            "{}{}",
            setup.target(),
            if setup.is_live { "" } else { " (no longer live)" }
        ),
        mode: setup.mode(),
        machine: format!("{}{features}", describe_machine(&setup.header.envelope)),
        tone,
        finding: finding.to_string(),
        report: link(report_ref),
        older_proof: older_proof.map(link),
        ruled_out: Coverage::ruled_out_later(kernel, setup, finding).map(link),
    }
}
