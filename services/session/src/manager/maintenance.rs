//! Recovery when the service starts, and deletion of expired data.

use doorkeep_domain::HOUR;
use futures_util::future::{join_all, try_join_all};

use super::{queries::list_active_sessions, registry::SessionManager};
use crate::{actor::Command, error::Result};

/// Gives each active session an actor, and stops every supervisor whose session is not stored as live.
pub async fn recover_sessions(manager: &SessionManager) -> Result<()> {
    let launcher = &manager.context.launcher;
    launcher.environment.workspaces.sweep_discarded().await;
    let records = list_active_sessions(&manager.context).await?;
    let mut unknown_ids = launcher.list_supervisor_ids().await?;
    unknown_ids.retain(|&id| !records.iter().any(|record| record.id == id && record.is_live()));
    // No actor exists yet, so nothing else uses these supervisors.
    join_all(unknown_ids.into_iter().map(async |id| {
        let supervisor = launcher.environment.get_supervisor(id);
        if supervisor.read_exit_record().await.is_none() {
            supervisor.stop_program().await;
            supervisor.remove_files().await;
        }
    }))
    .await;
    let recoveries =
        records.iter().map(|record| manager.send_command(record.id, |reply| Command::Recover { reply }));
    try_join_all(recoveries).await.map(drop)
}

pub async fn prune_hourly(manager: SessionManager) {
    loop {
        if let Err(error) = delete_expired_data(&manager).await {
            tracing::error!("cannot prune old records: {error}");
        }
        tokio::time::sleep(HOUR).await;
    }
}

async fn delete_expired_data(manager: &SessionManager) -> Result<()> {
    for record in manager.context.store.delete_expired_rows().await? {
        manager
            .send_if_idle(record.id, |reply| Command::RemoveIfExpired { ended_at: record.ended_at, reply })
            .await?;
    }
    Ok(())
}
