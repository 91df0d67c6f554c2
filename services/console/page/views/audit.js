// Every change of trust and mode, the latest first.

import { callRpc, toRpcError } from "../api.js";
import {
  renderBadge,
  renderCard,
  renderEmptyState,
  renderHeading,
  renderPeer,
  renderSearchBox,
} from "../components.js";
import { h } from "../dom.js";
import { formatDateTime, localizeTimestamps } from "../format.js";
import { renderIcon } from "../icons.js";
import { openPeerPanel } from "../peer-panel.js";
import { ListQuery, PAGE_ROWS, renderTable } from "../table.js";

/** @returns {View<{ entries: AuditEntry[], errorMessage?: string }>} */
export function createAuditView() {
  const query = new ListQuery({ peer: "" });
  return {
    pollIntervalMs: 5000,
    loadData: () =>
      callRpc("trust/ListAudit", query.buildRequest()).then(
        (items) => ({ entries: items.map(({ entry }) => entry).reverse() }),
        (error) => {
          // A partly typed name matches no peer, and the RPC fails on it.
          if (!query.filter.peer) throw error;
          return { entries: [], errorMessage: toRpcError(error).message };
        },
      ),
    renderData({ entries, errorMessage }) {
      const emptyState = query.filter.peer
        ? renderEmptyState(
            "search",
            "No audit entries",
            errorMessage ?? "No change to this peer is recorded.",
          )
        : renderEmptyState(
            "audit",
            "Nothing has been changed yet",
            "Each grant, revocation, invite and mode change is recorded here.",
          );
      return [
        renderHeading("Audit", "Every change of trust and mode, the latest first."),
        renderCard(
          renderSearchBox("A peer's full label or fingerprint", query.filter.peer, (peer) =>
            query.updateFilter({ peer }),
          ),
          entries.length > 0 ? renderAuditTable(entries.slice(0, PAGE_ROWS)) : emptyState,
          query.renderPager(entries.length),
        ),
      ];
    },
  };
}

/** @param {AuditEntry[]} rows */
function renderAuditTable(rows) {
  const renderChange = (/** @type {AuditEntry} */ { before, after, reason }) =>
    h(
      "div.change",
      {},
      h(
        "p",
        {},
        before && [h("span.muted", {}, localizeTimestamps(before)), renderIcon("next")],
        localizeTimestamps(after),
      ),
      reason && h("q", {}, reason),
    );
  const renderSubject = (/** @type {AuditEntry} */ { peer: fingerprint }) => {
    const target = { fingerprint, label: "" };
    return fingerprint
      ? h("button.row-button", { type: "button", onclick: () => openPeerPanel(target) }, renderPeer(target))
      : h("span.peer", {}, h("span.avatar", {}, renderIcon("mode")), h("span.muted", {}, "This gateway"));
  };
  return renderTable(rows, (row) => `${row.at} ${row.peer}`, [
    {
      title: "Time",
      renderCell: (row) => [h("time", {}, formatDateTime(row.at)), h("div.muted", {}, `by ${row.actor}`)],
      className: "timestamp",
    },
    { title: "Action", renderCell: (row) => renderBadge(row.action) },
    { title: "Peer", renderCell: renderSubject, className: "main" },
    { title: "Change", renderCell: renderChange, className: "full-width" },
  ]);
}
