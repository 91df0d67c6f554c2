//! The calls to the session service.

use doorkeep_config::{ServiceId, token::Token};
use doorkeep_domain::{RunId, ThreadKey, Timestamp};
use doorkeep_policy::{Level, Route};
use doorkeep_proto::{
    from_proto_timestamp,
    session::v1::{self as proto, AlignRequest, IdentifyRequest, ListThreadsRequest},
    trust,
};
use doorkeep_rpc::client::SessionClient;

use super::{authorizer::DeliveryPermit, error::ClientError};
use crate::domain::{Deferral, ThreadContext};

/// The run of a session that reports no start time. The inbox stores 0 for "no run".
const UNKNOWN_RUN: RunId = RunId(Timestamp::from_millis(1));

pub enum DeliveryResult {
    Delivered {
        tmux_session: String,
        /// The session was only notified, and fetches the text with `Read`.
        is_by_notice: bool,
    },
    Deferred(Deferral),
}

/// The session that holds a request's token.
#[derive(Clone)]
pub struct SessionCaller {
    /// With the last message that was delivered to the session. `None` if it is not a peer's session.
    pub thread: Option<ThreadContext>,
    pub run: RunId,
}

#[derive(Clone)]
pub struct SessionService {
    client: SessionClient,
}

impl SessionService {
    pub(super) fn new(client: SessionClient) -> Self {
        Self { client }
    }

    /// The only call that passes a peer's text to the session service.
    pub async fn deliver_to_session(&self, permit: DeliveryPermit) -> Result<DeliveryResult, ClientError> {
        let response = self.client.clone().deliver(permit.into_request()).await?.into_inner();
        Ok(match response.hold {
            Some(deferral) => DeliveryResult::Deferred(from_proto_deferral(deferral)),
            None => DeliveryResult::Delivered {
                tmux_session: response.tmux_session,
                is_by_notice: response.by_notice,
            },
        })
    }

    /// Returns the threads that have a running session.
    pub async fn list_threads(&self) -> Result<Vec<ThreadContext>, ClientError> {
        let response = self.client.clone().list_threads(ListThreadsRequest {}).await?;
        response.into_inner().threads.into_iter().map(from_proto_thread).collect()
    }

    /// A `level` of `None` means that the thread's peer is no longer admitted.
    pub async fn set_thread_level(&self, thread: ThreadKey, level: Option<Level>) -> Result<(), ClientError> {
        let request = AlignRequest {
            peer: thread.peer.to_string(),
            thread_id: thread.thread_id.into(),
            level: level.map_or_default(trust::v1::Level::to_number),
        };
        self.client.clone().align(request).await?;
        Ok(())
    }

    pub async fn identify_caller(&self, token: &Token) -> Result<SessionCaller, ClientError> {
        let request = IdentifyRequest { token: token.reveal().to_owned() };
        let response = self.client.clone().identify(request).await?.into_inner();
        Ok(SessionCaller {
            thread: response.thread.map(from_proto_thread).transpose()?,
            run: response.started_at.map(from_proto_timestamp).map_or(UNKNOWN_RUN, RunId),
        })
    }
}

fn from_proto_thread(thread: proto::Thread) -> Result<ThreadContext, ClientError> {
    let invalid_peer = ClientError::InvalidResponse { service: ServiceId::SESSION, field: "peer" };
    Ok(ThreadContext {
        // Only an operator's own `Deliver` can omit the route. No mode relaxes the check of a sealed message.
        route: thread.route().to_domain().unwrap_or(Route::Sealed),
        key: ThreadKey {
            peer: thread.peer.parse().map_err(|_| invalid_peer)?,
            thread_id: thread.thread_id.into(),
        },
        message_id: thread.message_id.into(),
        operation: thread.operation,
    })
}

fn from_proto_deferral(deferral: proto::Deferral) -> Deferral {
    let retry_after = deferral.retry_after.and_then(|delay| delay.try_into().ok());
    Deferral {
        reason: deferral.reason().to_domain(),
        cause: deferral.cause,
        retry_after: retry_after.filter(|delay: &std::time::Duration| !delay.is_zero()),
        is_shared: deferral.shared,
    }
}
