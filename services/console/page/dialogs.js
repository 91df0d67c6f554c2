// Overlays: modal forms, side panels and toasts.

import { toRpcError } from "./api.js";
import { renderButton, renderIconButton, renderMessage, renderNotice } from "./components.js";
import { h, patchChildren } from "./dom.js";
import { renderIcon } from "./icons.js";
import { mountView, reloadViews } from "./polling.js";

/** @typedef {Record<string, string>} FormValues a form's values, by field name */

/**
 * @param {"modal" | "panel"} kind
 * @param {string} title
 * @param {Child} content
 */
export function openDialog(kind, title, content) {
  const header = h(
    "header",
    {},
    h("h2", {}, title),
    renderIconButton("close", "Close", () => dialog.close()),
  );
  const attributes = { "aria-label": title, closedby: kind === "panel" && "any" };
  const dialog = /** @type {HTMLDialogElement} */ (h(`dialog.${kind}`, attributes, header, content));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @template Data
 * @param {string} title
 * @param {View<Data>} view
 */
export function openPanel(title, view) {
  const body = h("div.body");
  openDialog("panel", title, body).addEventListener("close", mountView(body, view));
}

/**
 * Opens a form that confirms a change. If the change fails, the form stays open and shows the error.
 * @param {object} options
 * @param {string} options.title
 * @param {Child} options.body
 * @param {string} options.submitLabel
 * @param {boolean} [options.isDestructive]
 * @param {(values: FormValues) => Promise<string>} [options.previewChange] returns a warning, or ""
 * @param {(values: FormValues) => Promise<string>} options.applyChange returns the success message
 * @returns {Promise<boolean>} whether the change was applied
 */
export function confirmAction({ title, body, submitLabel, isDestructive, previewChange, applyChange }) {
  const feedback = h("div.form-feedback", { "aria-live": "polite" });
  const showError = (/** @type {unknown} */ error) =>
    patchChildren(feedback, renderNotice("error", renderMessage(toRpcError(error).message)));
  const getFormValues = () =>
    Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  const onchange = () =>
    previewChange?.(getFormValues()).then(
      (message) => patchChildren(feedback, message && renderNotice("warning", message)),
      showError,
    );
  const submitButton = h(`button.button.${isDestructive ? "danger" : "primary"}`, {}, submitLabel);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    submitButton.toggleAttribute("disabled", true);
    try {
      const successMessage = await applyChange(getFormValues());
      dialog.close("done");
      showToast("success", successMessage);
      reloadViews();
    } catch (error) {
      showError(error);
      submitButton.toggleAttribute("disabled", false);
      submitButton.focus();
    }
  };
  const footer = h(
    "footer",
    {},
    renderButton("Cancel", () => dialog.close()),
    submitButton,
  );
  const form = /** @type {HTMLFormElement} */ (
    h("form", { onsubmit, onchange }, h("div.body", {}, body, feedback), footer)
  );
  const dialog = openDialog("modal", title, form);
  /** @type {HTMLElement | null} */ (
    form.querySelector("input:not([type=radio]), input:checked, button")
  )?.focus();
  onchange();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "done")),
  );
}

/**
 * Runs an action without confirmation.
 * @param {() => Promise<string>} applyChange returns the success message
 */
export async function runAction(applyChange) {
  try {
    showToast("success", await applyChange());
    return true;
  } catch (error) {
    showToast("error", toRpcError(error).message);
    return false;
  } finally {
    reloadViews();
  }
}

/**
 * @param {"success" | "error"} severity
 * @param {string} message
 */
function showToast(severity, message) {
  document.querySelector(".toast")?.remove();
  // A popover is in the top layer, so it shows above an open dialog.
  const toast = h(
    `div.toast.${severity}`,
    { popover: "manual", role: "status" },
    renderIcon(severity),
    h("p", {}, renderMessage(message)),
  );
  document.body.append(toast);
  /** @type {HTMLElement} */ (toast).showPopover();
  setTimeout(() => toast.remove(), severity === "success" ? 5000 : 12000);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, unknown>} [attributes]
 */
export function renderTextField(label, name, attributes = {}) {
  return h(
    "label.field",
    {},
    h("span", {}, label),
    h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} options pairs of value and label; the first is the default
 */
export function renderSelectField(label, name, options) {
  const items = options.map(([value, text]) => h("option", { value }, text));
  return h("label.field", {}, h("span", {}, label), h("select", { name }, items));
}
