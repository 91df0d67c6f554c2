// The peer profiles.

import { callRpc, consoleInfo } from "../api.js";
import {
  renderButton,
  renderCard,
  renderCheckbox,
  renderEmptyState,
  renderHeading,
  renderPeer,
  renderRelativeTime,
  renderSearchBox,
} from "../components.js";
import { getEventInput, h } from "../dom.js";
import { capitalizeText, formatCount, formatEnumName, formatNumber } from "../format.js";
import { renderIcon } from "../icons.js";
import { openPeerPanel, renderLevel } from "../peer-panel.js";
import { ListQuery, PAGE_ROWS, renderTable, Selection } from "../table.js";
import { blockPeers, grantPeers, revokePeers } from "../trust-actions.js";

/** @returns {View<RpcResponses["trust/FindProfiles"]>} */
export function createPeersView() {
  const query = new ListQuery({ search: "", level: /** @type {EnumName} */ (null), expiring: false });
  const selection = new Selection();
  const renderGrantButton = () =>
    renderButton([renderIcon("plus"), "Grant a peer"], () => grantPeers([]), "primary");
  return {
    pollIntervalMs: 10000,
    loadData: () => callRpc("trust/FindProfiles", query.buildRequest()),
    renderData({ profiles, total }) {
      const { search, level, expiring } = query.filter;
      const onchange = (/** @type {Event} */ event) =>
        query.updateFilter({ level: getEventInput(event).value || null });
      const levels = Object.keys(consoleInfo.glossary.levels).map((value) =>
        h("option", { value }, capitalizeText(value)),
      );
      const header = [
        renderSearchBox("Search labels, notes and fingerprints", search, (search) =>
          query.updateFilter({ search }),
        ),
        h("span.muted.total", { role: "status" }, formatCount(total, "peer")),
        renderCheckbox("With an expiry", expiring, () => query.updateFilter({ expiring: !expiring })),
        h("select", { "aria-label": "Level", onchange }, h("option", { value: "" }, "Any level"), levels),
      ];
      const emptyState =
        search || level || expiring || total > 0
          ? renderEmptyState(
              "search",
              "No matching peers",
              "Try a part of a label or a note, or the start of a fingerprint or a key.",
            )
          : renderEmptyState(
              "peers",
              "No peer is listed yet",
              "Grant one by its fingerprint, select a pending peer, or send an invite.",
            );
      return [
        renderHeading(
          "Peers",
          "Every peer with a profile, ordered by latest message or grant.",
          renderGrantButton(),
        ),
        renderCard(
          header,
          profiles.length > 0 ? renderProfileTable(profiles.slice(0, PAGE_ROWS), selection) : emptyState,
          query.renderPager(profiles.length, total),
        ),
        selection.renderToolbar([
          ["Grant…", grantPeers],
          ["Revoke…", revokePeers],
          ["Block…", blockPeers],
        ]),
      ];
    },
  };
}

/**
 * @param {Profile[]} rows
 * @param {Selection} selection
 */
export function renderProfileTable(rows, selection) {
  const renderPinnedIcon = () => h("span.sealed", { title: "Its key is pinned" }, renderIcon("sealed"));
  return renderTable(
    rows,
    (row) => row.fingerprint,
    [
      selection.createCheckboxColumn(rows),
      { title: "Peer", renderCell: renderPeer, className: "main" },
      { title: "Level", renderCell: renderLevel },
      {
        title: "Source",
        renderCell: (row) => [
          capitalizeText(formatEnumName(row.source)),
          row.public_key && renderPinnedIcon(),
        ],
        className: "secondary.optional",
      },
      { title: "Messages", renderCell: (row) => formatNumber(row.messages), className: "numeric.optional" },
      {
        title: "Last seen",
        renderCell: (row) => renderRelativeTime(row.last_seen),
        className: "secondary.optional",
      },
      {
        title: "Expiry",
        renderCell: (row) => row.expires_at && renderRelativeTime(row.expires_at),
        className: "secondary.align-end.labelled",
      },
    ],
    openPeerPanel,
  );
}
