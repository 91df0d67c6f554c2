//! The gRPC handlers. They only convert, and call the core or the transport.

use std::sync::Arc;

use doorkeep_config::token::TokenRole;
use doorkeep_domain::MessageId;
use doorkeep_proto::ingress::v1::{ingress_service_server::IngressService, submit_request::Input, *};
use doorkeep_rpc::{
    response::{ResponseStream, RpcResult, run_detached, stream_pages, to_response},
    routes::Role,
};
use doorkeep_runtime::Context;
use tokio::sync::watch;
use tonic::Request;
use uuid::Uuid;

use super::convert::{from_proto_plaintext, to_proto_explanation, to_proto_list};
use crate::{
    clients::{PairingStep, SessionCaller},
    core::{Author, Conversations, DispatchControl, Draft, Explainer, Inbox, Outbox, Viewer},
    error::{ArgumentError, IngressError},
    transport::threadline::{AgentFilter, Threadline, encode_incoming_plaintext},
};

pub struct Handlers {
    pub context: Context,
    pub inbox: Inbox,
    pub outbox: Arc<Outbox>,
    pub dispatch: Arc<DispatchControl>,
    pub conversations: Arc<Conversations>,
    pub explainer: Explainer,
    pub threadline: Threadline,
    pub storage_error: watch::Receiver<Option<String>>,
}

#[tonic::async_trait]
impl IngressService for Handlers {
    async fn get_status(&self, _: Request<GetStatusRequest>) -> RpcResult<GetStatusResponse> {
        let (key, name) = (self.threadline.public_key, self.context.settings.name.0.clone());
        let pending = self.outbox.count_pending().await?;
        to_response(GetStatusResponse {
            agent: Some(Agent {
                name,
                fingerprint: key.fingerprint().to_string(),
                public_key: key.to_string(),
            }),
            relay: Some(self.threadline.connection.get_status().into()),
            inbox: Some(self.inbox.get_counts().await?.into()),
            outbox: Some(OutboxCounts { pending }),
            storage_error: self.storage_error.borrow().clone().unwrap_or_default(),
        })
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> RpcResult<SubmitResponse> {
        let input = request.into_inner().input;
        let envelope =
            match input.ok_or(IngressError::new_invalid_argument("input", ArgumentError::MissingEnvelope))? {
                Input::EnvelopeJson(json) => json,
                Input::Plaintext(plaintext) => encode_incoming_plaintext(
                    from_proto_plaintext(plaintext)?,
                    self.threadline.public_key.fingerprint(),
                )?,
            };
        let outcome = self.threadline.intake.submit_envelope(envelope).await?;
        to_response(SubmitResponse {
            message_id: outcome.message_id.into(),
            verdict: Some(*outcome.verdict.as_proto()),
            trace_id: outcome.trace.id(),
        })
    }

    async fn explain(&self, request: Request<ExplainRequest>) -> RpcResult<ExplainResponse> {
        let id = MessageId::from(request.into_inner().message_id);
        let explanations = self.explainer.explain_message(&id).await?.into_iter();
        to_response(ExplainResponse {
            explanations: explanations.map(|it| to_proto_explanation(&id, it)).collect(),
        })
    }

    type ListInboxStream = ResponseStream<ListInboxResponse>;

    async fn list_inbox(&self, request: Request<ListInboxRequest>) -> RpcResult<Self::ListInboxStream> {
        let viewer = if is_from_agent(&request) { Viewer::OperatorAgent } else { Viewer::Operator };
        let (inbox, limit) = (self.inbox.clone(), request.get_ref().limit);
        to_response(stream_pages(inbox.find_start_of_last(limit).await?, limit, move |after_seq| {
            let inbox = inbox.clone();
            async move {
                let page = inbox.list_page(after_seq, viewer).await?.into_iter();
                Ok(page
                    .map(|message| (message.seq, ListInboxResponse { message: Some(message.into()) }))
                    .collect())
            }
        }))
    }

    async fn set_paused(&self, request: Request<SetPausedRequest>) -> RpcResult<SetPausedResponse> {
        let (dispatch, is_paused) = (self.dispatch.clone(), request.get_ref().paused);
        run_detached(async move { dispatch.set_paused(is_paused).await }).await?;
        tracing::info!("delivery is {}", if is_paused { "paused" } else { "resumed" });
        to_response(SetPausedResponse { inbox: Some(self.inbox.get_counts().await?.into()) })
    }

    async fn send(&self, request: Request<SendRequest>) -> RpcResult<SendResponse> {
        let author = if is_from_agent(&request) { Author::OperatorAgent } else { Author::Operator };
        let SendRequest { to: recipient, text, thread_id, operation } = request.into_inner();
        let thread_id = thread_id.unwrap_or_else(|| Uuid::new_v4().to_string()).into();
        let (outbox, draft) = (self.outbox.clone(), Draft { recipient, thread_id, operation, text, author });
        let message = run_detached(async move { outbox.send_message(draft).await }).await?;
        to_response(SendResponse { message: Some(message.into()) })
    }

    async fn get_answers(&self, request: Request<GetAnswersRequest>) -> RpcResult<GetAnswersResponse> {
        let is_agent = is_from_agent(&request);
        let GetAnswersRequest { message_id, wait } = request.into_inner();
        let wait = wait.unwrap_or_default().try_into();
        let wait = wait.map_err(|cause| IngressError::new_malformed_argument("wait", cause))?;
        let load_agent_digest = || is_agent.then(|| self.context.home.load_digest(TokenRole::Agent).ok());
        let initial_digest = load_agent_digest();
        let (message, replies) =
            self.outbox.wait_for_replies(message_id.into(), wait, &self.context.stop).await?;
        if load_agent_digest() != initial_digest {
            return Err(IngressError::TokenRevoked.into());
        }
        to_response(GetAnswersResponse { message: Some(message.into()), answers: to_proto_list(replies) })
    }

    async fn find_agents(&self, request: Request<FindAgentsRequest>) -> RpcResult<FindAgentsResponse> {
        let FindAgentsRequest { name, capability, framework } = request.into_inner();
        let agents =
            self.threadline.discovery.find_agents(AgentFilter { name, capability, framework }).await?;
        to_response(FindAgentsResponse { agents: to_proto_list(agents) })
    }

    async fn send_pairing_step(
        &self,
        request: Request<SendPairingStepRequest>,
    ) -> RpcResult<SendPairingStepResponse> {
        let step = request.into_inner().step.and_then(PairingStep::from_proto);
        let step = step.ok_or(IngressError::new_invalid_argument("kind", ArgumentError::Missing))?;
        let pairing = self.threadline.pairing.clone();
        run_detached(async move { pairing.send_step(step).await }).await?;
        to_response(SendPairingStepResponse {})
    }

    type ListOutboxStream = ResponseStream<ListOutboxResponse>;

    async fn list_outbox(&self, request: Request<ListOutboxRequest>) -> RpcResult<Self::ListOutboxStream> {
        let (outbox, limit) = (self.outbox.clone(), request.get_ref().limit);
        to_response(stream_pages(outbox.find_start_of_last(limit).await?, limit, move |after_seq| {
            let outbox = outbox.clone();
            async move {
                let page = outbox.list_page(after_seq).await?.into_iter();
                Ok(page
                    .map(|(seq, message)| (seq, ListOutboxResponse { message: Some(message.into()) }))
                    .collect())
            }
        }))
    }

    async fn read(&self, request: Request<ReadRequest>) -> RpcResult<ReadResponse> {
        let (caller, options) = (get_session_caller(&request), request.into_inner().into());
        let (parts, next_cursor) = self.conversations.read_messages(caller, options).await?;
        to_response(ReadResponse { messages: to_proto_list(parts), next_cursor })
    }

    async fn reply(&self, request: Request<ReplyRequest>) -> RpcResult<ReplyResponse> {
        let (caller, text) = (get_session_caller(&request), request.into_inner().text);
        let conversations = self.conversations.clone();
        let message = run_detached(async move { conversations.send_reply(caller, text).await }).await?;
        to_response(ReplyResponse { message: Some(message.into()) })
    }

    async fn get_history(&self, request: Request<GetHistoryRequest>) -> RpcResult<GetHistoryResponse> {
        let (received, sent) = self.conversations.get_history(get_session_caller(&request)).await?;
        to_response(GetHistoryResponse { received: to_proto_list(received), sent: to_proto_list(sent) })
    }
}

fn is_from_agent<T>(request: &Request<T>) -> bool {
    Role::from_request(request) == Role::Agent
}

/// Returns `None` if the request's token is not a session's.
fn get_session_caller<T>(request: &Request<T>) -> Option<SessionCaller> {
    request.extensions().get().cloned()
}
