//! The daemon's routes. All of them only read.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::metrics;
use crate::status::StatusBoard;

/// Answers `/healthz`, `/readyz`, `/status` and `/metrics` from the board, until the listener fails.
pub async fn serve(listener: TcpListener, board: Arc<StatusBoard>) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/status", get(status))
        .route("/metrics", get(scrape));
    axum::serve(listener, routes.with_state(board)).await
}

async fn ready(State(board): State<Arc<StatusBoard>>) -> impl IntoResponse {
    if board.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready: see /status\n")
    }
}

async fn status(State(board): State<Arc<StatusBoard>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], fitout_spec::escape_json(&board.status().to_string()))
}

async fn scrape(State(board): State<Arc<StatusBoard>>) -> impl IntoResponse {
    let text = board.metrics().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    text.map(|text| ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}
