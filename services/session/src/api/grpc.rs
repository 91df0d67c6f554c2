//! The gRPC handlers.

use std::time::Instant;

use doorkeep_domain::ThreadKey;
use doorkeep_proto::{
    session::v1::{session_service_server::SessionService, *},
    to_proto_timestamp,
};
use doorkeep_rpc::{
    response::{ResponseStream, RpcResult, run_detached, stream_pages, to_response},
    status::invalid_argument,
};
use futures_util::{StreamExt, stream};
use tonic::Request;

use super::convert::{
    decode_start_request, encode_deferral, encode_health_issue, encode_refresh, encode_restart_result,
    encode_session,
};
use crate::{
    actor::DeliveryRequest,
    context::ServiceContext,
    error::ArgumentError,
    manager::{SessionManager, control, delivery, queries, refresh},
    model::{self, record::SessionRecord},
    store::thread_codec::{decode_thread, encode_thread},
};

pub struct GrpcHandlers(pub SessionManager);

#[tonic::async_trait]
impl SessionService for GrpcHandlers {
    async fn deliver(&self, request: Request<DeliverRequest>) -> RpcResult<DeliverResponse> {
        let (manager, DeliverRequest { thread, text, is_fetched }) = (self.0.clone(), request.into_inner());
        let thread = decode_thread(thread.ok_or_else(|| ArgumentError::Missing.in_field("thread"))?)?;
        let request = DeliveryRequest { thread, text, received_at: Instant::now() };
        let response =
            run_detached(async move { delivery::deliver_message(&manager, request, is_fetched).await })
                .await?;
        to_response(DeliverResponse {
            tmux_session: response.tmux_name.map_or_default(|name| name.to_string()),
            hold: response.deferral.map(encode_deferral),
            by_notice: response.is_by_notice,
        })
    }

    async fn list_threads(&self, _: Request<ListThreadsRequest>) -> RpcResult<ListThreadsResponse> {
        let threads = queries::list_active_threads(&self.0.context).await?;
        to_response(ListThreadsResponse { threads: threads.into_iter().map(encode_thread).collect() })
    }

    async fn align(&self, request: Request<AlignRequest>) -> RpcResult<AlignResponse> {
        let (manager, request) = (self.0.clone(), request.into_inner());
        let level = request.level().to_domain();
        let peer =
            request.peer.parse().map_err(|error| ArgumentError::InvalidPeer(error).in_field("peer"))?;
        let key = ThreadKey { peer, thread_id: request.thread_id.into() };
        run_detached(async move { control::reconcile_level(&manager, &key, level).await }).await?;
        to_response(AlignResponse {})
    }

    async fn identify(&self, request: Request<IdentifyRequest>) -> RpcResult<IdentifyResponse> {
        let token = request.get_ref().token.parse().map_err(|cause| invalid_argument("token", cause))?;
        let record = queries::identify_session(&self.0.context, &token).await?;
        to_response(IdentifyResponse {
            tmux_session: record.tmux_name.to_string(),
            thread: record.thread.map(encode_thread),
            started_at: record.started_at.map(to_proto_timestamp),
        })
    }

    async fn get_status(&self, _: Request<GetStatusRequest>) -> RpcResult<GetStatusResponse> {
        let context = &self.0.context;
        let active_sessions = queries::list_active_sessions(context).await?;
        let issues = queries::list_health_issues(context, &active_sessions).await;
        to_response(GetStatusResponse {
            tmux_socket: context.tmux.socket().to_string_lossy().into(),
            running: active_sessions.len() as u64,
            problems: issues.iter().map(ToString::to_string).collect(),
            issues: issues.into_iter().map(encode_health_issue).collect(),
        })
    }

    type ListSessionsStream = ResponseStream<ListSessionsResponse>;

    async fn list_sessions(
        &self,
        request: Request<ListSessionsRequest>,
    ) -> RpcResult<Self::ListSessionsStream> {
        let (context, ListSessionsRequest { limit, name }) = (self.0.context.clone(), request.into_inner());
        if !name.is_empty() {
            let session = describe_session(&context, queries::find_session(&context, &name).await?).await;
            return to_response(stream::iter([Ok(ListSessionsResponse { session })]).boxed());
        }
        to_response(stream_pages(queries::find_page_start(&context, limit).await?, limit, move |after| {
            let context = context.clone();
            async move {
                let mut page = Vec::new();
                for record in queries::list_session_page(&context, after).await? {
                    page.push((
                        record.id,
                        ListSessionsResponse { session: describe_session(&context, record).await },
                    ));
                }
                Ok(page)
            }
        }))
    }

    async fn get_screen(&self, request: Request<GetScreenRequest>) -> RpcResult<GetScreenResponse> {
        to_response(GetScreenResponse {
            text: queries::capture_screen(&self.0.context, &request.get_ref().name).await?,
        })
    }

    async fn start_session(&self, request: Request<StartSessionRequest>) -> RpcResult<StartSessionResponse> {
        let (manager, request) = (self.0.clone(), decode_start_request(request.into_inner()));
        let record = run_detached(async move { control::start_session(&manager, request).await }).await?;
        to_response(StartSessionResponse { session: describe_session(&self.0.context, record).await })
    }

    async fn stop_session(&self, request: Request<StopSessionRequest>) -> RpcResult<StopSessionResponse> {
        let (manager, StopSessionRequest { name, forget }) = (self.0.clone(), request.into_inner());
        let record =
            run_detached(async move { control::stop_session(&manager, &name, forget).await }).await?;
        to_response(StopSessionResponse { session: describe_session(&self.0.context, record).await })
    }

    async fn refresh(&self, request: Request<RefreshRequest>) -> RpcResult<RefreshResponse> {
        let (_, extensions, request) = request.into_parts();
        let request = model::refresh::RefreshRequest {
            tmux_name: request.tmux_session,
            is_fresh: request.fresh,
            is_forced: request.force,
            reason: request.reason,
            follow_up_prompt: request.follow_up_prompt,
            is_check: request.check,
            ..Default::default()
        };
        let refresh = refresh::refresh_session(&self.0, request, extensions.get()).await?;
        to_response(RefreshResponse { refresh: refresh.map(encode_refresh) })
    }

    async fn get_refresh(&self, request: Request<GetRefreshRequest>) -> RpcResult<GetRefreshResponse> {
        let (_, extensions, GetRefreshRequest { refresh_id, wait }) = request.into_parts();
        let refresh = refresh::get_refresh(&self.0.context, &refresh_id, wait, extensions.get()).await?;
        to_response(GetRefreshResponse { refresh: Some(encode_refresh(refresh)) })
    }

    async fn restart_all(&self, request: Request<RestartAllRequest>) -> RpcResult<RestartAllResponse> {
        let RestartAllRequest { reason, exclude_session, force, follow_up_prompt } = request.into_inner();
        let template = model::refresh::RefreshRequest {
            reason,
            is_forced: force,
            follow_up_prompt,
            ..Default::default()
        };
        let outcomes = refresh::restart_all(&self.0, template, &exclude_session).await?;
        to_response(RestartAllResponse { results: outcomes.into_iter().map(encode_restart_result).collect() })
    }
}

async fn describe_session(context: &ServiceContext, record: SessionRecord) -> Option<Session> {
    Some(encode_session(queries::describe_session(context, record).await))
}
