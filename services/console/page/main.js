// Signs in, then shows the view that the URL fragment names.

import { signIn, toRpcError } from "./api.js";
import { h } from "./dom.js";
import { capitalizeText } from "./format.js";
import { createSidebarView, renderSignInScreen, restoreTheme } from "./layout.js";
import { mountView, renderViews } from "./polling.js";
import { handleShortcut } from "./shortcuts.js";
import { createAuditView } from "./views/audit.js";
import { createInvitesView } from "./views/invites.js";
import { createModeView } from "./views/mode.js";
import { createOverviewView } from "./views/overview.js";
import { createPeersView } from "./views/peers.js";
import { createPendingView } from "./views/pending.js";
import { createSessionsView } from "./views/sessions.js";

const VIEWS = {
  overview: createOverviewView,
  pending: createPendingView,
  peers: createPeersView,
  invites: createInvitesView,
  sessions: createSessionsView,
  mode: createModeView,
  audit: createAuditView,
};
const VIEW_NAMES = /** @type {(keyof typeof VIEWS)[]} */ (Object.keys(VIEWS));

const getCurrentView = () => VIEW_NAMES.find((name) => location.hash === `#${name}`) ?? "overview";

function startConsole() {
  const [aside, main] = [h("aside"), h("main", { tabindex: -1 })];
  document.body.replaceChildren(aside, main);
  const unmountSidebar = mountView(aside, createSidebarView(VIEW_NAMES, getCurrentView));
  let unmountView = () => {};
  const showCurrentView = () => {
    unmountView();
    closeDialogs();
    main.replaceChildren();
    document.title = `${capitalizeText(getCurrentView())} · Doorkeep`;
    unmountView = mountView(main, /** @type {View<unknown>} */ (VIEWS[getCurrentView()]()));
    renderViews();
    main.focus({ preventScroll: true });
  };
  const showSignInScreen = () => {
    removeEventListener("hashchange", showCurrentView);
    unmountSidebar();
    unmountView();
    closeDialogs();
    document.body.replaceChildren(renderSignInScreen("this browser is no longer signed in"));
  };
  addEventListener("hashchange", showCurrentView);
  addEventListener("signedout", showSignInScreen, { once: true });
  addEventListener("keydown", handleShortcut);
  showCurrentView();
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

restoreTheme();
// A link that is pasted into an open tab changes only the fragment, which does not reload the page.
addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith("#login=")) return;
  event.stopImmediatePropagation();
  location.reload();
});
signIn().then(startConsole, (error) =>
  document.body.replaceChildren(renderSignInScreen(toRpcError(error).message)),
);
