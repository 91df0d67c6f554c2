//! Accepting connections, within the limits on their count and idle time.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::Router;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::connection_limiter::{ConnectionLimiter, ConnectionPermit};

/// How long an HTTP/1 connection may take over each request's head, the wait for it included.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// How often an HTTP/2 client must answer a ping, so that one that was cut off frees its permit.
const PING_INTERVAL: Duration = Duration::from_mins(1);
/// How long calls in flight may take to finish once the service is told to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn serve_connections(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    stop: &CancellationToken,
) {
    let (connections, mut limiter) = (GracefulShutdown::new(), ConnectionLimiter::default());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, client)) = accepted else {
            // Out of file descriptors, most likely: give some connections time to end.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Some(permit) = limiter.try_acquire() else { continue };
        stream.set_nodelay(true).ok();
        let (router, tls, watcher) = (router.clone(), tls.clone(), connections.watcher());
        tokio::spawn(async move {
            let serve = async {
                match tls {
                    None => serve_connection(stream, client, permit.clone(), router, watcher).await,
                    Some(tls) => {
                        if let Ok(stream) = tls.accept(stream).await {
                            serve_connection(stream, client, permit.clone(), router, watcher).await;
                        }
                    }
                }
            };
            tokio::select! {
                biased;
                () = serve => {}
                () = permit.wait_for_eviction() => {}
            }
        });
    }
    drop(listener);
    timeout(DRAIN_TIMEOUT, connections.shutdown()).await.ok();
}

async fn serve_connection<Stream>(
    stream: Stream,
    client: SocketAddr,
    permit: Arc<ConnectionPermit>,
    router: Router,
    watcher: Watcher,
) where
    Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let service = router.map_request(move |mut request: http::Request<hyper::body::Incoming>| {
        permit.record_request();
        request.extensions_mut().insert(permit.clone());
        request.extensions_mut().insert(client);
        request
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(PING_INTERVAL);
    let connection =
        builder.serve_connection_with_upgrades(TokioIo::new(stream), TowerToHyperService::new(service));
    // A connection that breaks needs no handling.
    watcher.watch(connection).await.ok();
}
