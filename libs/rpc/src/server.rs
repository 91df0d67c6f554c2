//! One port for a service's gRPC, HTTP and WebSocket routes.

use std::{io::ErrorKind, sync::Arc};

use anyhow::{Context as _, Result, anyhow};
use axum::Router;
use doorkeep_proto::backup::v1::backup_service_server::{self, BackupServiceServer};
use doorkeep_runtime::Context;
use tokio::{net::TcpListener, sync::watch};
use tokio_rustls::TlsAcceptor;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use crate::{
    auth::{Authorizer, SessionAuthenticator, authorize_request},
    backup::BackupHandler,
    routes::RouteTable,
    tls,
};
pub use crate::{connection_limiter::mark_authenticated, connections::serve_connections};

/// What a service serves on its port. Health and reflection are added to it.
pub struct Api {
    /// Handlers find the client's `SocketAddr` and its [`crate::routes::Role`] among a request's extensions.
    pub routes: Router,
    pub access: RouteTable,
    pub sessions: Option<SessionAuthenticator>,
    pub backup: BackupHandler,
    /// The status that `grpc.health.v1` reports.
    pub ready: watch::Receiver<bool>,
}

/// A bound port. Connections wait in its backlog until it is served.
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    context: Context,
}

impl Server {
    pub async fn bind(context: &Context) -> Result<Self> {
        let (key, endpoint) = (context.service.key, context.settings.get_endpoint(context.service));
        let listener = TcpListener::bind(endpoint.listen).await.map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "{} is already in use; stop the program that listens there, or set another `listen` under [{key}] in {}",
                endpoint.listen,
                context.home.settings_file().display()
            ),
            _ => anyhow!("cannot listen on {}: {error}; check `listen` under [{key}]", endpoint.listen),
        })?;
        let tls = endpoint.tls.map(|files| tls::create_acceptor(&context.home, &files)).transpose()?;
        Ok(Self { listener, tls, context: context.clone() })
    }

    /// Reports the service as started, and serves until `Context::stop` is cancelled.
    pub async fn serve(self, api: Api) -> Result<()> {
        let router = self.build_router(api)?;
        self.context.report_started();
        serve_connections(self.listener, self.tls, router, &self.context.stop).await;
        Ok(())
    }

    fn build_router(&self, Api { routes, access, sessions, backup, mut ready }: Api) -> Result<Router> {
        let (reporter, health) = tonic_health::server::health_reporter();
        let stop = self.context.stop.clone();
        tokio::spawn(async move {
            loop {
                let is_ready = *ready.borrow_and_update() && !stop.is_cancelled();
                let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
                reporter.set_service_status("", status).await;
                reporter.set_service_status(access.grpc_service, status).await;
                if stop.is_cancelled() {
                    break;
                }
                tokio::select! {
                    Ok(()) = ready.changed() => {}
                    () = stop.cancelled() => {}
                }
            }
        });

        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(doorkeep_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET);
            let served = [access.grpc_service, backup_service_server::SERVICE_NAME, "grpc.health.v1.Health"]
                .into_iter();
            served
                .filter(|name| !name.is_empty())
                .fold(builder, |builder, name| builder.with_service_name(name))
        };
        let routes = Routes::from(routes)
            .add_service(BackupServiceServer::new(backup))
            .add_service(health)
            .add_service(reflection().build_v1().context("reflection")?)
            .add_service(reflection().build_v1alpha().context("reflection")?);
        let authorizer = Arc::new(Authorizer::new(&self.context.home, access, sessions)?);
        Ok(routes
            .into_axum_router()
            .layer(axum::middleware::from_fn_with_state(authorizer, authorize_request))
            .with_state(()))
    }
}
