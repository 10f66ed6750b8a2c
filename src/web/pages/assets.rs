use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use isacov_core::model::digest_json;
use isacov_views::html::{ICON, STYLESHEET};

const FILES: [(&str, &str, &str); 3] = [
    ("isacov.css", "text/css; charset=utf-8", STYLESHEET),
    ("isacov.js", "text/javascript; charset=utf-8", include_str!("../../../static/isacov.js")),
    ("icon.svg", "image/svg+xml", ICON),
];

/// A hash that goes in each file's URL, so that browsers may cache the files until they change.
pub static VERSION: LazyLock<String> = LazyLock::new(|| digest_json(&FILES)[..8].to_owned());

pub async fn file(Path(name): Path<String>) -> Response {
    let Some((_, content_type, content)) = FILES.into_iter().find(|(known, ..)| *known == name)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    (
        [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "public, max-age=31536000")],
        content,
    )
        .into_response()
}
