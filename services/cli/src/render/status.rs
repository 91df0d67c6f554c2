//! The output of `status` and `health`.

use doorkeep_config::ServiceId;
use doorkeep_proto::{ingress::v1 as ingress, session::v1 as session, trust::v1 as trust};
use serde::Serialize;

use super::{
    backup::RESTORE_CHECKLIST,
    text::{format_fields, format_nonzero_counts},
};

const RESTORED_NOTICE: &str = "this home comes from a backup; review these, then run `doorkeep resume`:";

type Fields = Vec<(&'static str, String)>;

/// A field is `None` if its service did not respond.
#[derive(Serialize)]
pub struct StatusReport {
    #[serde(flatten)]
    pub trust: Option<trust::GetStatusResponse>,
    #[serde(flatten)]
    pub ingress: Option<ingress::GetStatusResponse>,
    #[serde(flatten)]
    pub session: Option<session::GetStatusResponse>,
}

impl StatusReport {
    pub fn is_empty(&self) -> bool {
        self.trust.is_none() && self.ingress.is_none() && self.session.is_none()
    }

    pub fn format_text(&self) -> String {
        let sections = [
            self.trust.as_ref().map(list_trust_fields),
            self.ingress.as_ref().map(list_ingress_fields),
            self.session.as_ref().map(list_session_fields),
        ];
        format_fields(sections.into_iter().flatten().flatten())
    }
}

pub fn format_ready(service: ServiceId) -> String {
    format!("The {} service is ready.", service.key)
}

fn list_trust_fields(status: &trust::GetStatusResponse) -> Fields {
    let counters = status.counters.unwrap_or_default();
    let trust::Counters { evaluated, allowed, would_refuse, refused, .. } = counters;
    let verdicts = format!(
        "{evaluated} evaluated: {allowed} allowed, {refused} refused, {would_refuse} would be refused"
    );
    let profiles = format_nonzero_counts(&[
        (counters.first_contact_profiles, "created by a first contact"),
        (counters.profiles_created_untrusted, "created untrusted"),
        (counters.unmarked_setup_default_profiles, "with a level that nobody granted"),
        (counters.lookup_errors, "lookups failed"),
    ]);
    vec![("mode", status.mode().to_string()), ("verdicts", verdicts), ("profiles", profiles)]
}

fn list_ingress_fields(status: &ingress::GetStatusResponse) -> Fields {
    let (relay, inbox) = (status.relay.clone().unwrap_or_default(), status.inbox.unwrap_or_default());
    let paused = if inbox.paused { "; delivery is paused" } else { "" };
    let relay_counts = [(relay.bad_frames, "bad frames"), (relay.acks_dropped, "acks dropped")];
    let inbox_counts = [(inbox.held, "held until trust answers"), (inbox.dropped, "dropped unacknowledged")];
    let mut fields = vec![
        ("relay", format!("{} ({})", relay.state(), relay.url)),
        ("", relay.cause),
        ("", format_nonzero_counts(&relay_counts)),
        ("inbox", format!("{} admitted, {} waiting{paused}", inbox.admitted, inbox.waiting)),
        ("", format_nonzero_counts(&inbox_counts)),
    ];
    if inbox.restored {
        fields.push(("restored", RESTORED_NOTICE.into()));
        fields.extend(RESTORE_CHECKLIST.map(|item| ("", item.into())));
    }
    fields.push(("storage", status.storage_error.clone()));
    fields.push(("outbox", format!("{} pending", status.outbox.unwrap_or_default().pending)));
    fields
}

fn list_session_fields(status: &session::GetStatusResponse) -> Fields {
    let mut fields = vec![
        ("sessions", format!("{} running", status.running)),
        ("tmux socket", status.tmux_socket.clone()),
    ];
    fields.extend(status.problems.iter().map(|problem| ("problem", problem.clone())));
    fields
}
