// The invites that this agent created or accepted.

import { callRpc } from "../api.js";
import {
  renderBadge,
  renderButton,
  renderCard,
  renderCopyableText,
  renderEmptyState,
  renderHeading,
  renderNotice,
  renderPeer,
  renderRelativeTime,
} from "../components.js";
import { confirmAction, openDialog, renderSelectField, renderTextField } from "../dialogs.js";
import { h } from "../dom.js";
import { formatCount, formatDateTime, formatNumber } from "../format.js";
import { renderIcon } from "../icons.js";
import { renderTable } from "../table.js";
import { renderLevelOptions } from "../trust-actions.js";

/** @returns {View<RpcResponses["trust/ListInvites"]>} */
export function createInvitesView() {
  return {
    pollIntervalMs: 2000,
    loadData: () => callRpc("trust/ListInvites"),
    renderData: ({ invites }) => [
      renderHeading(
        "Invites",
        "Pair with another agent by sharing one code instead of two public keys.",
        renderButton("Accept an invite", acceptInvite),
        renderButton([renderIcon("plus"), "Create an invite"], createInvite, "primary"),
      ),
      renderCard(
        null,
        invites.length > 0
          ? renderInviteTable(
              invites.toSorted((left, right) => Date.parse(right.expires_at) - Date.parse(left.expires_at)),
            )
          : renderEmptyState(
              "invites",
              "No invites yet",
              "Create one and share its code privately, or accept a code that you were given.",
            ),
      ),
    ],
  };
}

/** @param {Invite[]} rows */
function renderInviteTable(rows) {
  const renderName = (/** @type {Invite} */ { id, host }) =>
    host
      ? renderPeer({ fingerprint: host, label: "From another agent" })
      : h(
          "span.peer",
          {},
          h("span.avatar", {}, renderIcon("invites")),
          h("span", {}, h("strong", {}, "Created here"), h("code", {}, id)),
        );
  const renderUseCount = (/** @type {Invite} */ { host, used, uses, turned_away }) =>
    !host &&
    h(
      "span.inline-row",
      {},
      `${formatNumber(used)} of ${formatNumber(uses)}`,
      turned_away > 0 && renderBadge("refused", `${formatNumber(turned_away)} refused`),
    );
  return renderTable(rows, (row) => row.id, [
    { title: "Invite", renderCell: renderName, className: "main" },
    { title: "State", renderCell: (row) => renderBadge(row.state) },
    { title: "Grants", renderCell: (row) => renderBadge(row.level) },
    { title: "Used", renderCell: renderUseCount, className: "secondary" },
    {
      title: "Expiry",
      renderCell: (row) => renderRelativeTime(row.expires_at),
      className: "secondary.labelled",
    },
    {
      title: "",
      renderCell: (row) =>
        ["open", "waiting"].includes(row.state) && renderButton("Revoke…", () => revokeInvite(row)),
      className: "align-end.top-right",
    },
  ]);
}

async function createInvite() {
  /** @type {RpcResponses["trust/CreateInvite"][]} */
  const created = [];
  await confirmAction({
    title: "Create an invite",
    submitLabel: "Create",
    body: [
      renderLevelOptions("Level for agents that accept it"),
      h(
        "div.field-row",
        {},
        renderSelectField("Valid for", "duration", [
          ["3600s", "1 hour"],
          ["600s", "10 minutes"],
          ["86400s", "24 hours"],
        ]),
        renderTextField("Uses", "uses", { type: "number", min: 1, value: 1, required: true }),
      ),
    ],
    async applyChange({ level, duration, uses }) {
      created.push(await callRpc("trust/CreateInvite", { level, duration, uses: Number(uses) }));
      return "The invite is open.";
    },
  });
  created.forEach(showInviteCode);
}

/** @param {RpcResponses["trust/CreateInvite"]} response */
function showInviteCode({ code, invite }) {
  const grants = `It grants ${invite.level} to ${formatCount(invite.uses, "agent")} until ${formatDateTime(invite.expires_at)}.`;
  const body = [
    renderCopyableText(code),
    renderNotice("warning", `${grants} Share it privately: it is shown only once.`),
  ];
  openDialog("modal", "The invite's code", h("div.body", {}, body));
}

function acceptInvite() {
  return confirmAction({
    title: "Accept an invite",
    submitLabel: "Accept",
    body: [
      renderTextField("Code", "code", { required: true, class: "mono", placeholder: "tlinv1:…" }),
      renderLevelOptions("Level for its host"),
    ],
    async applyChange({ code, level }) {
      const { step } = await callRpc("trust/AcceptInvite", { code, level });
      await callRpc("ingress/SendPairingStep", { step });
      return "Accepted. The list shows when its host has replied.";
    },
  });
}

/** @param {Invite} invite */
function revokeInvite({ id }) {
  return confirmAction({
    title: "Revoke this invite",
    submitLabel: "Revoke",
    isDestructive: true,
    body: h("p", {}, "Its code becomes invalid. Existing grants are unchanged."),
    async applyChange() {
      await callRpc("trust/RevokeInvite", { id });
      return "The invite is revoked.";
    },
  });
}
