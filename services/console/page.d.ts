// The protobuf messages in the bridge's JSON, with only the fields that the page reads. An enum is its name,
// and a time is RFC 3339. Either is null when it is not set.

type EnumName = string | null;
type Timestamp = string | null;
type VerdictClass = "allowed" | "would-refuse" | "refused";
type Counts = { allowed: number; would_refuse: number; refused: number };
type Period = Counts & { start: string };
type Glossary = Record<"levels" | "modes" | "reasons", Record<string, string>>;

type Verdict = {
  outcome: EnumName;
  level: EnumName;
  mode: EnumName;
  rule: EnumName;
  reason: EnumName;
  traced: boolean;
};

type VerdictRecord = {
  ask: {
    sender: string;
    message_id: string;
    operation: string;
    route: EnumName;
    arrived_at: Timestamp;
    traceparent: string;
  };
  verdict: Verdict;
  tally: VerdictClass;
  label: string;
};

type Explanation = {
  from: string;
  operation: string;
  route: EnumName;
  arrived_at: Timestamp;
  verdict: Verdict | null;
  summary: string;
  grant: string;
  events: string[];
  remedy: string;
  trace_id: string;
};

type Profile = {
  fingerprint: string;
  level: string;
  held_level: string;
  source: string;
  first_contact: boolean;
  public_key: string;
  plaintext: boolean;
  allowed_operations: string[];
  blocked_operations: string[];
  granted_at: Timestamp;
  expires_at: Timestamp;
  messages: number;
  last_seen: Timestamp;
  label: string;
  note: string;
};

type PendingPeer = {
  fingerprint: string;
  count: number;
  let_in: number;
  first_seen: Timestamp;
  last_seen: Timestamp;
  operations: string[];
  reason: EnumName;
  contacted: boolean;
  held_level: string;
  undecided: boolean;
  suggested_level: string;
  label: string;
};

type GrantResult = Record<"granted" | "added" | "raised" | "lowered" | "reinstated", number> &
  Record<"newly_pinned" | "newly_sealed" | "missing_key", number>;
type AuditEntry = Record<"at" | "actor" | "action" | "peer" | "before" | "after" | "reason", string>;
type Invite = Record<"id" | "state" | "level" | "expires_at" | "host", string> &
  Record<"uses" | "used" | "turned_away", number>;

type Session = {
  name: string;
  tmux_session: string;
  status: string;
  platform: string;
  platform_id: string;
  profile: string;
  level: EnumName;
  started_at: Timestamp;
  ended_at: Timestamp;
  detail: string;
};

type Refresh = { refresh_id: string; state: string; cause: string };

type IngressStatus = {
  agent: { name: string; fingerprint: string; public_key: string };
  relay: { url: string; state: string; cause: string };
  inbox: { admitted: number; waiting: number; paused: boolean; held: number };
};

/** The response type of each RPC. */
type RpcResponses = {
  "console/About": { trace_url: string; glossary: Glossary };
  "console/SignIn": { key: string };
  "console/SignOut": unknown;
  "trust/GetStatus": { mode: string };
  "trust/GetHistory": { periods: Period[] };
  "trust/ListJudgements": { judgements: VerdictRecord[] };
  "trust/ListPending": { peer: PendingPeer }[];
  "trust/FindProfiles": { profiles: Profile[]; total: number };
  "trust/Grant": GrantResult;
  "trust/Revoke": { revoked: number };
  "trust/Dismiss": { dismissed: number };
  "trust/GetRollout": {
    mode: string;
    cut_off: PendingPeer[];
    cut_off_total: number;
    unreviewed: Profile[];
    unreviewed_total: number;
  };
  "trust/SetMode": { mode: string; cut_off: PendingPeer[] };
  "trust/ListAudit": { entry: AuditEntry }[];
  "trust/ListInvites": { invites: Invite[] };
  "trust/CreateInvite": { code: string; invite: Invite };
  "trust/AcceptInvite": { invite: Invite; step: object };
  "trust/RevokeInvite": unknown;
  "ingress/GetStatus": IngressStatus;
  "ingress/Explain": { explanations: Explanation[] };
  "ingress/SetPaused": unknown;
  "ingress/SendPairingStep": unknown;
  "session/GetStatus": { running: number; problems: string[] };
  "session/ListSessions": { session: Session }[];
  "session/GetScreen": { text: string };
  "session/Refresh": { refresh: Refresh };
  "session/GetRefresh": { refresh: Refresh };
  "session/StopSession": unknown;
};

/** An element's content. A string is always rendered as text. */
type Child = Node | string | false | null | undefined | Child[];

/** A part of the page that polls the services. */
type View<Data> = { pollIntervalMs: number; loadData(): Promise<Data>; renderData(data: Data): Child };

/** The peer that an action applies to. */
type PeerRef = {
  fingerprint: string;
  label: string;
  undecided?: boolean;
  held_level?: string;
  expires_at?: Timestamp;
};
