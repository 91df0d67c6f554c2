//! The phases of a connection: login, the authenticated phase, and the close.

use std::{net::IpAddr, time::Duration};

use hyper::upgrade::Upgraded;
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{sleep, timeout},
};

use crate::{
    connection::{
        authenticated::AuthenticatedConnection,
        close_reason::CloseReason,
        login::run_login,
        socket::{close_socket, open_socket},
    },
    state::RelayState,
};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Releases `login_permit` when the login succeeds, or else after the close.
pub async fn serve_connection(
    relay: &RelayState,
    stream: Upgraded,
    address: IpAddr,
    login_permit: OwnedSemaphorePermit,
) {
    let mut socket = open_socket(stream, &relay.limits).await;
    let login_result = tokio::select! {
        biased;
        () = relay.stop.cancelled() => Err(CloseReason::Shutdown),
        () = sleep(relay.limits.login_timeout) => Err(CloseReason::LoginTimeout),
        result = run_login(relay, &mut socket, address) => result,
    };
    let (reason, final_frames) = match login_result {
        Ok(client) => {
            drop(login_permit);
            let connection = AuthenticatedConnection::new(relay, &client);
            let reason = connection.run_until_closed(&mut socket).await;
            (reason, connection.unregister_client(reason).await)
        }
        Err(reason) => {
            let refusal =
                reason.to_refusal().inspect(|&refusal| relay.refusals.record_refusal(refusal, address));
            (reason, Vec::from_iter(refusal.map(|refusal| refusal.to_auth_error_frame().to_json().into())))
        }
    };
    timeout(CLOSE_TIMEOUT, close_socket(socket, final_frames, reason)).await.ok();
}
