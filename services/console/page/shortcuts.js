// Keyboard shortcuts. Every control is also reachable with Tab.

import { renderDescriptionList } from "./components.js";
import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";

export function showShortcuts() {
  const renderKeys = (/** @type {string[]} */ ...names) => names.map((name) => h("kbd", {}, name));
  const list = renderDescriptionList({
    "Go to a view": [renderKeys("1"), " to ", renderKeys("7")],
    Search: renderKeys("/"),
    "Next row, previous row": renderKeys("j", "k"),
    "Open the row": renderKeys("Enter"),
    "Select the row": renderKeys("x"),
    "Act on the selection": renderKeys("a"),
    Close: renderKeys("Esc"),
    "This list": renderKeys("?"),
  });
  openDialog("modal", "Keyboard", h("div.body.shortcuts", {}, list));
}

/** @param {KeyboardEvent} event */
export function handleShortcut(event) {
  const isTyping =
    event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
  // A closed dialog stays in the DOM until its `close` event, so the selector requires `open`.
  const isInDialog = findElement("dialog[open]") !== null;
  if (isTyping && event.key === "Escape" && !isInDialog) findElement("main")?.focus();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || isInDialog) return;
  const row = document.activeElement?.closest("[data-row]");
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => findElement("[type=search]")?.focus(),
    "?": showShortcuts,
    j: () => focusRow(row ? row.nextElementSibling : findElement("[data-row]")),
    k: () => focusRow(row?.previousElementSibling),
    x: () => row && findElement("[type=checkbox]", row)?.click(),
    a: () => findElement(".selection button")?.focus(),
  };
  const action = /^[1-9]$/.test(event.key)
    ? () => findElement(`.view-links a:nth-child(${event.key})`)?.click()
    : actions[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

/** @param {Element | null | undefined} row */
function focusRow(row) {
  if (row) findElement("button", row)?.focus();
}

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement | null}
 */
function findElement(selector, root = document) {
  return root.querySelector(selector);
}
