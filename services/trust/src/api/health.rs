//! `GET /health`, in instar's format.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use doorkeep_policy::Mode;
use doorkeep_rpc::{http::HttpError, routes::Role, status::create_status};
use serde_json::{Value, json};
use tokio::sync::watch;
use tonic::{Code, Status};

use crate::queries::{ServiceStatus, TrustQueries};

#[derive(Clone)]
pub struct HealthState {
    pub queries: Arc<TrustQueries>,
    pub readiness: watch::Receiver<bool>,
}

pub async fn get_health(
    State(state): State<HealthState>,
    Extension(role): Extension<Role>,
) -> Result<Json<Value>, HttpError> {
    let is_ready = *state.readiness.borrow();
    if role != Role::Operator {
        let create_error =
            || create_status(Code::Unavailable, "verdicts_failing", "verdicts are failing in the database");
        return if is_ready { Ok(Json(json!({"status": "ok"}))) } else { Err(create_error().into()) };
    }
    let ServiceStatus { mode, counters, unreviewed_profile_count } =
        state.queries.get_status().await.map_err(Status::from)?;
    Ok(Json(json!({
        "status": if is_ready { "ok" } else { "failing" },
        "threadline": {
            "relayUnknownSenderTrust": {
                "enabled": mode != Mode::Off,
                "dryRun": mode == Mode::DryRun,
                "evaluated": counters.verdicts.get_total(),
                "allowed": counters.verdicts.allowed,
                "wouldRefuse": counters.verdicts.would_refuse,
                "refused": counters.verdicts.refused,
                "firstContactProfiles": counters.first_contact_profiles,
                "lookupErrors": counters.lookup_errors,
                "profilesCreatedUntrusted": counters.profiles_created_untrusted,
                "unmarkedSetupDefaultProfiles": unreviewed_profile_count,
            },
        },
    })))
}
