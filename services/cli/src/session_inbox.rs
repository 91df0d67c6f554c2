//! Reading a session's messages from inside it, for `doorkeep read` and the MCP tools.

use anyhow::Result;
use doorkeep_proto::ingress::v1::{ReadRequest, ReadResponse};
use doorkeep_rpc::client::IngressClient;
use doorkeep_session::{HookEvent, record_hook_event};

/// Reads one page. After the last page, it records that the agent has fetched the messages.
pub async fn read_page(mut ingress: IngressClient, request: ReadRequest) -> Result<ReadResponse> {
    let page = ingress.read(request).await?.into_inner();
    if !page.messages.is_empty() && page.next_cursor.is_empty() {
        report_fetched();
    }
    Ok(page)
}

pub fn report_fetched() {
    // The agent must get the messages even if this fails.
    record_hook_event(HookEvent::Fetched, None).ok();
}
