//! `doorkeep status`.

use anyhow::Result;
use doorkeep_proto::{ingress::v1 as ingress, session::v1 as session, trust::v1 as trust};
use tonic::{Response, Status};

use crate::{context::CommandContext, render::status::StatusReport, services::PROBE_TIMEOUT};

/// Prints the status of the services that respond, then fails with the first error of the others.
pub async fn show_status(context: &CommandContext) -> Result<()> {
    let clients = context.create_operator_clients()?.with_deadline(PROBE_TIMEOUT);
    let (mut trust, mut ingress, mut session) =
        (clients.create_trust_client()?, clients.create_ingress_client()?, clients.create_session_client()?);
    let (trust, ingress, session) = tokio::join!(
        trust.get_status(trust::GetStatusRequest {}),
        ingress.get_status(ingress::GetStatusRequest {}),
        session.get_status(session::GetStatusRequest {}),
    );
    let mut first_error = None;
    let report = StatusReport {
        trust: take_response(trust, &mut first_error),
        ingress: take_response(ingress, &mut first_error),
        session: take_response(session, &mut first_error),
    };
    if !report.is_empty() {
        context.output.print_value(&report, || report.format_text())?;
    }
    first_error.map_or(Ok(()), |status| Err(status.into()))
}

fn take_response<T>(result: Result<Response<T>, Status>, first_error: &mut Option<Status>) -> Option<T> {
    result.map(Response::into_inner).map_err(|status| first_error.get_or_insert(status)).ok()
}
