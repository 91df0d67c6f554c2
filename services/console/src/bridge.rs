//! The RPCs that the page may call, each as `POST /api/SERVICE/METHOD`. Requests and responses are
//! protobuf messages, in the JSON form that `--json` prints.

use std::time::Duration;

use anyhow::Result;
use axum::{Json, Router, extract::rejection::JsonRejection, routing::post};
use doorkeep_proto::{ingress::v1 as ingress, session::v1 as session, trust::v1 as trust};
use doorkeep_rpc::client::ClientFactory;
use futures_util::TryStreamExt;
use serde::Serialize;
use tonic::{Response, Streaming};

use crate::error::ConsoleError;

/// `StopSession`, and `GetRefresh` with `wait`, block until a program has exited or restarted.
const RPC_DEADLINE: Duration = Duration::from_mins(5);

pub fn build_routes(operator: &ClientFactory) -> Result<Router> {
    let mut routes = Router::new();
    macro_rules! add_routes {
        ($service:ident, $create_client:ident: $($name:ident($request:ident) => $to_json:ident($method:ident),)+) => {
            let service_client = operator.with_deadline(RPC_DEADLINE).$create_client()?;
            $(
                let mut client = service_client.clone();
                let handler = move |body: Result<Json<$service::$request>, JsonRejection>| async move {
                    $to_json(client.$method(body?.0).await?).await
                };
                routes = routes.route(concat!("/api/", stringify!($service), "/", stringify!($name)), post(handler));
            )+
        };
    }
    add_routes! { trust, create_trust_client:
        GetStatus(GetStatusRequest) => unwrap_message(get_status),
        GetHistory(GetHistoryRequest) => unwrap_message(get_history),
        ListJudgements(ListJudgementsRequest) => unwrap_message(list_judgements),
        ListPending(ListPendingRequest) => collect_stream(list_pending),
        FindProfiles(FindProfilesRequest) => unwrap_message(find_profiles),
        Grant(GrantRequest) => unwrap_message(grant),
        Revoke(RevokeRequest) => unwrap_message(revoke),
        Dismiss(DismissRequest) => unwrap_message(dismiss),
        GetRollout(GetRolloutRequest) => unwrap_message(get_rollout),
        SetMode(SetModeRequest) => unwrap_message(set_mode),
        ListAudit(ListAuditRequest) => collect_stream(list_audit),
        ListInvites(ListInvitesRequest) => unwrap_message(list_invites),
        CreateInvite(CreateInviteRequest) => unwrap_message(create_invite),
        AcceptInvite(AcceptInviteRequest) => unwrap_message(accept_invite),
        RevokeInvite(RevokeInviteRequest) => unwrap_message(revoke_invite),
    }
    add_routes! { ingress, create_ingress_client:
        GetStatus(GetStatusRequest) => unwrap_message(get_status),
        Explain(ExplainRequest) => unwrap_message(explain),
        SetPaused(SetPausedRequest) => unwrap_message(set_paused),
        SendPairingStep(SendPairingStepRequest) => unwrap_message(send_pairing_step),
    }
    add_routes! { session, create_session_client:
        GetStatus(GetStatusRequest) => unwrap_message(get_status),
        ListSessions(ListSessionsRequest) => collect_stream(list_sessions),
        GetScreen(GetScreenRequest) => unwrap_message(get_screen),
        Refresh(RefreshRequest) => unwrap_message(refresh),
        GetRefresh(GetRefreshRequest) => unwrap_message(get_refresh),
        StopSession(StopSessionRequest) => unwrap_message(stop_session),
    }
    Ok(routes)
}

async fn unwrap_message<T: Serialize>(response: Response<T>) -> Result<Json<T>, ConsoleError> {
    Ok(Json(response.into_inner()))
}

async fn collect_stream<T: Serialize>(
    response: Response<Streaming<T>>,
) -> Result<Json<Vec<T>>, ConsoleError> {
    Ok(Json(response.into_inner().try_collect().await?))
}
