// Granting, revoking, blocking and dismissing. Each action resolves to whether it was applied.

import { callRpc, consoleInfo } from "./api.js";
import { renderBadge, renderPeer } from "./components.js";
import { confirmAction, renderSelectField, renderTextField, runAction } from "./dialogs.js";
import { h } from "./dom.js";
import { formatCount, formatDateTime, getSecondsUntil } from "./format.js";

/** @type {[string, string][]} */
const DURATIONS = [
  ["", "No expiry"],
  ["3600s", "1 hour"],
  ["86400s", "1 day"],
  ["604800s", "7 days"],
  ["2592000s", "30 days"],
];

export const renderReasonField = () =>
  renderTextField("Reason, for the audit log", "reason", { placeholder: "Optional" });

/** Lists the grantable levels. The default is the lowest, so that a peer's request cannot choose its level. */
export function renderLevelOptions(legend = "Level", currentLevel = "") {
  const levels = Object.entries(consoleInfo.glossary.levels).slice(1);
  const selected = levels.find(([level]) => level === currentLevel) ?? levels[0];
  const options = levels.map((option) => {
    const [level, description] = option;
    const input = h("input", { type: "radio", name: "level", value: level, checked: option === selected });
    return h("label.option", {}, input, renderBadge(level), h("span", {}, description));
  });
  return h("fieldset.options", {}, h("legend", {}, legend), options);
}

/** If `peers` is empty, the dialog has a field for one. @param {PeerRef[]} peers */
export function grantPeers(peers) {
  const singlePeer = peers.length === 1 ? peers[0] : undefined;
  const currentExpiry =
    singlePeer?.expires_at && getSecondsUntil(singlePeer.expires_at) > 0 ? singlePeer.expires_at : null;
  const buildRequest = (
    /** @type {Record<string, string>} */ { peerName = "", level, duration, label, reason },
  ) => ({
    ...(singlePeer && duration === "unchanged"
      ? { rows: [{ peer: singlePeer.fingerprint, expires_at: currentExpiry }] }
      : { peers: peers.length > 0 ? getFingerprints(peers) : [peerName.trim()], duration: duration || null }),
    level,
    reason,
    label: label === (singlePeer?.label ?? "") ? null : label,
    // Another operator may have granted or blocked one of the peers since the list was loaded.
    only_undecided: peers.length > 0 && peers.every((peer) => peer.undecided),
  });
  return confirmAction({
    title: peers.length > 0 ? `Grant ${formatCount(peers.length, "peer")}` : "Grant a peer",
    submitLabel: "Grant",
    body: [
      peers.length > 0
        ? renderPeerList(peers)
        : renderTextField("Fingerprint or public key", "peerName", { required: true, class: "mono" }),
      renderLevelOptions("Level", singlePeer?.held_level),
      h(
        "div.field-row",
        {},
        renderSelectField(
          "Duration",
          "duration",
          currentExpiry ? [["unchanged", `Until ${formatDateTime(currentExpiry)}`], ...DURATIONS] : DURATIONS,
        ),
        peers.length < 2 &&
          renderTextField("Label", "label", { value: singlePeer?.label, placeholder: "Optional" }),
      ),
      renderReasonField(),
    ],
    async previewChange(values) {
      return values.peerName === ""
        ? ""
        : formatGrantWarnings(await callRpc("trust/Grant", { ...buildRequest(values), dry_run: true }));
    },
    async applyChange(values) {
      const { granted, missing_key } = await callRpc("trust/Grant", buildRequest(values));
      const summary = `Granted ${values.level} to ${formatCount(granted, "peer")}.`;
      return `${summary} ${formatMissingKeys(missing_key)}`.trim();
    },
  });
}

/** @param {number} peerCount how many peers sent sealed messages and have no pinned key */
function formatMissingKeys(peerCount) {
  return peerCount === 0
    ? ""
    : `The key is missing for ${formatCount(peerCount, "peer")} that sent sealed messages, which stay refused. ` +
        "Grant the public key, or pair by invite.";
}

/** @param {GrantResult} outcome */
function formatGrantWarnings({ raised, lowered, reinstated, newly_sealed, missing_key }) {
  const sentences = [
    raised > 0 && `This raises ${formatCount(raised, "peer")}.`,
    lowered > 0 && `This lowers ${formatCount(lowered, "peer")}.`,
    reinstated > 0 && `This reinstates ${formatCount(reinstated, "revoked peer")}.`,
    newly_sealed > 0 &&
      "This pins the key, so the peer needs this agent's public key too. An instar agent silently drops " +
        "sealed messages until it has paired: send it an invite, or grant its fingerprint instead.",
    formatMissingKeys(missing_key),
  ];
  return sentences.filter(Boolean).join(" ");
}

/** @param {PeerRef[]} peers */
export const revokePeers = (peers) => confirmRevocation(peers, false);

/** @param {PeerRef[]} peers */
export const blockPeers = (peers) => confirmRevocation(peers, true);

/**
 * @param {PeerRef[]} peers
 * @param {boolean} block
 */
function confirmRevocation(peers, block) {
  const [submitLabel, pastTense] = block ? ["Block", "Blocked"] : ["Revoke", "Revoked"];
  const effect = block ? "They are excluded from the pending list." : "Their sessions stop.";
  return confirmAction({
    title: `${submitLabel} ${formatCount(peers.length, "peer")}`,
    submitLabel,
    isDestructive: true,
    body: [renderPeerList(peers), h("p", {}, `${effect} A new grant undoes it.`), renderReasonField()],
    async applyChange({ reason }) {
      const { revoked } = await callRpc("trust/Revoke", { peers: getFingerprints(peers), reason, block });
      return `${pastTense} ${formatCount(revoked, "peer")}.`;
    },
  });
}

/** @param {PeerRef[]} peers */
export function dismissPeers(peers) {
  return runAction(async () => {
    const { dismissed } = await callRpc("trust/Dismiss", { peers: getFingerprints(peers) });
    return `Dismissed ${formatCount(dismissed, "peer")}.`;
  });
}

/** Lists every peer that an action applies to. @param {PeerRef[]} peers */
function renderPeerList(peers) {
  const label = formatCount(peers.length, "affected peer");
  return h(
    "ul.peer-list",
    { "aria-label": label },
    peers.map((target) => h("li", {}, renderPeer(target))),
  );
}

/** @param {PeerRef[]} peers */
function getFingerprints(peers) {
  return peers.map((peer) => peer.fingerprint);
}
