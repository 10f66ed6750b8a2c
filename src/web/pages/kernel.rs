use axum::response::Response;
use isacov_views::html::kernel::{Code, KernelView};

use super::frame::{Frame, Framed, html};
use crate::service::{Subject, Topic, find_kernel};
use crate::web::Result;
use crate::web::viewing::{self, Viewing};

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let coverage = app.service.coverage(view).await?;
    let judged = find_kernel(&coverage, &params.kernel("name")?)?;
    if viewing.wants_markdown()? {
        let link = viewing.permalink(|links| links.kernel(judged.kernel()));
        let topic = Topic { subject: Subject::Kernel(params.kernel("name")?), when: None };
        return Ok(viewing::markdown(app.service.draft(view, &topic, &link).await?.body()));
    }
    let tables = app.service.tables_of(view.project.id, judged).await?;
    let hashes = Code::texts_to_read(judged, &tables);
    let texts = app.service.source_texts(view.project.id, &hashes).await?;
    let code = Code { tables: &tables, texts: &texts };
    html(&Framed {
        frame: Frame::of_view(&viewing, "/kernel", "/kernels", &judged.kernel().name),
        content: KernelView::new(links, &view.unfiltered, &coverage, judged, code),
    })
}
