// The pending peers: those whose messages were refused, or would be under `enforce`.

import { callRpc } from "../api.js";
import {
  renderBadge,
  renderCard,
  renderCheckbox,
  renderChips,
  renderEmptyState,
  renderHeading,
  renderPeer,
  renderReason,
  renderRelativeTime,
  renderSearchBox,
  renderSegmentedControl,
} from "../components.js";
import { h } from "../dom.js";
import { formatNumber } from "../format.js";
import { openPeerPanel } from "../peer-panel.js";
import { ListQuery, PAGE_ROWS, renderTable, Selection } from "../table.js";
import { blockPeers, dismissPeers, grantPeers } from "../trust-actions.js";

/** @type {[string, (peers: PeerRef[]) => Promise<boolean>][]} */
export const PENDING_ACTIONS = [
  ["Grant…", grantPeers],
  ["Dismiss", dismissPeers],
  ["Block…", blockPeers],
];

/** @returns {View<RpcResponses["trust/ListPending"]>} */
export function createPendingView() {
  const query = new ListQuery({ search: "", undecided: true, contacted: false });
  const selection = new Selection();
  return {
    pollIntervalMs: 3000,
    loadData: () => callRpc("trust/ListPending", query.buildRequest()),
    renderData(items) {
      const { search, undecided, contacted } = query.filter;
      const rows = items.slice(0, PAGE_ROWS).map(({ peer }) => peer);
      const header = [
        renderSearchBox("Search by fingerprint", search, (search) => query.updateFilter({ search })),
        renderCheckbox("Only contacted peers", contacted, () =>
          query.updateFilter({ contacted: !contacted }),
        ),
        renderSegmentedControl(
          "Peers to show",
          [
            [true, "Undecided"],
            [false, "All"],
          ],
          undecided,
          (undecided) => query.updateFilter({ undecided }),
        ),
      ];
      const emptyState =
        search || contacted || query.skip > 0
          ? renderEmptyState(
              "search",
              "No matching peers",
              "Search by the start of a fingerprint, or widen the filters.",
            )
          : renderEmptyState(
              "pending",
              "No pending peers",
              "A peer that is refused shows here, for you to grant, dismiss or block.",
            );
      return [
        renderHeading(
          "Pending",
          "Any sender can get on this list. Grant only peers whose fingerprint you know.",
        ),
        renderCard(
          header,
          rows.length > 0 ? renderPendingTable(rows, selection) : emptyState,
          query.renderPager(items.length),
        ),
        selection.renderToolbar(PENDING_ACTIONS),
      ];
    },
  };
}

/**
 * @param {PendingPeer[]} rows
 * @param {Selection} selection
 */
function renderPendingTable(rows, selection) {
  const renderBadges = (/** @type {PendingPeer} */ row) => [
    !row.undecided && renderBadge(row.held_level),
    row.contacted && renderBadge("contacted"),
  ];
  return renderTable(
    rows,
    (row) => row.fingerprint,
    [
      selection.createCheckboxColumn(rows),
      {
        title: "Peer",
        renderCell: (row) => h("span.inline-row", {}, renderPeer(row), renderBadges(row)),
        className: "main",
      },
      { title: "Attempts", renderCell: (row) => formatNumber(row.count), className: "numeric" },
      { title: "Operations", renderCell: (row) => renderChips(row.operations) },
      {
        title: "Last refusal",
        renderCell: (row) => renderReason(row.reason),
        className: "secondary.optional",
      },
      {
        title: "Last seen",
        renderCell: (row) => renderRelativeTime(row.last_seen),
        className: "secondary.align-end",
      },
    ],
    openPeerPanel,
  );
}
