//! instar's HTTP routes. They call the same operations as the RPCs.

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Query, State, rejection::QueryRejection},
    routing::{get, post},
};
use doorkeep_domain::SessionId;
use doorkeep_proto::session::v1::{Platform, Session, SessionStatus};
use doorkeep_rpc::{http::HttpError, status::invalid_argument};
use doorkeep_tmux::Name;
use http::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tonic::Status;

use super::convert::{encode_restart_result, encode_session};
use crate::{
    context::ServiceContext,
    error::SessionError,
    manager::{SessionManager, queries, refresh},
    model::{record::SessionRecord, refresh::RefreshRequest},
};

/// Fits a follow-up prompt of 500,000 characters, each with the longest JSON escape.
const MAX_BODY_BYTES: usize = 8 << 20;
const STATUSES: [&str; 5] = ["starting", "running", "completed", "failed", "killed"];

type HttpResult = Result<(StatusCode, Json<Value>), HttpError>;

pub fn create_router(manager: SessionManager) -> Router {
    Router::new()
        .route("/health", get(async || Json(json!({"status": "ok"}))))
        .route("/sessions", get(list_sessions))
        .route("/sessions/refresh", post(refresh_session))
        .route("/sessions/refreshes/{id}", get(get_refresh))
        .route("/sessions/restart-all", post(restart_all))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(manager)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestBody {
    session_name: String,
    exclude_session: Option<String>,
    follow_up_prompt: String,
    reason: String,
    fresh: bool,
    force: bool,
}

async fn refresh_session(
    State(manager): State<SessionManager>,
    caller: Option<Extension<Name>>,
    body: Bytes,
) -> HttpResult {
    let RequestBody { session_name, follow_up_prompt, reason, fresh, force, .. } = parse_body(&body)?;
    validate_tmux_name("sessionName", &session_name)?;
    let request = RefreshRequest {
        tmux_name: session_name.clone(),
        is_fresh: fresh,
        is_forced: force,
        reason,
        follow_up_prompt,
        ..RefreshRequest::default()
    };
    let refresh =
        refresh::refresh_session(&manager, request, caller.as_deref()).await.map_err(to_http_status)?;
    respond_accepted(json!({
        "ok": true,
        "message": "Refresh scheduled",
        "sessionName": session_name,
        "fresh": fresh,
        "refreshId": refresh.map(|refresh| refresh.id),
    }))
}

#[derive(Deserialize)]
struct WaitQuery {
    #[serde(default)]
    wait: bool,
}

async fn get_refresh(
    State(manager): State<SessionManager>,
    caller: Option<Extension<Name>>,
    Path(id): Path<String>,
    query: Result<Query<WaitQuery>, QueryRejection>,
) -> HttpResult {
    let refresh = refresh::get_refresh(&manager.context, &id, read_query(query)?.wait, caller.as_deref());
    let refresh = refresh.await.map_err(to_http_status)?;
    let state = <&str>::from(refresh.state);
    Ok((
        StatusCode::OK,
        Json(json!({
            "refreshId": id,
            "sessionName": refresh.tmux_name,
            "state": state,
            "cause": refresh.cause,
            "causeCode": refresh.cause_code.map(<&str>::from),
        })),
    ))
}

async fn restart_all(State(manager): State<SessionManager>, body: Bytes) -> HttpResult {
    let RequestBody { exclude_session, follow_up_prompt, reason, force, .. } = parse_body(&body)?;
    exclude_session.as_deref().map(|name| validate_tmux_name("excludeSession", name)).transpose()?;
    let template = RefreshRequest { reason, is_forced: force, follow_up_prompt, ..RefreshRequest::default() };
    let outcomes =
        refresh::restart_all(&manager, template, exclude_session.as_deref().unwrap_or_default()).await;
    let results = Vec::from_iter(outcomes.map_err(to_http_status)?.into_iter().map(encode_restart_result));
    let scheduled: Vec<_> =
        results.iter().filter(|result| result.code.is_empty()).map(|result| &result.tmux_session).collect();
    let entries = results.iter().map(|result| match result.code.as_str() {
        "" => json!({"sessionName": result.tmux_session, "refreshId": result.refresh_id}),
        code => json!({"sessionName": result.tmux_session, "code": code, "error": result.error}),
    });
    respond_accepted(json!({
        "ok": true,
        "message": "Bulk restart scheduled",
        "scheduled": scheduled,
        "count": scheduled.len(),
        "skipped": results.len() - scheduled.len(),
        "results": entries.collect::<Vec<_>>(),
    }))
}

#[derive(Deserialize)]
struct ListQuery {
    status: Option<String>,
    include: Option<String>,
}

async fn list_sessions(
    State(manager): State<SessionManager>,
    filter: Result<Query<ListQuery>, QueryRejection>,
) -> HttpResult {
    let filter = read_query(filter)?;
    if filter.status.as_deref().is_some_and(|status| !STATUSES.contains(&status)) {
        return Err(invalid_argument("status", format!("it is one of {}", STATUSES.join(", "))).into());
    }
    let records = if filter.status.is_none() && filter.include.as_deref() != Some("all") {
        queries::list_active_sessions(&manager.context).await
    } else {
        list_all_sessions(&manager.context).await
    };
    let mut entries = Vec::new();
    for record in records.map_err(to_http_status)? {
        let id = record.id;
        entries.push(format_instar_session(
            id,
            encode_session(queries::describe_session(&manager.context, record).await),
        ));
    }
    entries.retain(|entry| filter.status.as_deref().is_none_or(|status| entry["status"] == status));
    Ok((StatusCode::OK, Json(entries.into())))
}

async fn list_all_sessions(context: &ServiceContext) -> Result<Vec<SessionRecord>, SessionError> {
    let mut records = Vec::<SessionRecord>::new();
    loop {
        let page =
            queries::list_session_page(context, records.last().map_or(SessionId(0), |last| last.id)).await?;
        if page.is_empty() {
            return Ok(records);
        }
        records.extend(page);
    }
}

fn format_instar_session(id: SessionId, session: Session) -> Value {
    let mut entry = json!({
        "id": id.to_string(),
        "name": session.name,
        "tmuxSession": session.tmux_session,
        "status": if session.status() == SessionStatus::Stopped { "killed" } else { session.status().into() },
        "startedAt": session.started_at.map(|time| time.to_string()),
        "protected": false,
        "claudeSessionId": session.resume_id,
        // instar's mcp-autorefresh hook finds its own session by this field.
        "resumeUuid": session.resume_id,
        "platform": session.platform().to_string(),
    });
    match (session.platform(), session.platform_id.parse::<i64>()) {
        (Platform::Headless, _) => {}
        (Platform::Telegram, Ok(topic)) => entry["platformId"] = topic.into(),
        _ => entry["platformId"] = session.platform_id.into(),
    }
    if let Some(ended_at) = session.ended_at {
        entry["endedAt"] = ended_at.to_string().into();
    }
    entry
}

/// Names an invalid field as the JSON body spells it.
fn to_http_status(mut error: SessionError) -> Status {
    if let SessionError::InvalidArgument { field, .. } = &mut error {
        *field = match *field {
            "tmux_session" => "sessionName",
            "exclude_session" => "excludeSession",
            "follow_up_prompt" => "followUpPrompt",
            other => other,
        };
    }
    error.into()
}

/// An empty body is parsed as an empty object.
fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, Status> {
    let json = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let object: serde_json::Map<_, _> =
        doorkeep_threadline::parse_lossy(json).map_err(|cause| invalid_argument("body", cause))?;
    serde_path_to_error::deserialize(Value::Object(object))
        .map_err(|error| invalid_argument(&error.path().to_string(), error.inner()))
}

fn read_query<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Status> {
    query.map(|Query(query)| query).map_err(|cause| invalid_argument("query", cause.body_text()))
}

fn validate_tmux_name(field: &str, name: &str) -> Result<(), Status> {
    let has_valid_characters =
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    if has_valid_characters && (1..=200).contains(&name.len()) {
        Ok(())
    } else {
        Err(invalid_argument(
            field,
            "a tmux name is needed: 1 to 200 letters, digits, hyphens and underscores",
        ))
    }
}

fn respond_accepted(body: Value) -> HttpResult {
    Ok((StatusCode::ACCEPTED, Json(body)))
}
