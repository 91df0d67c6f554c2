// The list of sessions, and the selected session's screen.

import { callRpc, toRpcError } from "../api.js";
import {
  renderBadge,
  renderButton,
  renderCard,
  renderCheckbox,
  renderCopyableText,
  renderDescriptionList,
  renderEmptyState,
  renderHeading,
  renderMessage,
  renderNotice,
  renderPeer,
  renderRelativeTime,
  renderSearchBox,
} from "../components.js";
import { confirmAction, runAction } from "../dialogs.js";
import { h } from "../dom.js";
import { capitalizeText } from "../format.js";
import { renderIcon } from "../icons.js";
import { reloadViews } from "../polling.js";
import { ListQuery, PAGE_ROWS } from "../table.js";

/** How long a refresh precheck is cached while the session, its screen and the options are unchanged. */
const PRECHECK_TTL_MS = 10_000;

/** @typedef {{ session: Session, screen: string, refusal: import("../api.js").RpcError | null }} SelectedSession */

/** @returns {View<{ all: Session[], selected?: SelectedSession }>} */
export function createSessionsView() {
  const query = new ListQuery({ search: "" });
  const options = { fresh: false, force: false };
  let selectedName = "";
  let precheck = { cacheKey: "", checkedAt: 0, refusal: /** @type {SelectedSession["refusal"]} */ (null) };

  /** @param {Session} session */
  async function loadSessionDetails(session) {
    const { tmux_session } = session;
    const screen = (await callRpc("session/GetScreen", { name: tmux_session })).text.trimEnd();
    const cacheKey = JSON.stringify([session, screen, options]);
    if (precheck.cacheKey === cacheKey && Date.now() - precheck.checkedAt < PRECHECK_TTL_MS)
      return { session, screen, refusal: precheck.refusal };
    const refusal = await callRpc("session/Refresh", { tmux_session, ...options, check: true }).then(
      () => null,
      toRpcError,
    );
    precheck = { cacheKey, checkedAt: Date.now(), refusal };
    return { session, screen, refusal };
  }

  /** @param {Session} session */
  function refreshSession({ tmux_session }) {
    return runAction(async () => {
      const invalidatePrecheck = () => Object.assign(precheck, { checkedAt: 0 });
      const { refresh_id } = (
        await callRpc("session/Refresh", { tmux_session, ...options }).finally(invalidatePrecheck)
      ).refresh;
      reloadViews();
      const { state, cause } = (
        await callRpc("session/GetRefresh", { refresh_id, wait: true }).finally(invalidatePrecheck)
      ).refresh;
      if (state !== "succeeded") throw new Error(`Refresh of ${tmux_session} ${state}: ${cause}`);
      return `The session ${tmux_session} is refreshed.`;
    });
  }

  /** @param {SelectedSession} selected */
  function renderRefreshControls({ session, refusal }) {
    const renderOption = (/** @type {keyof typeof options} */ name, /** @type {string} */ text) =>
      renderCheckbox(text, options[name], () => {
        options[name] = !options[name];
        reloadViews();
      });
    const refusalContent = refusal && [
      h("strong", {}, "A refresh would be refused "),
      refusal.code && h("code.chip", {}, refusal.code),
      h("br"),
      renderMessage(refusal.message),
    ];
    return h(
      "div.refresh-controls",
      {},
      refusalContent
        ? renderNotice("warning", refusalContent)
        : renderNotice("success", "A refresh would be accepted."),
      h(
        "div.actions",
        {},
        renderOption("fresh", "New conversation"),
        renderOption("force", "Even during a turn"),
        renderButton(
          [renderIcon("refresh"), "Refresh"],
          () => refreshSession(session),
          "primary",
          refusal !== null,
        ),
      ),
    );
  }

  /** @param {Session} session */
  function selectSession({ tmux_session }) {
    selectedName = tmux_session;
    Object.assign(options, { fresh: false, force: false });
    reloadViews();
  }

  return {
    pollIntervalMs: 1000,
    async loadData() {
      const listed = (await callRpc("session/ListSessions")).map(({ session }) => session).reverse();
      const all = [...listed.filter(isLive), ...listed.filter((session) => !isLive(session))];
      const session = all.find(({ tmux_session }) => tmux_session === selectedName) ?? all[0];
      selectedName ||= session?.tmux_session ?? "";
      return { all, selected: session && (await loadSessionDetails(session)) };
    },
    renderData({ all, selected }) {
      const heading = renderHeading(
        "Sessions",
        "The agents that run in tmux, and what each has on its screen.",
      );
      if (!selected) {
        const hint = "A granted peer's first message starts one. You can also start your own:";
        return [
          heading,
          renderCard(
            null,
            renderEmptyState(
              "sessions",
              "No sessions yet",
              hint,
              renderCopyableText("doorkeep session start Jev --profile echo"),
            ),
          ),
        ];
      }
      const { search } = query.filter;
      const matchesSearch = (/** @type {Session} */ { name, tmux_session, platform_id }) =>
        `${name} ${tmux_session} ${platform_id}`.toLowerCase().includes(search.toLowerCase());
      const found = all.filter(matchesSearch).slice(query.skip);
      const items = found
        .slice(0, PAGE_ROWS)
        .map((session) => renderSessionItem(session, session === selected.session, selectSession));
      const list = renderCard(
        renderSearchBox("Search sessions", search, (search) => query.updateFilter({ search })),
        items.length > 0
          ? h("ul.sessions", {}, items)
          : renderEmptyState("search", "No matching sessions", "Try a name or a binding."),
        query.renderPager(found.length),
      );
      return [
        heading,
        h("div.split", {}, list, renderSessionDetails(selected, renderRefreshControls(selected))),
      ];
    },
  };
}

/** @param {Session} session */
function isLive({ status }) {
  return status === "starting" || status === "running";
}

/**
 * @param {Session} session
 * @param {boolean} isSelected
 * @param {(session: Session) => void} onSelect
 */
function renderSessionItem(session, isSelected, onSelect) {
  const { name, tmux_session, status, platform, profile } = session;
  const content = [
    h("strong", {}, name),
    h("span.state", { "data-name": status }, status),
    h("span.muted", {}, `${capitalizeText(platform)} · ${profile}`),
  ];
  const attributes = {
    type: "button",
    "aria-current": isSelected && "true",
    onclick: () => onSelect(session),
  };
  return h("li", { key: tmux_session, "data-row": true }, h("button", attributes, content));
}

/**
 * @param {SelectedSession} selected
 * @param {Child} refreshControls
 */
function renderSessionDetails({ session, screen }, refreshControls) {
  const { name, tmux_session, status, profile, level, started_at, ended_at } = session;
  const terminal = h(
    "div.terminal",
    {},
    h(
      "pre",
      { key: tmux_session, tabindex: 0, role: "region", "aria-label": "Screen" },
      h("samp", {}, screen || session.detail),
    ),
  );
  return renderCard(
    [
      h("h2", {}, name, renderBadge(status)),
      isLive(session) && renderButton("Stop…", () => stopSession(session)),
    ],
    renderDescriptionList({
      "tmux name": h("code", {}, tmux_session),
      Profile: [profile, " ", level && renderBadge(level)],
      [isLive(session) ? "Started" : "Ended"]: renderRelativeTime(isLive(session) ? started_at : ended_at),
      "Bound to": renderBinding(session),
    }),
    terminal,
    refreshControls,
  );
}

/** @param {Session} session */
function renderBinding({ platform, platform_id }) {
  if (!platform_id) return "Nothing";
  if (platform !== "relay") return [`${capitalizeText(platform)} `, h("code.chip", {}, platform_id)];
  const [fingerprint = "", ...thread] = platform_id.split(":");
  return h(
    "span.inline-row",
    {},
    renderPeer({ fingerprint, label: "" }),
    "thread",
    h("code.chip", {}, thread.join(":")),
  );
}

/** @param {Session} session */
function stopSession({ tmux_session }) {
  return confirmAction({
    title: `Stop ${tmux_session}`,
    submitLabel: "Stop",
    isDestructive: true,
    body: h(
      "p",
      {},
      "Its program and all child processes are terminated. The binding and the conversation are kept.",
    ),
    async applyChange() {
      await callRpc("session/StopSession", { name: tmux_session });
      return `The session ${tmux_session} is stopped.`;
    },
  });
}
