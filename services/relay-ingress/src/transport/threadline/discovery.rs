//! Searching the relay's list of agents.

use std::{sync::Arc, time::Duration};

use doorkeep_domain::PeerId;
use doorkeep_policy::SlidingWindow;
use doorkeep_system::clock::now_monotonic;
use doorkeep_text::truncate_text;
use doorkeep_threadline::frame::DiscoveredAgent;
use serde_json::{Map, json};
use tokio::{
    sync::{Mutex, watch},
    time::timeout,
};

use super::connection::RelayConnection;
use crate::error::{ArgumentError, IngressError};

/// The public relay's limit.
const SEARCHES_PER_MINUTE: u64 = 10;
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_AGENTS: usize = 100;
const MAX_CAPABILITIES: usize = 20;
const MAX_FIELD_CHARS: usize = 100;

/// An empty field matches all.
pub struct AgentFilter {
    pub name: String,
    pub capability: String,
    pub framework: String,
}

/// What an agent claims about itself. The fields are truncated, and not verified.
#[derive(Clone)]
pub struct ListedAgent {
    pub peer: PeerId,
    pub name: String,
    pub framework: String,
    pub capabilities: Vec<String>,
    pub is_online: bool,
}

pub struct Discovery {
    connection: Arc<RelayConnection>,
    /// Locked for a whole search, since a result does not say which search it belongs to.
    recent_searches: Mutex<SlidingWindow<60>>,
    last_result: watch::Sender<Vec<ListedAgent>>,
}

impl Discovery {
    pub(super) fn new(connection: Arc<RelayConnection>) -> Self {
        Self { connection, recent_searches: Mutex::default(), last_result: watch::Sender::default() }
    }

    pub async fn find_agents(&self, filter: AgentFilter) -> Result<Vec<ListedAgent>, IngressError> {
        let frame = build_search_frame(filter)?;
        let mut recent_searches = self.recent_searches.lock().await;
        if !self.connection.is_connected() {
            return Err(IngressError::RelayDisconnected);
        }
        if self.connection.has_rate_limiter()
            && !recent_searches.try_add(now_monotonic(), SEARCHES_PER_MINUTE)
        {
            return Err(IngressError::SearchRateLimited { limit_per_minute: SEARCHES_PER_MINUTE });
        }
        let mut result = self.last_result.subscribe();
        let exchange = async {
            self.connection.send_frame(frame).await;
            result.changed().await
        };
        match timeout(SEARCH_TIMEOUT, exchange).await {
            Ok(_) => Ok(result.borrow().clone()),
            Err(_) => Err(IngressError::SearchTimedOut),
        }
    }

    pub(super) fn publish_result(&self, agents: Vec<DiscoveredAgent>) {
        self.last_result
            .send_replace(agents.into_iter().filter_map(truncate_agent).take(MAX_AGENTS).collect());
    }
}

fn build_search_frame(
    AgentFilter { name, capability, framework }: AgentFilter,
) -> Result<String, IngressError> {
    let mut filter = Map::new();
    for (field, value) in [("name", name), ("capability", capability), ("framework", framework)] {
        let char_count = value.chars().count();
        if char_count > MAX_FIELD_CHARS {
            let cause = ArgumentError::TooLong { char_count, max_char_count: MAX_FIELD_CHARS };
            return Err(IngressError::new_invalid_argument(field, cause));
        }
        filter.extend((!value.is_empty()).then(|| (field.into(), value.into())));
    }
    Ok(json!({"type": "discover", "filter": filter}).to_string())
}

/// Returns `None` if `agent` has an invalid id.
fn truncate_agent(agent: DiscoveredAgent) -> Option<ListedAgent> {
    let truncate = |text: String| truncate_text(&text, MAX_FIELD_CHARS).into_owned();
    Some(ListedAgent {
        peer: agent.agent_id.parse().ok()?,
        name: agent.name.map_or_default(truncate),
        framework: agent.framework.map_or_default(truncate),
        capabilities: agent.capabilities.into_iter().flatten().take(MAX_CAPABILITIES).map(truncate).collect(),
        is_online: agent.status.is_some_and(|status| status == "online"),
    })
}
