//! Every kind of peer, operation, route and mode, against explicit tables of expected verdicts.

use std::time::Duration;

use doorkeep_policy::{
    Level::{self, Autonomous, Trusted, Untrusted, Verified},
    Mode, Outcome, PeerProfile, Reason, Route, Source,
};

use crate::support::{
    MODES, NOW, build_first_contact_profile, build_granted_profile, build_pinned_profile, build_policy,
    build_request, build_revoked_profile, decide_without_usage, with_expired_grant,
};

/// The operations of each column.
const COLUMNS: [&[&str]; 8] = [
    &["ping", "health"],
    &["message", "query", "chat", "text"],
    &["task-request", "data-share"],
    &["spawn", "delegate"],
    &["status", "", "Message", "ping ", "pair-invite", "(invalid)"],
    &["credential-share"],
    &["ack", "receipt"],
    &["pair-verify", "pair-invite-accept", "pair-invite-finish", "pair-invite-ack"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cell {
    /// With the reason for which `enforce` would have refused it, if there is one.
    Admit(Level, Option<Reason>),
    Consume,
    Refuse(Option<Reason>),
}

const AS_VER: Cell = Cell::Admit(Verified, None);
const AS_TRU: Cell = Cell::Admit(Trusted, None);
const AS_AUT: Cell = Cell::Admit(Autonomous, None);
const BY_MODE: Cell = Cell::Admit(Verified, Some(Reason::InsufficientTrust));
const CONSUME: Cell = Cell::Consume;
const TOO_LOW: Cell = Cell::Refuse(Some(Reason::InsufficientTrust));
const REVOKED: Cell = Cell::Refuse(Some(Reason::Revoked));
const NO_PROBE: Cell = Cell::Refuse(Some(Reason::UntrustedProbe));
const NO_KEY: Cell = Cell::Refuse(Some(Reason::UnknownKey));
const EXPOSED: Cell = Cell::Refuse(Some(Reason::PlaintextCredential));
const UNPAIRED: Cell = Cell::Refuse(Some(Reason::CredentialNotVerified));

type Expected = [(Peer, [Cell; 8]); 15];

#[rustfmt::skip]
const PLAINTEXT_ENFORCED: Expected = [
    //                         probe     chat     task     spawn    unknown  secret   ack      pairing
    (Peer::Stranger,          [NO_PROBE, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::NeverGranted,      [NO_PROBE, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::FirstContact,      [NO_PROBE, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::Expired,           [NO_PROBE, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualExpired,     [NO_PROBE, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::Revoked,           [NO_PROBE, REVOKED, REVOKED, REVOKED, REVOKED, EXPOSED, CONSUME, CONSUME]),
    (Peer::Verified,          [CONSUME,  AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::Imported,          [CONSUME,  AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::LaterGranted,      [CONSUME,  AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualVerified,    [CONSUME,  AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::Trusted,           [CONSUME,  AS_TRU,  AS_TRU,  TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::AboutToExpire,     [CONSUME,  AS_TRU,  AS_TRU,  TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualTrusted,     [CONSUME,  AS_TRU,  AS_TRU,  TOO_LOW, TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::Autonomous,        [CONSUME,  AS_AUT,  AS_AUT,  AS_AUT,  TOO_LOW, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualAutonomous,  [CONSUME,  AS_AUT,  AS_AUT,  AS_AUT,  TOO_LOW, EXPOSED, CONSUME, CONSUME]),
];

#[rustfmt::skip]
const PLAINTEXT_UNENFORCED: Expected = [
    //                         probe     chat     task     spawn    unknown  secret   ack      pairing
    (Peer::Stranger,          [NO_PROBE, BY_MODE, BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::NeverGranted,      [NO_PROBE, BY_MODE, BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::FirstContact,      [NO_PROBE, BY_MODE, BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::Expired,           [NO_PROBE, BY_MODE, BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualExpired,     [NO_PROBE, BY_MODE, BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::Revoked,           [NO_PROBE, REVOKED, REVOKED, REVOKED, REVOKED, EXPOSED, CONSUME, CONSUME]),
    (Peer::Verified,          [CONSUME,  AS_VER,  BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::Imported,          [CONSUME,  AS_VER,  BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::LaterGranted,      [CONSUME,  AS_VER,  BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualVerified,    [CONSUME,  AS_VER,  BY_MODE, BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::Trusted,           [CONSUME,  AS_VER,  AS_VER,  BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::AboutToExpire,     [CONSUME,  AS_VER,  AS_VER,  BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualTrusted,     [CONSUME,  AS_VER,  AS_VER,  BY_MODE, BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::Autonomous,        [CONSUME,  AS_VER,  AS_VER,  AS_VER,  BY_MODE, EXPOSED, CONSUME, CONSUME]),
    (Peer::MutualAutonomous,  [CONSUME,  AS_VER,  AS_VER,  AS_VER,  BY_MODE, EXPOSED, CONSUME, CONSUME]),
];

#[rustfmt::skip]
const SEALED: Expected = [
    //                         probe    chat     task     spawn    unknown  secret    ack      pairing
    (Peer::Stranger,          [NO_KEY,  NO_KEY,  NO_KEY,  NO_KEY,  NO_KEY,  NO_KEY,   NO_KEY,  CONSUME]),
    (Peer::NeverGranted,      [CONSUME, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::FirstContact,      [CONSUME, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::Expired,           [CONSUME, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::MutualExpired,     [CONSUME, TOO_LOW, TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::Revoked,           [CONSUME, REVOKED, REVOKED, REVOKED, REVOKED, UNPAIRED, CONSUME, CONSUME]),
    (Peer::Verified,          [CONSUME, AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::Imported,          [CONSUME, AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::LaterGranted,      [CONSUME, AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::MutualVerified,    [CONSUME, AS_VER,  TOO_LOW, TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::Trusted,           [CONSUME, AS_TRU,  AS_TRU,  TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::AboutToExpire,     [CONSUME, AS_TRU,  AS_TRU,  TOO_LOW, TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::MutualTrusted,     [CONSUME, AS_TRU,  AS_TRU,  TOO_LOW, TOO_LOW, AS_TRU,   CONSUME, CONSUME]),
    (Peer::Autonomous,        [CONSUME, AS_AUT,  AS_AUT,  AS_AUT,  TOO_LOW, UNPAIRED, CONSUME, CONSUME]),
    (Peer::MutualAutonomous,  [CONSUME, AS_AUT,  AS_AUT,  AS_AUT,  TOO_LOW, AS_AUT,   CONSUME, CONSUME]),
];

#[derive(Clone, Copy, Debug)]
enum Peer {
    Stranger,
    NeverGranted,
    FirstContact,
    Expired,
    MutualExpired,
    Revoked,
    Verified,
    Imported,
    LaterGranted,
    MutualVerified,
    Trusted,
    AboutToExpire,
    MutualTrusted,
    Autonomous,
    MutualAutonomous,
}

impl Peer {
    fn get_profile_and_held_level(self) -> (Option<PeerProfile>, Level) {
        let mutual = |level| build_pinned_profile(level, Source::MutualVerified);
        let (profile, held_level) = match self {
            Self::Stranger => return (None, Untrusted),
            Self::NeverGranted => (build_pinned_profile(Untrusted, Source::SetupDefault), Untrusted),
            Self::FirstContact => (build_first_contact_profile(), Untrusted),
            Self::Expired => (with_expired_grant(build_granted_profile(Autonomous)), Untrusted),
            Self::MutualExpired => (with_expired_grant(mutual(Trusted)), Untrusted),
            Self::Revoked => (build_revoked_profile(), Untrusted),
            Self::Verified => (build_granted_profile(Verified), Verified),
            Self::Imported => (build_pinned_profile(Verified, Source::SetupDefault), Verified),
            Self::LaterGranted => {
                (PeerProfile { source: Source::UserGranted, ..build_first_contact_profile() }, Verified)
            }
            Self::MutualVerified => (mutual(Verified), Verified),
            Self::Trusted => (build_granted_profile(Trusted), Trusted),
            Self::AboutToExpire => (
                PeerProfile {
                    expires_at: Some(NOW + Duration::from_millis(1)),
                    ..build_granted_profile(Trusted)
                },
                Trusted,
            ),
            Self::MutualTrusted => (mutual(Trusted), Trusted),
            Self::Autonomous => (build_pinned_profile(Autonomous, Source::PairedMachineGranted), Autonomous),
            Self::MutualAutonomous => (mutual(Autonomous), Autonomous),
        };
        (Some(profile), held_level)
    }
}

fn assert_table(mode: Mode, route: Route, expected: &Expected) {
    let policy = build_policy(mode);
    for (peer, row) in expected {
        let (profile, held_level) = peer.get_profile_and_held_level();
        for (operations, cell) in COLUMNS.iter().zip(row) {
            for operation in *operations {
                let verdict =
                    decide_without_usage(&policy, &build_request(operation, route), profile.as_ref());
                let actual = match verdict.outcome {
                    Outcome::Admit => Cell::Admit(verdict.level, verdict.reason),
                    Outcome::Consume => Cell::Consume,
                    Outcome::Refuse => Cell::Refuse(verdict.reason),
                };
                assert_eq!(
                    (actual, verdict.held_level),
                    (*cell, held_level),
                    "{mode}, {route}: {peer:?} requests {operation:?}"
                );
            }
        }
    }
}

#[test]
fn enforce_handles_plaintext_at_the_held_level() {
    assert_table(Mode::Enforce, Route::Plaintext, &PLAINTEXT_ENFORCED);
}

#[test]
fn dry_run_and_off_disable_only_the_level_table() {
    assert_table(Mode::DryRun, Route::Plaintext, &PLAINTEXT_UNENFORCED);
    assert_table(Mode::Off, Route::Plaintext, &PLAINTEXT_UNENFORCED);
}

#[test]
fn the_sealed_route_is_judged_in_every_mode() {
    for mode in MODES {
        assert_table(mode, Route::Sealed, &SEALED);
    }
}
