// The side panel of one message: the explanation that `doorkeep why` prints.

import { callRpc, consoleInfo } from "./api.js";
import { renderBadge, renderCopyableText, renderMessage, renderPeer } from "./components.js";
import { openPanel } from "./dialogs.js";
import { h } from "./dom.js";
import { formatDateTime, formatEnumName } from "./format.js";
import { renderIcon } from "./icons.js";
import { renderPeerActions } from "./peer-panel.js";

/** @param {VerdictRecord} record */
export function openMessagePanel({ ask, tally, label }) {
  const sender = { fingerprint: ask.sender, label };
  openPanel("Message", {
    pollIntervalMs: 2000,
    async loadData() {
      const [{ explanations }, { profiles }] = await Promise.all([
        callRpc("ingress/Explain", { message_id: ask.message_id }),
        callRpc("trust/FindProfiles", { search: ask.sender }),
      ]);
      // Other senders may have used the same id.
      const explanation = explanations.find(({ from }) => from === ask.sender);
      if (!explanation) throw new Error("This verdict is no longer among the recent ones.");
      return { explanation, profile: profiles.find(({ fingerprint }) => fingerprint === ask.sender) };
    },
    renderData: ({ explanation, profile }) => [
      h("div.peer-summary", {}, renderPeer(sender), renderBadge(tally, formatEnumName(tally))),
      renderTimeline(explanation),
      h("h3", {}, "Message id"),
      renderCopyableText(ask.message_id),
      h("h3", {}, "Trace", renderTraceLink(explanation)),
      renderCopyableText(explanation.trace_id),
      explanation.remedy && [h("h3", {}, "Remedy"), renderCopyableText(explanation.remedy)],
      ask.sender && renderPeerActions(profile ?? { ...sender, undecided: true }),
    ],
  });
}

/** @param {Explanation} explanation */
function renderTimeline({ operation, route, arrived_at, verdict, summary, grant, events }) {
  const renderStep = (
    /** @type {string} */ title,
    /** @type {Child} */ text,
    /** @type {Child} */ detail = null,
    name = "",
  ) =>
    h(
      "li",
      { "data-name": name },
      h("strong", {}, title),
      h("p", {}, text),
      detail && h("p.muted", {}, detail),
    );
  const rule =
    verdict && [`Rule: ${verdict.rule}`, verdict.reason, `mode ${verdict.mode}`].filter(Boolean).join(" · ");
  return h(
    "ol.timeline",
    {},
    renderStep(
      "Arrived",
      [operation && [h("code.chip", {}, operation), " "], `on the ${route} route`],
      formatDateTime(arrived_at),
    ),
    grant && renderStep("Grant", renderMessage(grant)),
    renderStep(
      "Verdict",
      summary,
      rule,
      verdict?.rule === "mode" ? "would-refuse" : (verdict?.outcome ?? ""),
    ),
    events.map((event) => renderStep("Then", renderMessage(event))),
  );
}

/** @param {Explanation} explanation */
function renderTraceLink({ verdict, trace_id }) {
  if (!verdict?.traced) return h("span.muted", {}, "Not exported to a collector");
  const href = consoleInfo.trace_url.replace("{trace_id}", encodeURIComponent(trace_id));
  return h("a", { href, target: "_blank", rel: "noreferrer" }, "Open the trace", renderIcon("externalLink"));
}
