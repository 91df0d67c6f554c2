// Keeping views up to date. They poll, so the page's load does not depend on the message rate.

import { toRpcError } from "./api.js";
import { renderMessage, renderNotice } from "./components.js";
import { patchChildren } from "./dom.js";

/** @type {Set<{ redrawView(): void, reloadView(): Promise<void> }>} */
const mountedViews = new Set();

/**
 * Renders `view` in `root` and polls it. Returns the function that unmounts it.
 * @template Data
 * @param {Element} root
 * @param {View<Data>} view
 */
export function mountView(root, view) {
  /** @type {Data | undefined} */
  let data;
  let errorMessage = "";
  let timer = 0;
  let latestLoadId = 0;
  const mounted = {
    redrawView() {
      patchChildren(root, [
        errorMessage && renderNotice("error", renderMessage(errorMessage)),
        data !== undefined && view.renderData(data),
      ]);
    },
    async reloadView() {
      clearTimeout(timer);
      const loadId = ++latestLoadId;
      const [outcome] = await Promise.allSettled([view.loadData()]);
      if (loadId !== latestLoadId || !mountedViews.has(mounted)) return;
      if (outcome.status === "fulfilled") [data, errorMessage] = [outcome.value, ""];
      else errorMessage = toRpcError(outcome.reason).message;
      mounted.redrawView();
      timer = setTimeout(
        () => document.hidden || mounted.reloadView(),
        errorMessage ? 2000 : view.pollIntervalMs,
      );
    },
  };
  mountedViews.add(mounted);
  mounted.reloadView();
  return () => {
    mountedViews.delete(mounted);
    clearTimeout(timer);
  };
}

/** Renders every mounted view with its cached data. Call it after a change to a view's local state. */
export function renderViews() {
  for (const mounted of mountedViews) mounted.redrawView();
}

/** Loads and renders every mounted view. Call it after a change to a request or to the services' data. */
export async function reloadViews() {
  await Promise.all([...mountedViews].map((mounted) => mounted.reloadView()));
}

document.addEventListener("visibilitychange", () => document.hidden || reloadViews());
