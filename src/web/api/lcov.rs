use axum::http::header;
use axum::response::{IntoResponse, Response};
use isacov_core::render::lcov::Tracefile;

use crate::service::compute;
use crate::web::Result;
use crate::web::viewing::Viewing;

pub async fn lcov(viewing: Viewing) -> Result<Response> {
    let service = &viewing.app.service;
    let coverage = service.coverage(&viewing.view).await?;
    let mut filter = viewing.kernel_filter()?;
    // The files of dependencies are not in the repository.
    filter.is_external.get_or_insert(false);
    let blocks = filter.apply(&coverage).into_iter().filter_map(|kernel| kernel.blocks.as_ref());
    let with_lines = blocks.flat_map(|blocks| &blocks.builds).filter(|build| build.has_lines());
    let hashes = with_lines.map(|build| build.summary().table).collect();
    let tables = service.block_tables(viewing.view.project.id, hashes).await?;
    let render = move || Tracefile::of(&filter.apply(&coverage), &tables).to_string();
    let tracefile = compute(render).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], tracefile).into_response())
}
