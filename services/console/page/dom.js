// Creating and updating elements. No function here parses a string as HTML.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "text"]);
const PROPERTIES = [
  "checked",
  "indeterminate",
  "onclick",
  "onchange",
  "oninput",
  "onsubmit",
  "onkeydown",
  "onpointerenter",
  "onpointerleave",
  "onblur",
];
/** Characters that would be invisible, or would reorder the text around them. */
const UNSAFE_CHARACTERS = /[^\P{Cc}\n\t]|[\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/**
 * Creates an element, with the conventional name and signature of hyperscript.
 * @param {string} selector a tag and its classes, such as "button.primary"
 * @param {Record<string, unknown>} [attributes] `key` identifies the element to `patchChildren`
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (PROPERTIES.includes(name)) Reflect.set(element, name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...toNodes(children));
  return element;
}

/**
 * Sets the children of `parent` to `content`. Reusing elements preserves focus, input and scrolling.
 * @param {Element} parent
 * @param {Child} content
 */
export function patchChildren(parent, content) {
  const unused = Map.groupBy(parent.childNodes, getNodeKey);
  const children = toNodes(content).map((node) => {
    const existing = unused.get(getNodeKey(node))?.shift();
    if (existing) updateNode(existing, node);
    return existing ?? node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  const focused = document.activeElement;
  children.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
  // An element loses the focus when it is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/** @param {Node} node */
function getNodeKey(node) {
  return node instanceof Element
    ? `${node.tagName} ${node.getAttribute("key") ?? node.classList[0]}`
    : "text";
}

/**
 * @param {Node} node
 * @param {Node} template
 */
function updateNode(node, template) {
  if (!(node instanceof Element && template instanceof Element)) {
    if (node.nodeValue !== template.nodeValue) node.nodeValue = template.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!template.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of template.attributes)
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  for (const name of PROPERTIES) if (name in template) Reflect.set(node, name, Reflect.get(template, name));
  patchChildren(node, [...template.childNodes]);
}

/**
 * @param {Child} content
 * @returns {Node[]}
 */
function toNodes(content) {
  if (!content) return [];
  if (Array.isArray(content)) return content.flatMap(toNodes);
  if (content instanceof Node) return [content];
  return [
    new Text(content.replace(UNSAFE_CHARACTERS, (match) => `\\u{${match.charCodeAt(0).toString(16)}}`)),
  ];
}

/** @param {Event} event */
export function getEventInput(event) {
  return /** @type {HTMLInputElement} */ (event.currentTarget);
}
