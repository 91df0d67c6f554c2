// The layout around the views: the sidebar, the theme and the sign-in screen.

import { callRpc, signOut } from "./api.js";
import { renderBadge, renderCopyableText, renderIconButton, renderMessage } from "./components.js";
import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { capitalizeText } from "./format.js";
import { renderIcon, renderIdenticon } from "./icons.js";
import { showShortcuts } from "./shortcuts.js";

const THEME_STORAGE_NAME = "doorkeep.theme";
const MAX_PENDING_COUNT = 99;

/** Loads the status of every service. A failed call leaves its field undefined, and adds to `errors`. */
export async function loadStatus() {
  /** @type {Set<string>} */
  const errors = new Set();
  const recordError = (/** @type {Error} */ error) => void errors.add(error.message);
  const [trust, ingress, session, pending] = await Promise.all([
    callRpc("trust/GetStatus").catch(recordError),
    callRpc("ingress/GetStatus").catch(recordError),
    callRpc("session/GetStatus").catch(recordError),
    callRpc("trust/ListPending", { undecided: true, limit: MAX_PENDING_COUNT + 1 }).catch(recordError),
  ]);
  const pendingCount =
    pending && (pending.length > MAX_PENDING_COUNT ? `${MAX_PENDING_COUNT}+` : String(pending.length));
  return { trust, ingress, session, pendingCount, errors: [...errors] };
}

/**
 * @param {import("./icons.js").Icon[]} names
 * @param {() => string} getCurrentView
 * @returns {View<Awaited<ReturnType<typeof loadStatus>>>}
 */
export function createSidebarView(names, getCurrentView) {
  return {
    pollIntervalMs: 3000,
    loadData: loadStatus,
    renderData({ trust, ingress, session, pendingCount }) {
      /** @type {Record<string, Child>} */
      const badges = {
        pending: pendingCount && pendingCount !== "0" && h("span.counter.highlighted", {}, pendingCount),
        sessions: session && session.running > 0 && h("span.counter", {}, String(session.running)),
        mode: trust && renderBadge(trust.mode),
      };
      const links = names.map((name) =>
        h(
          "a",
          { href: `#${name}`, "aria-current": name === getCurrentView() && "page" },
          renderIcon(name),
          h("span", {}, capitalizeText(name)),
          badges[name],
        ),
      );
      return [
        renderBrand(),
        h("nav.view-links", { "aria-label": "Views" }, links),
        ingress && renderIdentity(ingress),
        h(
          "div.toolbar",
          {},
          renderIconButton("theme", "Switch between light and dark", switchTheme),
          renderIconButton("keyboard", "Keyboard shortcuts", showShortcuts),
          renderIconButton("signOut", "Sign out", signOut),
        ),
      ];
    },
  };
}

/** @param {string} errorMessage */
export function renderSignInScreen(errorMessage) {
  return h(
    "main.sign-in",
    {},
    renderBrand(),
    h("h1", {}, "Sign in from your terminal"),
    h(
      "p",
      {},
      renderMessage(errorMessage.replace(/\.?$/, ".")),
      " Open the latest link that this command printed:",
    ),
    renderCopyableText("doorkeep console"),
  );
}

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_STORAGE_NAME) ?? "";
}

/** Toggles between following the system's theme and overriding it with the opposite one. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(THEME_STORAGE_NAME, localStorage.getItem(THEME_STORAGE_NAME) === other ? "" : other);
  restoreTheme();
}

function renderBrand() {
  return h("div.brand", {}, h("img", { src: "logo.svg", alt: "" }), "Doorkeep");
}

/** @param {IngressStatus} status */
function renderIdentity({ agent, relay }) {
  const renderDetails = () => [
    h("p", {}, "A peer addresses messages to the fingerprint, and needs the public key to seal."),
    h("h3", {}, "Fingerprint"),
    renderCopyableText(agent.fingerprint),
    h("h3", {}, "Public key"),
    renderCopyableText(agent.public_key),
  ];
  const onclick = () => openDialog("modal", `This agent: ${agent.name}`, h("div.body", {}, renderDetails()));
  const state = h("span.state", { "data-name": relay.state }, `Relay ${relay.state}`);
  return h(
    "button.agent",
    { type: "button", onclick },
    renderIdenticon(agent.fingerprint),
    h("span", {}, h("strong", {}, agent.name), state),
  );
}
