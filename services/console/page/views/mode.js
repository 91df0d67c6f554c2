// The mode switch, and the rollout report of the peers that `enforce` refuses.

import { callRpc, consoleInfo } from "../api.js";
import {
  renderBadge,
  renderCard,
  renderChips,
  renderEmptyState,
  renderHeading,
  renderNotice,
  renderPeer,
} from "../components.js";
import { confirmAction } from "../dialogs.js";
import { h } from "../dom.js";
import { capitalizeText, formatCount, formatNumber } from "../format.js";
import { openPeerPanel } from "../peer-panel.js";
import { PAGE_ROWS, renderTable, Selection } from "../table.js";
import { grantPeers, renderReasonField, revokePeers } from "../trust-actions.js";
import { renderProfileTable } from "./peers.js";
import { PENDING_ACTIONS } from "./pending.js";

/** @typedef {RpcResponses["trust/GetRollout"]} RolloutReport */

/** @returns {View<RolloutReport>} */
export function createModeView() {
  const [refusedSelection, unreviewedSelection] = [new Selection(), new Selection()];
  return {
    pollIntervalMs: 10000,
    loadData: () => callRpc("trust/GetRollout", { limit: PAGE_ROWS }),
    renderData: (report) => [
      renderHeading(
        "Mode",
        "How plaintext messages are authorized. Sealed messages are checked in every mode.",
      ),
      h(
        "div.split",
        {},
        h(
          "div.modes",
          { role: "group", "aria-label": "Mode" },
          Object.keys(consoleInfo.glossary.modes).map((name) => renderModeOption(name, report)),
        ),
        h(
          "div.stack",
          {},
          renderRolloutCard(report, refusedSelection),
          refusedSelection.renderToolbar(PENDING_ACTIONS),
        ),
      ),
      report.unreviewed_total > 0 &&
        renderCard(
          h("h2", {}, `${formatCount(report.unreviewed_total, "imported peer")} with an unreviewed level`),
          renderProfileTable(report.unreviewed, unreviewedSelection),
          renderRemainingCount(report.unreviewed_total),
        ),
      unreviewedSelection.renderToolbar([
        ["Grant…", grantPeers],
        ["Revoke…", revokePeers],
      ]),
    ],
  };
}

/**
 * @param {string} name
 * @param {RolloutReport} report
 */
function renderModeOption(name, report) {
  const isActive = name === report.mode;
  const attributes = {
    type: "button",
    "data-name": name,
    "aria-pressed": String(isActive),
    onclick: () => isActive || confirmModeChange(name, report),
  };
  return h(
    "button",
    attributes,
    h("strong", {}, capitalizeText(name), isActive && renderBadge(name, "active")),
    h("span", {}, consoleInfo.glossary.modes[name]),
  );
}

/**
 * @param {string} mode
 * @param {RolloutReport} report
 */
function confirmModeChange(mode, { cut_off_total }) {
  const isEnforce = mode === "enforce";
  return confirmAction({
    title: `Switch to ${mode}`,
    submitLabel: "Switch",
    isDestructive: !isEnforce,
    body: [
      h("p", {}, consoleInfo.glossary.modes[mode]),
      isEnforce &&
        cut_off_total > 0 &&
        renderNotice("warning", `This refuses the ${formatCount(cut_off_total, "peer")} in the report.`),
      renderReasonField(),
    ],
    async applyChange({ reason }) {
      const { cut_off } = await callRpc("trust/SetMode", { mode, reason });
      return `The mode is ${mode}.${cut_off.length > 0 ? ` It now refuses ${formatCount(cut_off.length, "peer")}.` : ""}`;
    },
  });
}

/**
 * @param {RolloutReport} report
 * @param {Selection} selection
 */
function renderRolloutCard({ mode, cut_off, cut_off_total }, selection) {
  const verb = mode === "enforce" ? "refuses" : "would refuse";
  const title = h("h2", {}, "Rollout report");
  if (cut_off_total === 0) {
    return renderCard(
      title,
      renderEmptyState(
        "success",
        `Enforce ${verb} no peers`,
        "A peer that only dry-run or off admits shows here, with the level that it needs.",
      ),
    );
  }
  const table = renderTable(
    cut_off,
    (row) => row.fingerprint,
    [
      selection.createCheckboxColumn(cut_off),
      { title: "Peer", renderCell: renderPeer, className: "main" },
      { title: "Admitted", renderCell: (row) => formatNumber(row.let_in), className: "numeric" },
      { title: "Operations", renderCell: (row) => renderChips(row.operations), className: "optional" },
      {
        title: "Required level",
        renderCell: (row) => renderBadge(row.suggested_level),
        className: "align-end.labelled",
      },
    ],
    openPeerPanel,
  );
  return renderCard(
    [title, h("span.muted", {}, `Enforce ${verb} ${formatCount(cut_off_total, "peer")}`)],
    table,
    renderRemainingCount(cut_off_total),
  );
}

/** @param {number} total */
function renderRemainingCount(total) {
  return (
    total > PAGE_ROWS &&
    h("p.pager", {}, `${formatNumber(total - PAGE_ROWS)} more are listed after you act on these.`)
  );
}
