//! Every route of the API. The router and the OpenAPI document are both made from this.

use std::sync::LazyLock;

use axum::Json;
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use isacov_core::coverage::{KernelState, Reason};
use isacov_core::model::{Mode, Outcome, Role};
use isacov_core::summary;
use isacov_core::triage::rows::Standing;
use isacov_core::triage::{flake_pattern, never_ran};
use isacov_views::json;
use serde_json::{Map, Value};

use super::route::{Parameter, Route, parameter};
use super::{
    comparison, divergences, fleet, gaps, incidents, issues, kernels, lcov, leaks, matrix, methods,
    openapi, projects, reports, tokens, upload, values, worklist,
};
use crate::web::paging::Page;
use crate::web::viewing::Format;
use crate::web::{App, badge, feed};

const SELECTION: &[Parameter] = &[
    parameter::<String>("commit", "A commit, or a unique prefix of one"),
    parameter::<String>("branch", "A branch; by default, the default one"),
    parameter::<u64>("pr", "A pull request"),
    parameter::<String>("where", "A condition that reports must match"),
    parameter::<i64>("at", "Only the reports that the project had at this revision"),
];
const PAGING: &[Parameter] = &[
    parameter::<String>("q", "A substring or glob of the name"),
    parameter::<u16>("limit", "From 1 to 10,000; by default 100"),
    parameter::<String>("cursor", "The `next` of the page before"),
];
const ENVELOPE: &[Parameter] = &[
    parameter::<String>("commit", "Required, unless a file states it"),
    parameter::<String>("branch", "The branch"),
    parameter::<u64>("pr", "The pull request"),
    parameter::<String>("run", "The CI run, shared by its shards and retries"),
    parameter::<String>("key", "Makes a repeat of the upload harmless"),
    parameter::<String>("url", "A link to the job"),
    parameter::<String>(
        "ancestors",
        "Commits that the tested tree contains, nearest first, between commas",
    ),
    parameter::<String>(
        "source_url",
        "A link to the repository's files, with {commit}, {file} and {line} in it",
    ),
    parameter::<String>("shard", "Such as 2/4"),
    parameter::<String>("started_at", "A time such as 2026-12-25T10:00:00Z"),
    parameter::<String>("label.KEY", "A label, for any KEY"),
    parameter::<String>("fact.KEY", "A fact about the machine, for any KEY"),
    parameter::<String>("arch", "The machine's arch"),
    parameter::<String>("cpu", "The machine's CPU"),
    parameter::<String>("features", "All of its features, between commas"),
    parameter::<String>("disabled", "Those that were switched off, between commas"),
    parameter::<Mode>("mode", "How the tests ran"),
    parameter::<String>("emulator", "The emulator's command line"),
    parameter::<Outcome>("outcome", "How the job ended"),
];
const FORMAT: Parameter = parameter::<Format>("format", "The form of the answer");
const NEW_OR_REPEATED: &[StatusCode] = &[StatusCode::CREATED, StatusCode::OK];

pub fn routes() -> Vec<Route> {
    [server(), results(), coverage(), triage()].into_iter().flatten().collect()
}

async fn openapi_document() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::document(&routes()));
    Json(&DOCUMENT)
}

fn in_project<T: 'static>(
    method: Method,
    path: &str,
    handler: impl Handler<T, App>,
    summary: &'static str,
) -> Route {
    Route::new(method, &format!("/projects/{{project}}{path}"), handler, summary)
}

fn list<T: 'static>(path: &str, handler: impl Handler<T, App>, summary: &'static str) -> Route {
    in_project(Method::GET, path, handler, summary).with(SELECTION).with(PAGING)
}

fn server() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/openapi.json", openapi_document, "This document")
            .gives::<Map<String, Value>>(),
        Route::new(Method::GET, "/projects", projects::list, "The projects that you may read")
            .gives::<Page<projects::ProjectItem>>(),
        in_project(Method::DELETE, "", projects::delete, "Delete a project, with its tokens")
            .needs(Role::Admin),
        in_project(Method::GET, "/settings", projects::settings, "The project's isacov.toml")
            .needs(Role::Admin)
            .gives_text("text/plain"),
        in_project(
            Method::PUT,
            "/settings",
            projects::put_settings,
            "Replace the project's isacov.toml",
        )
        .needs(Role::Admin)
        .takes_as::<String>("text/plain")
        .gives::<projects::Warnings>(),
        Route::new(Method::GET, "/tokens", tokens::list, "The tokens that you manage")
            .needs(Role::Admin)
            .gives::<Page<tokens::TokenItem>>(),
        Route::new(Method::POST, "/tokens", tokens::create, "Make a token")
            .needs(Role::Admin)
            .takes::<tokens::TokenRequest>()
            .gives::<tokens::NewToken>(),
        Route::new(Method::DELETE, "/tokens/{id}", tokens::revoke, "Revoke a token")
            .needs(Role::Admin),
    ]
}

fn results() -> Vec<Route> {
    vec![
        in_project(
            Method::POST,
            "/reports",
            upload::upload,
            "Upload a report, or a tool's own files",
        )
        .needs(Role::Upload)
        .with(ENVELOPE)
        .takes::<Map<String, Value>>()
        .takes_as::<String>("application/octet-stream")
        .takes_as::<Map<String, Value>>("multipart/form-data")
        .statuses(NEW_OR_REPEATED)
        .gives::<upload::ReceiptItem>(),
        list("/reports", reports::list, "The reports of a selection")
            .with(&[parameter::<bool>("all", "List the whole project, newest first")])
            .gives::<Page<reports::ReportItem>>(),
        in_project(Method::GET, "/reports/{id}", reports::one, "One report")
            .gives::<reports::FullReportItem>(),
        in_project(
            Method::GET,
            "/reports/{id}/files/{part}",
            reports::file,
            "A file as it was uploaded",
        )
        .gives_text("application/octet-stream"),
        list("/matrix", matrix::matrix, "Tests against any dimensions")
            .with(&[
                parameter::<String>(
                    "cols",
                    "Dimensions, between commas; by default, a column for each target",
                ),
                parameter::<Standing>("standing", "Only tests with this standing"),
                parameter::<String>("suite", "Only the tests of this suite"),
                parameter::<String>("tests", "Only the tests whose whole name matches this glob"),
                FORMAT,
            ])
            .gives::<matrix::MatrixAnswer>()
            .gives_text("text/markdown")
            .gives_text("text/csv"),
        list("/divergences", divergences::divergences, "Tests on which targets disagree")
            .gives::<Page<json::DivergenceItem>>(),
        in_project(
            Method::GET,
            "/values",
            values::values,
            "The whole values of one test's attempts",
        )
        .with(SELECTION)
        .with(&PAGING[1..])
        .with(&[parameter::<String>("test", "The test; required")])
        .gives::<Page<values::ValuesItem>>(),
        list("/incidents", incidents::incidents, "Tests that share a cause")
            .gives::<Page<incidents::IncidentItem>>(),
        list("/flakes", incidents::flakes, "Tests that both pass and fail on one target")
            .with(&[parameter::<flake_pattern::Kind>("kind", "Only flakes of this kind")])
            .gives::<Page<incidents::FlakeItem>>(),
        list("/compare", comparison::compare, "What a commit or a pull request changed")
            .with(&[
                parameter::<String>("head", "The same as `commit`"),
                parameter::<String>(
                    "base",
                    "A commit; by default, the nearest ancestor with reports on the default branch",
                ),
                parameter::<summary::comparison::Kind>("kind", "Only changes of this kind"),
                FORMAT,
            ])
            .gives::<comparison::ComparisonAnswer>()
            .gives_text("text/markdown"),
    ]
}

fn coverage() -> Vec<Route> {
    vec![
        list("/kernels", kernels::kernels, "Each kernel's verdict")
            .with(&[
                parameter::<String>("verdict", "Only these verdicts, between commas"),
                parameter::<String>(
                    "feature",
                    "Only kernels with one of these features, between commas",
                ),
                parameter::<Reason>("reason", "Only verdicts with this reason"),
                parameter::<KernelState>(
                    "kernel_state",
                    "Only kernels in this state, as pages count them",
                ),
                parameter::<String>(
                    "level",
                    "Only kernels in this column of the map, such as x86-64-v3",
                ),
                parameter::<String>("headline", "Only kernels whose newest feature is this one"),
                parameter::<bool>("stale", "Only stale verdicts, or only fresh ones"),
                parameter::<bool>(
                    "older_code",
                    "Only kernels whose proof is all of older code, or only the others",
                ),
                parameter::<bool>(
                    "partly_run",
                    "Only kernels that ran while some of their blocks did not, or only the others",
                ),
                parameter::<String>(
                    "group",
                    "Only kernels of this crate, package, source folder or binary",
                ),
                parameter::<bool>(
                    "external",
                    "Only the kernels of dependencies, or only the others",
                ),
            ])
            .gives::<kernels::KernelsAnswer>(),
        in_project(Method::GET, "/lcov", lcov::lcov, "The kernels' lines, as an LCOV tracefile")
            .with(SELECTION)
            .with(&[
                parameter::<String>("q", "A substring or glob of the kernels' names"),
                parameter::<String>(
                    "feature",
                    "Only kernels with one of these features, between commas",
                ),
                parameter::<bool>("external", "The kernels of dependencies instead"),
            ])
            .gives_text("text/plain"),
        list(
            "/leaks",
            leaks::leaks,
            "Instructions that executed although their feature was masked",
        )
        .with(&[
            parameter::<String>("binary", "Only the leaks in this binary"),
            parameter::<String>("feature", "Only the leaks of this feature"),
        ])
        .gives::<Page<json::LeakItem>>(),
        list("/features", kernels::features, "Each feature's verdict")
            .gives::<Page<json::FeatureItem>>(),
        list("/methods", methods::methods, "Each feature of each method that a JIT compiled")
            .with(&[
                parameter::<String>("feature", "Only these features, separated by commas"),
                parameter::<isacov_core::model::JitState>("state", "Only those in this state"),
            ])
            .gives::<Page<json::MethodItem>>(),
        list("/trend", kernels::trend, "Kernels by verdict at each commit")
            .gives::<kernels::TrendAnswer>(),
        in_project(Method::GET, "/badge.svg", badge::badge, "A badge of the kernels' verdicts")
            .with(SELECTION)
            .gives_text("image/svg+xml"),
        in_project(Method::GET, "/events.atom", feed::feed, "What was new on the default branch")
            .gives_text(feed::MEDIA_TYPE),
        list("/vacuous", gaps::vacuous, "Passes that did not run what they claim")
            .gives::<gaps::VacuousAnswer>(),
        list("/never-ran", gaps::never_ran, "Tests that ran nowhere")
            .with(&[parameter::<never_ran::Reason>("reason", "Only those with this reason")])
            .gives::<Page<gaps::NeverRanItem>>(),
        list("/test-kernels", gaps::test_kernels, "The kernels that one test ran")
            .with(&[parameter::<String>("test", "The test; required")])
            .gives::<Page<gaps::ReachedItem>>(),
        list("/fleet", fleet::fleet, "What each job offers, and what none does")
            .gives::<fleet::FleetAnswer>(),
    ]
}

fn triage() -> Vec<Route> {
    let issue_route = |route: Route| {
        route
            .needs(Role::Triage)
            .with(SELECTION)
            .takes::<issues::IssueRequest>()
            .statuses(NEW_OR_REPEATED)
    };
    vec![
        list("/worklist", worklist::worklist, "What needs attention, as on the front page")
            .with(&[
                parameter::<summary::worklist::Kind>("kind", "Only items of this kind"),
                FORMAT,
            ])
            .gives::<worklist::WorklistAnswer>()
            .gives_text("text/markdown"),
        in_project(Method::GET, "/issue-draft", issues::draft, "The draft of an issue")
            .with(SELECTION)
            .with(&[
                parameter::<Vec<String>>("test", "The tests that it is about"),
                parameter::<String>("kernel", "Or the kernel"),
                parameter::<String>("binary", "The kernel's binary, where its name is ambiguous"),
                parameter::<String>("arch", "Likewise its arch"),
                parameter::<String>(
                    "leak",
                    "Or the function that leaks, or a glob; `binary` narrows it too",
                ),
                parameter::<String>("feature", "The feature that leaks"),
                parameter::<String>("when", "The condition under which the tests fail"),
                parameter::<String>("tracker", "A tracker of the settings"),
                parameter::<String>("repo", "Or a GitHub repository"),
            ])
            .gives::<issues::DraftItem>(),
        issue_route(in_project(Method::POST, "/issues", issues::file, "File an issue on GitHub"))
            .gives::<issues::Filed>(),
        issue_route(in_project(
            Method::POST,
            "/known-issues",
            issues::link,
            "Record an issue that exists",
        ))
        .gives::<issues::IssueItem>(),
        list("/known-issues", issues::known, "The known issues").gives::<Page<issues::IssueItem>>(),
        in_project(Method::DELETE, "/known-issues/{id}", issues::forget, "Forget a known issue")
            .needs(Role::Triage),
        in_project(Method::DELETE, "/reports/{id}", reports::withdraw, "Withdraw a report")
            .needs(Role::Triage),
        in_project(
            Method::POST,
            "/targets/retire",
            projects::retire,
            "Retire a target until it reports again",
        )
        .needs(Role::Triage)
        .takes::<projects::Target>()
        .statuses(&[StatusCode::NO_CONTENT]),
        in_project(Method::GET, "/actions", projects::actions, "Who changed what, newest first")
            .needs(Role::Read)
            .with(&PAGING[1..])
            .gives::<Page<projects::ActionItem>>(),
    ]
}
