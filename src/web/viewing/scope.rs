//! The parameters `line` and `covered_by`, which narrow a list to just what another page counted.

use isacov_core::model::KnownIssue;
use isacov_core::summary::worklist::Members;

use crate::service::{Error, Service, View};
use crate::web::Result;
use crate::web::params::Params;

pub struct Scope {
    pub members: Members,
    pub description: String,
}

impl Scope {
    pub async fn of(service: &Service, view: &View, params: &Params) -> Result<Option<Self>> {
        if let Some(id) = params.value("line")? {
            let worklist = service.worklist(view).await?;
            let item = worklist
                .item(id)
                .ok_or_else(|| gone("line", "the worklist no longer has this line"))?;
            let description = format!("{} · {item}", item.kind.title());
            return Ok(Some(Self { members: item.members.clone(), description }));
        }
        let Some(id) = params.value::<i64>("covered_by")? else { return Ok(None) };
        let issue = view.selection.known.issues.iter().find(|issue| issue.id == id);
        let issue = issue.ok_or_else(|| gone("covered_by", "there is no such known issue"))?;
        Ok(Some(Self {
            members: covered_by(service, view, issue).await?,
            description: format!("covered by {}", KnownIssue::short_name(&issue.url)),
        }))
    }
}

async fn covered_by(service: &Service, view: &View, issue: &KnownIssue) -> Result<Members> {
    let selection = &view.selection;
    Ok(if let Some(selector) = &issue.kernel {
        let coverage = service.coverage(view).await?;
        Members::of(coverage.kernels.iter().map(|it| it.id()).filter(|id| selector.matches(id)))
    } else if issue.leaks.is_empty() {
        let tests = selection.names.matching(&issue.tests);
        Members::of(tests.into_iter().map(|test| selection.names.name(test)))
    } else {
        Members::of(selection.leaks().iter().map(|it| it.id()).filter(|id| issue.is_about_leak(id)))
    })
}

fn gone(parameter: &str, why: &str) -> Error {
    Error::NotFound(format!("parameter `{parameter}`: {why}"))
}
