// The components that the views share.

import { consoleInfo } from "./api.js";
import { getEventInput, h } from "./dom.js";
import { capitalizeText, formatDateTime, formatEnumName, formatRelativeTime } from "./format.js";
import { renderIcon, renderIdenticon } from "./icons.js";

/** @typedef {import("./icons.js").Icon} Icon */

/**
 * @param {string} title
 * @param {string} subtitle
 * @param {Child[]} actions
 */
export function renderHeading(title, subtitle, ...actions) {
  return h(
    "header.heading",
    {},
    h("div", {}, h("h1", {}, title), h("p", {}, subtitle)),
    h("div.actions", {}, actions),
  );
}

/**
 * @param {Child} header
 * @param {Child[]} content
 */
export function renderCard(header, ...content) {
  return h("section.card", {}, header && h("div.card-header", {}, header), content);
}

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 * @param {"" | "primary" | "danger" | "borderless"} [kind]
 */
export function renderButton(label, onclick, kind = "", disabled = false) {
  return h(`button.button.${kind}`, { type: "button", onclick, disabled }, label);
}

/**
 * @param {Icon} name
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 */
export function renderIconButton(name, label, onclick) {
  return h(
    "button.button.borderless.square",
    { type: "button", onclick, title: label, "aria-label": label },
    renderIcon(name),
  );
}

/**
 * @template Value
 * @param {string} label
 * @param {[Value, string][]} options
 * @param {Value} selected
 * @param {(value: Value) => unknown} onSelect
 */
export function renderSegmentedControl(label, options, selected, onSelect) {
  const renderSegment = (/** @type {[Value, string]} */ [value, text]) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(value === selected), onclick: () => onSelect(value) },
      text,
    );
  return h("div.segmented-control", { role: "group", "aria-label": label }, options.map(renderSegment));
}

let debounceTimer = 0;

/**
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => unknown} onSearch called 150 ms after the last input
 */
export function renderSearchBox(label, value, onSearch) {
  const oninput = (/** @type {Event} */ event) => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(onSearch, 150, getEventInput(event).value.trim());
  };
  const attributes = {
    type: "search",
    value,
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    oninput,
  };
  return h(
    "label.search",
    {},
    renderIcon("search"),
    h("input", attributes),
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
}

/**
 * @param {string} text
 * @param {() => unknown} onToggle
 * @param {boolean} checked
 */
export function renderCheckbox(text, checked, onToggle) {
  return h("label.checkbox", {}, h("input", { type: "checkbox", checked, onchange: onToggle }), text);
}

/** The style sheet selects the colour of a level, verdict class or state by `name`. @param {EnumName} name */
export function renderBadge(name, text = name ?? "") {
  return h("span.badge", { "data-name": name ?? "" }, text);
}

/** @param {EnumName} name */
export function renderReason(name) {
  return h("span", { title: consoleInfo.glossary.reasons[name ?? ""] }, capitalizeText(formatEnumName(name)));
}

/** The fingerprint is always shown, since a label does not identify a peer. @param {PeerRef} peer */
export function renderPeer({ fingerprint, label }) {
  const names = [
    label && h("strong", {}, label),
    h("code", { title: fingerprint }, fingerprint || "no sender"),
  ];
  return h("span.peer", {}, renderIdenticon(fingerprint), h("span", {}, names));
}

/** @param {string[]} names */
export function renderChips(names) {
  return h(
    "span.chips",
    {},
    names.map((name) => h("code.chip", { title: name }, name)),
  );
}

/** @param {Timestamp} time */
export function renderRelativeTime(time) {
  return time
    ? h("time", { datetime: time, title: formatDateTime(time) }, formatRelativeTime(time))
    : h("span.muted", {}, "never");
}

/** Renders `text`, with each span between backticks as inline code. @param {string} text */
export function renderMessage(text) {
  return capitalizeText(text)
    .split("`")
    .map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * @param {"success" | "warning" | "error"} severity
 * @param {Child} content
 * @param {Child} [action]
 */
export function renderNotice(severity, content, action) {
  return h(
    `div.notice.${severity}`,
    { role: severity === "error" ? "alert" : undefined },
    renderIcon(severity),
    h("p", {}, content),
    action,
  );
}

/**
 * @param {Icon} name
 * @param {string} title
 * @param {string} hint
 * @param {Child} [action]
 */
export function renderEmptyState(name, title, hint, action) {
  return h("div.empty", {}, renderIcon(name), h("h3", {}, title), h("p", {}, hint), action);
}

/** @param {string} text */
export function renderCopyableText(text) {
  const copyText = async (/** @type {Event} */ event) => {
    const button = getEventInput(event);
    await navigator.clipboard.writeText(text);
    button.replaceChildren(renderIcon("success"));
  };
  return h("div.copyable", {}, h("code", {}, text), renderIconButton("copy", "Copy", copyText));
}

/** Omits the entries whose value is empty. @param {Record<string, Child>} values */
export function renderDescriptionList(values) {
  const entries = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.description-list",
    {},
    entries.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))),
  );
}
