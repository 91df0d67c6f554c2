// The overview: service status, a chart of verdicts over time, and a feed of the latest ones.

import { callRpc, consoleInfo } from "../api.js";
import { Chart, SERIES } from "../chart.js";
import {
  renderBadge,
  renderButton,
  renderCard,
  renderChips,
  renderCopyableText,
  renderEmptyState,
  renderHeading,
  renderMessage,
  renderNotice,
  renderPeer,
  renderReason,
  renderSegmentedControl,
} from "../components.js";
import { runAction } from "../dialogs.js";
import { h } from "../dom.js";
import {
  capitalizeText,
  formatCount,
  formatDateTime,
  formatEnumName,
  formatNumber,
  formatTime,
} from "../format.js";
import { renderIcon } from "../icons.js";
import { loadStatus } from "../layout.js";
import { openMessagePanel } from "../message-panel.js";
import { reloadViews, renderViews } from "../polling.js";
import { renderTable } from "../table.js";

/** @typedef {Awaited<ReturnType<typeof loadStatus>>} Status */

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const RANGES = {
  "10 min": { seconds: 10, tickSeconds: 120, periods: 60, axis: TIME_FORMAT },
  "1 hour": { seconds: 60, tickSeconds: 600, periods: 60, axis: TIME_FORMAT },
  "24 hours": { seconds: 1800, tickSeconds: 14400, periods: 48, axis: TIME_FORMAT },
  "7 days": { seconds: 10800, tickSeconds: 86400, periods: 56, axis: DAY_FORMAT },
};
const RANGE_NAMES = /** @type {(keyof typeof RANGES)[]} */ (Object.keys(RANGES));

/** @type {keyof typeof RANGES} */
let range = "1 hour";

/** @returns {View<{ status: Status, periods?: Period[], judgements: VerdictRecord[] }>} */
export function createOverviewView() {
  const chart = new Chart();
  /** @type {VerdictClass | null} */
  let verdictClass = null;
  /** The feed's rows while it is paused. @type {VerdictRecord[] | null} */
  let pausedRecords = null;

  /** @param {VerdictRecord[]} judgements */
  function renderFeedCard(judgements) {
    /** @type {[VerdictClass | null, string][]} */
    const classOptions = SERIES.map(([, name]) => [name, capitalizeText(formatEnumName(name))]);
    const header = [
      h(
        "h2",
        {},
        "Live feed",
        h(
          "span.state",
          { "data-name": pausedRecords ? "" : "connected" },
          pausedRecords ? "Paused" : "Updating",
        ),
      ),
      renderSegmentedControl(
        "Verdicts to show",
        [[null, "All"], ...classOptions],
        verdictClass,
        (selected) => {
          [verdictClass, pausedRecords] = [selected, null];
          reloadViews();
        },
      ),
      renderButton(
        pausedRecords ? [renderIcon("play"), "Resume feed"] : [renderIcon("pause"), "Pause feed"],
        () => {
          pausedRecords = pausedRecords ? null : judgements;
          renderViews();
        },
      ),
    ];
    if (judgements.length > 0) return renderCard(header, renderFeed(pausedRecords ?? judgements));
    if (verdictClass)
      return renderCard(
        header,
        renderEmptyState("search", "No matching verdicts", "No recent verdict is of this kind."),
      );
    const hint = "Each message shows here with its verdict. To see one now, send as an unknown peer:";
    return renderCard(
      header,
      renderEmptyState("overview", "No messages yet", hint, renderCopyableText('doorkeep peer send "Hello"')),
    );
  }

  return {
    pollIntervalMs: 1000,
    async loadData() {
      const [status, { seconds, periods }] = [await loadStatus(), RANGES[range]];
      if (!status.trust) return { status, judgements: [] };
      const [history, latest] = await Promise.all([
        callRpc("trust/GetHistory", { period: `${seconds}s`, periods }),
        callRpc("trust/ListJudgements", { tally: verdictClass }),
      ]);
      return { status, ...history, ...latest };
    },
    renderData({ status, periods, judgements }) {
      const rangeControl = renderSegmentedControl(
        "Time range",
        RANGE_NAMES.map((name) => [name, name]),
        range,
        (selected) => {
          range = selected;
          reloadViews();
        },
      );
      return [
        renderHeading(
          "Overview",
          "Inbound messages and their verdicts.",
          status.ingress && renderPauseButton(status.ingress),
        ),
        renderAlerts(status),
        renderTiles(status),
        periods && [
          renderCard([h("h2", {}, "Verdicts"), rangeControl], chart.renderPeriods(periods, RANGES[range])),
          renderFeedCard(judgements),
        ],
      ];
    },
  };
}

/** @param {IngressStatus} status */
function renderPauseButton({ inbox: { paused } }) {
  const toggleDelivery = async () => {
    await callRpc("ingress/SetPaused", { paused: !paused });
    return paused ? "Delivery is resumed." : "Delivery is paused.";
  };
  const label = paused ? [renderIcon("play"), "Resume delivery"] : [renderIcon("pause"), "Pause delivery"];
  return renderButton(label, () => runAction(toggleDelivery), paused ? "primary" : "");
}

/** @param {Status} status */
function renderAlerts({ trust, ingress, session, errors }) {
  const rolloutLink = h("a", { href: "#mode" }, "Rollout report", renderIcon("next"));
  return [
    [...errors, ...(session?.problems ?? [])].map((message) => renderNotice("error", renderMessage(message))),
    ingress?.relay.cause &&
      renderNotice("error", ["The relay is not connected. ", renderMessage(ingress.relay.cause)]),
    trust &&
      trust.mode !== "enforce" &&
      renderNotice("warning", consoleInfo.glossary.modes[trust.mode], rolloutLink),
  ];
}

/** @param {Status} status */
function renderTiles({ trust, ingress, session, pendingCount }) {
  const renderState = (/** @type {string} */ name) =>
    h("span.state", { "data-name": name }, capitalizeText(name));
  const inbox =
    ingress &&
    `${formatCount(ingress.inbox.waiting, "message")} waiting${ingress.inbox.paused ? ", paused" : ""}`;
  return h(
    "div.tiles",
    {},
    renderTile("Mode", trust && renderState(trust.mode), "Switch or review", "#mode"),
    renderTile(
      "Relay",
      ingress && renderState(ingress.relay.state),
      URL.parse(ingress?.relay.url ?? "")?.host,
    ),
    renderTile(
      "Pending",
      pendingCount,
      pendingCount === "0" ? "No undecided peers" : "Undecided peers",
      "#pending",
    ),
    renderTile("Sessions", session && `${formatNumber(session.running)} running`, inbox, "#sessions"),
  );
}

/**
 * @param {string} title
 * @param {Child} value undefined if its service is unavailable
 * @param {Child} detail
 * @param {string} [href]
 */
function renderTile(title, value, detail, href) {
  const content = [
    h("h2", {}, title, href && renderIcon("next")),
    h("strong", {}, value ?? "–"),
    h("p", {}, value ? detail : "Unavailable"),
  ];
  return h(href ? "a.tile" : "div.tile", { href }, content);
}

/** @param {VerdictRecord[]} judgements */
function renderFeed(judgements) {
  return renderTable(
    judgements,
    ({ ask }) => ask.traceparent,
    [
      {
        title: "Time",
        renderCell: ({ ask }) =>
          h("time", { title: formatDateTime(ask.arrived_at) }, formatTime(ask.arrived_at)),
        className: "time-of-day",
      },
      {
        title: "From",
        renderCell: ({ ask, label }) => renderPeer({ fingerprint: ask.sender, label }),
        className: "main",
      },
      {
        title: "Operation",
        renderCell: ({ ask }) => [
          ask.operation && renderChips([ask.operation]),
          ask.route === "sealed" && h("span.sealed", { title: "Sealed" }, renderIcon("sealed")),
        ],
        className: "optional",
      },
      { title: "Verdict", renderCell: ({ tally }) => renderBadge(tally, formatEnumName(tally)) },
      { title: "Reason", renderCell: ({ verdict }) => renderVerdictReason(verdict), className: "secondary" },
    ],
    openMessagePanel,
  );
}

/** @param {Verdict} verdict */
function renderVerdictReason({ reason, outcome, level, rule }) {
  if (reason) return renderReason(reason);
  return outcome === "admit" ? `At ${level}` : `Consumed: ${rule}`;
}
