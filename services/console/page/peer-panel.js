// The side panel of one peer.

import { callRpc } from "./api.js";
import {
  renderBadge,
  renderButton,
  renderChips,
  renderCopyableText,
  renderDescriptionList,
  renderPeer,
  renderReason,
  renderRelativeTime,
} from "./components.js";
import { openPanel } from "./dialogs.js";
import { h } from "./dom.js";
import {
  capitalizeText,
  formatDateTime,
  formatEnumName,
  formatNumber,
  localizeTimestamps,
} from "./format.js";
import { blockPeers, grantPeers, revokePeers } from "./trust-actions.js";

/** @param {PeerRef} target */
export function openPeerPanel(target) {
  const { fingerprint } = target;
  openPanel("Peer", {
    pollIntervalMs: 5000,
    loadData: () =>
      Promise.all([
        callRpc("trust/FindProfiles", { search: fingerprint }),
        callRpc("trust/ListJudgements", { sender: fingerprint, limit: 5 }),
        callRpc("trust/ListAudit", { peer: fingerprint, limit: 5 }),
      ]),
    renderData([{ profiles }, { judgements }, changes]) {
      const profile = profiles.find((candidate) => candidate.fingerprint === fingerprint);
      const verdicts = judgements.map(({ ask, verdict, tally }) =>
        h(
          "li",
          {},
          renderBadge(tally, formatEnumName(tally)),
          renderChips([ask.operation]),
          renderReason(verdict.reason),
          renderRelativeTime(ask.arrived_at),
        ),
      );
      const entries = changes
        .toReversed()
        .map(({ entry }) =>
          h(
            "li",
            {},
            h("span", {}, capitalizeText(localizeTimestamps(entry.after))),
            renderRelativeTime(entry.at),
          ),
        );
      return [
        h(
          "div.peer-summary",
          {},
          renderPeer(profile ?? target),
          profile ? renderLevel(profile) : renderBadge(null, "no profile"),
        ),
        profile && renderProfileFields(profile),
        profile?.public_key && [h("h3", {}, "Pinned key"), renderCopyableText(profile.public_key)],
        verdicts.length > 0 && [h("h3", {}, "Latest verdicts"), h("ul.entry-list", {}, verdicts)],
        entries.length > 0 && [h("h3", {}, "Latest changes"), h("ul.entry-list", {}, entries)],
        renderPeerActions(profile ?? { ...target, undecided: true }),
      ];
    },
  });
}

/**
 * Renders `held_level`, with a note if the peer is a first contact, is revoked or had another level.
 * @param {Profile} profile
 */
export function renderLevel({ level, held_level, first_contact, blocked_operations, source }) {
  const isRevoked = level === "untrusted" && source !== "setup-default" && !blocked_operations.includes("*");
  const note = first_contact
    ? "first contact"
    : (isRevoked && "revoked") || (level !== held_level && `was ${level}`);
  return h(
    "span.inline-row",
    {},
    blocked_operations.includes("*") ? renderBadge("blocked") : renderBadge(held_level),
    note && h("span.muted", {}, note),
  );
}

/** Renders the buttons that grant, revoke and block a peer. @param {PeerRef} target */
export function renderPeerActions(target) {
  const hasGrant = (target.held_level ?? "untrusted") !== "untrusted";
  return h(
    "footer.peer-actions",
    {},
    renderButton(hasGrant ? "Change grant…" : "Grant…", () => grantPeers([target]), "primary"),
    hasGrant && renderButton("Revoke…", () => revokePeers([target])),
    renderButton("Block…", () => blockPeers([target])),
  );
}

/** @param {Profile} profile */
function renderProfileFields(profile) {
  return renderDescriptionList({
    Source: capitalizeText(formatEnumName(profile.source)),
    "Level set": formatDateTime(profile.granted_at),
    Expiry: formatDateTime(profile.expires_at) || "None",
    Messages: formatNumber(profile.messages),
    "Last seen": renderRelativeTime(profile.last_seen),
    Route: profile.plaintext && "Kept on plaintext",
    Allows: profile.allowed_operations.length > 0 && renderChips(profile.allowed_operations),
    Blocks: profile.blocked_operations.length > 0 && renderChips(profile.blocked_operations),
    Note: profile.note,
  });
}
