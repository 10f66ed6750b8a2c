//! The form that waives a kernel. It adds a rule to the settings, or writes one to paste there.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use isacov_core::model::settings::Waiver;
use isacov_core::model::{Kernel, Role};

use super::feedback::Feedback;
use super::frame::{Frame, Link};
use crate::service::{find_kernel, require};
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::Viewing;

#[derive(Template)]
#[template(path = "waiver.html")]
struct WaiverPage<'a> {
    frame: Frame,
    kernel: Link,
    form: &'a Params,
    feedback: &'a Feedback,
    may_save: bool,
    /// The rule, if it was asked for instead of being saved.
    rule: Option<String>,
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let kernel = kernel(&viewing).await?;
    render(&viewing, &kernel, &Params::default(), None, &Feedback::default())
}

pub async fn submit(viewing: Viewing, body: String) -> Result<Response> {
    let Viewing { app, view, visitor, links, .. } = &viewing;
    let form = Params::parse(Some(&body));
    let is_saving = form.text("step") == "save";
    if is_saving {
        require(&visitor.access, Role::Admin, Some(&view.project.name))?;
    }
    let kernel = kernel(&viewing).await?;
    let waiver = match read(&viewing, &form) {
        Ok(waiver) => waiver,
        Err(feedback) => return render(&viewing, &kernel, &form, None, &feedback),
    };
    if !is_saving {
        return render(
            &viewing,
            &kernel,
            &form,
            Some(waiver.rule_for(&kernel)),
            &Feedback::default(),
        );
    }
    app.service.waive_kernel(&view.project, &kernel, &waiver, &visitor.access).await?;
    Ok(Redirect::to(&links.kernel(&kernel)).into_response())
}

async fn kernel(Viewing { app, view, params, .. }: &Viewing) -> Result<Kernel> {
    let coverage = app.service.coverage(view).await?;
    Ok(find_kernel(&coverage, &params.kernel("kernel")?)?.kernel().clone())
}

fn read(viewing: &Viewing, form: &Params) -> std::result::Result<Waiver, Feedback> {
    let reason = form.get("reason").ok_or_else(|| Feedback::invalid("reason", "Give a reason."))?;
    let no_date = |_| Feedback::invalid("until", "Give a date, such as 2027-06-01.");
    let until = form.text("until").trim().parse().map_err(no_date)?;
    let waiver = Waiver { reason: reason.trim().to_owned(), until };
    if viewing.app.service.has_ended(&waiver) {
        return Err(Feedback::invalid("until", "That day has passed."));
    }
    Ok(waiver)
}

fn render(
    Viewing { view, visitor, links, .. }: &Viewing,
    kernel: &Kernel,
    form: &Params,
    rule: Option<String>,
    feedback: &Feedback,
) -> Result<Response> {
    feedback.respond(&WaiverPage {
        frame: Frame::in_project(visitor, &view.project, links, "/kernels", "Waive a kernel"),
        kernel: Link::new(&kernel.name, links.kernel(kernel)),
        form,
        feedback,
        may_save: visitor.access.allows(Role::Admin, Some(&view.project.name)),
        rule,
    })
}
