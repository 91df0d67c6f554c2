//! `doorkeep trust export`.

use std::io::{self, Write};

use anyhow::Result;
use doorkeep_proto::trust::v1::{ListProfilesRequest, Profile, Source};
use doorkeep_rpc::client::TrustClient;
use futures_util::TryStreamExt;

use crate::{context::CommandContext, peer_file::format_peer_file, render::trust as render};

pub async fn export_profiles(context: &CommandContext, mut trust: TrustClient) -> Result<()> {
    let items = trust.list_profiles(ListProfilesRequest::default()).await?.into_inner();
    let profiles = items.map_ok(|item| item.profile.unwrap_or_default()).try_collect::<Vec<_>>();
    let profiles = context.output.show_progress(render::EXPORT_PROGRESS, profiles).await?;
    let (exported, omitted): (Vec<_>, Vec<_>) = profiles.into_iter().partition(is_exportable);
    if context.output.is_json {
        context.output.print_rows(&exported)?;
    } else {
        io::stdout().write_all(&format_peer_file(&exported)?)?;
    }
    if !omitted.is_empty() {
        context.output.print_note(&render::format_omitted_count(omitted.len()));
    }
    Ok(())
}

/// Reading an export is a grant, so it may contain only explicit decisions that have not expired.
fn is_exportable(profile: &Profile) -> bool {
    profile.source() != Source::SetupDefault && profile.held_level() == profile.level()
}
