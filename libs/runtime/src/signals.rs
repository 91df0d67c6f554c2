//! The signals that stop a service.

use anyhow::Result;
use futures_util::future::OptionFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Catches SIGTERM, SIGINT and SIGHUP from now on, and resolves at the first.
pub fn listen_for_stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // `nohup` ignores SIGHUP, and a handler would undo that.
    let ignored_mask = procfs::process::Process::myself()?.status()?.sigign;
    let is_hangup_ignored = ignored_mask >> (SignalKind::hangup().as_raw_value() - 1) & 1 == 1;
    let mut hangup = (!is_hangup_ignored).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            Some(_) = OptionFuture::from(hangup.as_mut().map(Signal::recv)) => {}
        }
    })
}
