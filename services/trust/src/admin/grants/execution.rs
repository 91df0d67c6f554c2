//! The sequence of a grant or a revoke: lock, plan, evaluate, apply.

use doorkeep_domain::PeerId;
use doorkeep_telemetry::Trace;

use crate::{
    admin::{
        grants::{
            command::{GrantCommand, RevokeCommand},
            evaluation::{GrantSummary, build_previews, evaluate_plan},
            planning::{plan_grant, plan_revoke},
        },
        writer::Admin,
    },
    error::Result,
    model::plan::Plan,
    store::profiles,
};

pub struct RevokeSummary {
    pub revoked_count: u64,
    /// The peers that had neither a profile nor an entry in the pending list.
    pub unknown_count: u64,
}

pub async fn grant_peers(admin: &Admin, command: GrantCommand) -> Result<GrantSummary> {
    let GrantCommand { is_dry_run, only_undecided, preview_limit, .. } = command;
    let _write_guard = admin.lock_admin_writes().await?;
    let plan = plan_grant(admin, command).await?;
    let mut summary = evaluate_plan(admin, &plan, only_undecided).await?;
    if is_dry_run {
        summary.previews = build_previews(admin, &plan, preview_limit).await?;
    } else {
        admin.execute_plan(&Plan::Grant(plan)).await?;
        tracing::info!(peers = summary.granted_count, trace_id = Trace::current_id(), "granted");
    }
    Ok(summary)
}

pub async fn revoke_peers(admin: &Admin, command: RevokeCommand) -> Result<RevokeSummary> {
    let _write_guard = admin.lock_admin_writes().await?;
    let plan = plan_revoke(admin, command).await?;
    let mut unknown_count = 0;
    admin
        .visit_in_batches(&plan.updates, |db, statistics, (peer, _)| {
            let peer = PeerId(*peer);
            unknown_count +=
                u64::from(!statistics.is_pending(peer) && profiles::find_profile(db, peer)?.is_none());
            Ok(())
        })
        .await?;
    let revoked_count = admin.execute_plan(&Plan::Grant(plan)).await?;
    tracing::info!(peers = revoked_count, trace_id = Trace::current_id(), "revoked");
    Ok(RevokeSummary { revoked_count, unknown_count })
}
