//! `doorkeep trust rollout`.

use anyhow::Result;
use doorkeep_proto::trust::v1::GetRolloutRequest;
use doorkeep_rpc::client::TrustClient;

use crate::{context::CommandContext, render::rollout as render};

pub async fn show_rollout(context: &CommandContext, mut trust: TrustClient) -> Result<()> {
    let rollout = trust.get_rollout(GetRolloutRequest::default()).await?.into_inner();
    context.output.print_value(&render::build_rollout_json(&rollout)?, || render::format_rollout(&rollout))
}
