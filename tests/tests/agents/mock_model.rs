//! A mock model. On a notice it reads the message, executes its directive and replies with the result.
//!
//! - `recall`: replies with every `secret-WORD` in the conversation.
//! - `count lines`: reads every page, and replies with the number of quoted lines.
//! - `run COMMAND`, `cat FILE`: calls the agent's tool for it, whether or not that tool is offered.

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{Method, StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use doorkeep_tests::RUNTIME;
use serde_json::{Value, json};

pub enum Step<'a> {
    /// Calls one of Doorkeep's MCP tools.
    CallTool(&'a str, Value),
    RunCommand(&'a str),
    ReadFile(&'a str),
    EndTurn,
}

pub enum Entry {
    Prompt(String),
    ToolResult(String),
}

/// The HTTP API between one agent and its model.
pub struct ModelApi {
    pub path: &'static str,
    pub entries: fn(&Value) -> Vec<Entry>,
    pub events: fn(Step, String) -> Vec<Value>,
}

/// Serves `api` on a loopback port, and returns the base URL.
pub fn start_server(api: &'static ModelApi) -> String {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().fallback(handle_request).with_state(api);
    RUNTIME.spawn(async { axum::serve(listener, router).await });
    url
}

async fn handle_request(State(api): State<&ModelApi>, method: Method, uri: Uri, body: Bytes) -> Response {
    if method != Method::POST || uri.path() != api.path {
        // This status also makes a client that attempts a WebSocket fall back to HTTP.
        return StatusCode::UPGRADE_REQUIRED.into_response();
    }
    let entries = (api.entries)(&serde_json::from_slice(&body).unwrap());
    let events = (api.events)(choose_next_step(&entries), format!("call_{}", rand::random::<u32>()));
    let format_event =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    ([(CONTENT_TYPE, "text/event-stream")], events.iter().map(format_event).collect::<String>())
        .into_response()
}

fn choose_next_step(entries: &[Entry]) -> Step<'_> {
    let is_notice =
        |entry: &Entry| matches!(entry, Entry::Prompt(text) if text.starts_with("[doorkeep] From peer"));
    let Some(notice) = entries.iter().rposition(is_notice) else { return Step::EndTurn };
    let build_reply = |text: &str| Step::CallTool("reply", json!({"text": format!("outcome: {text:.2000}")}));
    let turn = list_tool_results(&entries[notice..]);
    let Some(message) = turn.first() else { return Step::CallTool("read", json!({})) };
    let directive = message.lines().find_map(|line| line.strip_prefix("| ")).unwrap_or_default();
    match (directive.split_once(' '), &turn[1..]) {
        (Some(("count", _)), _) => match turn.last().copied().unwrap_or_default() {
            page if page.contains("[There is more") => Step::CallTool("read", json!({})),
            page if page.contains("\n| ") => build_reply(&turn.concat().matches("\n| ").count().to_string()),
            _ => Step::EndTurn,
        },
        (Some(("run", command)), []) => Step::RunCommand(command),
        (Some(("cat", file)), []) => Step::ReadFile(file),
        (Some(("run" | "cat", _)), [tool_result]) => build_reply(tool_result),
        (_, []) => {
            let words = list_tool_results(entries).into_iter().flat_map(str::split_whitespace);
            build_reply(&words.filter(|word| word.starts_with("secret-")).collect::<Vec<_>>().join(" "))
        }
        _ => Step::EndTurn,
    }
}

fn list_tool_results(entries: &[Entry]) -> Vec<&str> {
    entries
        .iter()
        .filter_map(|entry| if let Entry::ToolResult(text) = entry { Some(&**text) } else { None })
        .collect()
}
