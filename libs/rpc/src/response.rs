//! Helpers for gRPC handlers.

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tonic::Status;
use tracing::Instrument;

use crate::status::internal_error;

pub type RpcResult<T> = Result<tonic::Response<T>, Status>;
pub type ResponseStream<T> = BoxStream<'static, Result<T, Status>>;

pub fn to_response<T>(message: T) -> RpcResult<T> {
    Ok(tonic::Response::new(message))
}

/// A handler is dropped at its next `await` when its caller disconnects. `work` runs to completion.
pub async fn run_detached<T: Send + 'static, E: Into<Status> + Send + 'static>(
    work: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, Status> {
    tokio::spawn(work.in_current_span()).await.map_err(internal_error)?.map_err(Into::into)
}

/// Streams a list, at most `limit` items unless that is 0. `page` gives the rows after a cursor,
/// each with its own cursor, and none at the end.
pub fn stream_pages<Cursor, Item, Page>(
    start: Cursor,
    limit: u64,
    page: impl Fn(Cursor) -> Page + Send + 'static,
) -> ResponseStream<Item>
where
    Cursor: Clone + Send + 'static,
    Item: Send + 'static,
    Page: Future<Output = rusqlite::Result<Vec<(Cursor, Item)>>> + Send + 'static,
{
    let pages = stream::try_unfold(start, move |cursor| {
        let rows = page(cursor);
        async move {
            tokio::task::yield_now().await;
            let rows = rows.await.map_err(internal_error)?;
            let next = rows.last().map(|(cursor, _)| cursor.clone());
            Ok::<_, Status>(next.map(|next| (stream::iter(rows).map(|(_, item)| Ok(item)), next)))
        }
    });
    pages.try_flatten().take(if limit == 0 { usize::MAX } else { limit as usize }).boxed()
}
