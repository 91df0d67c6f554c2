//! The output of `invite` and `pair`.

use doorkeep_policy::Level;
use doorkeep_proto::trust::v1::{ConfirmPairingResponse, GetPairingWordsResponse, Invite, InviteState};
use serde::Serialize;

use super::{
    table::Row,
    text::{DASH, format_count, format_time},
};

pub const ACCEPT_PROGRESS: &str = "Waiting for the host";
pub const UNLISTED_HINT: &str = "this agent is not listed on the relay, and instar sends only to listed agents; \
    to publish its name and key, set `listed = true` under [relay] in the settings and restart";

#[derive(Serialize)]
pub struct CreatedInvite {
    #[serde(flatten)]
    pub invite: Invite,
    pub code: String,
}

#[derive(Serialize)]
pub struct ConfirmedPairing {
    pub fingerprint: String,
    #[serde(flatten)]
    pub response: ConfirmPairingResponse,
}

impl ConfirmedPairing {
    pub fn format_text(&self) -> String {
        let (fingerprint, level) = (&self.fingerprint, self.response.level());
        format!("{fingerprint} is mutually verified, at {level}. Sealed credentials are now allowed.")
    }
}

pub fn format_invite_instructions(invite: &Invite) -> String {
    format!(
        "This code grants {} to {} until {}. Share it over a private channel.\n\
         The other operator runs: doorkeep invite accept CODE --level LEVEL",
        invite.level(),
        format_count(invite.uses.into(), "agent"),
        format_time(invite.expires_at)
    )
}

/// `invite` is either paired or still waiting for its host.
pub fn format_accepted_invite(invite: &Invite, level: Level) -> String {
    let host = &invite.host;
    if invite.state() == InviteState::Paired {
        format!("Paired with {host}: its key is pinned, and its level is at least {level}.")
    } else {
        format!(
            "Accepted, but {host} has not answered yet, and has no grant until it does. See `doorkeep invite list`."
        )
    }
}

pub fn format_revoked_invite(invite: &Invite) -> String {
    format!("Revoked. Its grants to {} remain.", format_count(invite.used.into(), "peer"))
}

pub fn format_unlisted_note() -> String {
    format!("Note: {UNLISTED_HINT}.")
}

pub fn format_words(response: &GetPairingWordsResponse) -> String {
    response.words.join(" ")
}

pub fn format_confirm_instructions(response: &GetPairingWordsResponse) -> String {
    format!(
        "If the other operator sees the same words, both run `doorkeep pair confirm`, here with {}.",
        response.fingerprint
    )
}

pub fn format_confirm_question(response: &GetPairingWordsResponse) -> String {
    format!("{}\nDoes the other operator see exactly these words?", format_words(response))
}

impl Row for Invite {
    const HEADER: &[&str] = &["ID", "STATE", "GRANTS", "EXPIRES", "USED", "REJECTED", "HOST"];
    const EMPTY_TEXT: &str =
        "There are no invites. Create one with `doorkeep invite create --level verified`.";

    fn format_cells(&self) -> Vec<String> {
        let (used, rejected, host) = if self.host.is_empty() {
            (format!("{} of {}", self.used, self.uses), self.turned_away.to_string(), "this agent".into())
        } else {
            (DASH.into(), DASH.into(), self.host.clone())
        };
        let (state, level) = (self.state().to_string(), self.level().to_string());
        vec![self.id.clone(), state, level, format_time(self.expires_at), used, rejected, host]
    }
}
