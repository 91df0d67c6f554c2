//! The protobuf form of a thread, which the `sessions.thread` column and the API share.

use doorkeep_domain::ThreadKey;
use doorkeep_proto::{
    session::v1::Thread,
    trust::v1::{Level, Route},
};

use crate::{
    error::{ArgumentError, Result},
    model::thread::ThreadContext,
};

pub fn encode_thread(thread: ThreadContext) -> Thread {
    Thread {
        peer: thread.key.peer.to_string(),
        thread_id: thread.key.thread_id.into(),
        message_id: thread.message_id.into(),
        operation: thread.operation,
        route: thread.route.map_or_default(Route::to_number),
        level: Level::to_number(thread.level),
        stranger: thread.is_stranger,
    }
}

pub fn decode_thread(thread: Thread) -> Result<ThreadContext> {
    let peer =
        thread.peer.parse().map_err(|error| ArgumentError::InvalidPeer(error).in_field("thread.peer"))?;
    Ok(ThreadContext {
        level: thread.level().to_domain().ok_or_else(|| ArgumentError::Missing.in_field("thread.level"))?,
        route: thread.route().to_domain(),
        key: ThreadKey { peer, thread_id: thread.thread_id.into() },
        message_id: thread.message_id.into(),
        operation: thread.operation,
        is_stranger: thread.stranger,
    })
}
