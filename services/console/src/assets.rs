//! The files of `page/`, embedded in the binary. They contain no data, so they need no login.

use axum::{Router, routing::get};
use http::header::CONTENT_TYPE;
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "page"]
struct Assets;

/// Serves `index.html` at `/`, and every other file at its path in `page/`.
pub fn build_routes() -> Router {
    let files = Assets::iter().filter_map(|name| Some((Assets::get(&name)?, name)));
    files.fold(Router::new(), |routes, (file, name)| {
        let (path, content_type) = match &*name {
            "index.html" => ("/".to_owned(), "text/html; charset=utf-8"),
            _ => (format!("/{name}"), file.metadata.mimetype()),
        };
        routes.route(&path, get(([(CONTENT_TYPE, content_type.to_owned())], file.data)))
    })
}
