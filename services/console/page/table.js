// Tables, with pagination and row selection.

import { renderButton } from "./components.js";
import { h } from "./dom.js";
import { formatNumber } from "./format.js";
import { reloadViews, renderViews } from "./polling.js";

export const PAGE_ROWS = 50;

/**
 * In a narrow table, rows wrap: the cell of class `main` takes a full line, and `optional` cells are hidden.
 * @template Row
 * @typedef {{ title: Child, renderCell(row: Row): Child, className?: string }} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} getKey
 * @param {Column<NoInfer<Row>>[]} columns
 * @param {(row: Row) => unknown} [onOpen] makes the `main` cell a button, and the whole row its target
 */
export function renderTable(rows, getKey, columns, onOpen) {
  const renderRow = (/** @type {Row} */ row) => {
    const cells = columns.map(({ title, renderCell, className = "" }) => {
      const isButton = onOpen && className === "main";
      const content = isButton
        ? h("button.row-button", { type: "button", onclick: () => onOpen(row) }, renderCell(row))
        : renderCell(row);
      return h(`td.${className}`, { "data-title": typeof title === "string" && title }, content);
    });
    return h("tr", { key: getKey(row), "data-row": true }, cells);
  };
  const titles = columns.map(({ title, className = "" }) => h(`th.${className}`, { scope: "col" }, title));
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows.map(renderRow)));
}

/** The page offset and the filter of a list. @template {object} Filter */
export class ListQuery {
  skip = 0;

  /** @param {Filter} filter */
  constructor(filter) {
    this.filter = filter;
  }

  /** @param {Partial<Filter>} change */
  updateFilter(change) {
    Object.assign(this.filter, change);
    this.loadPage(0);
  }

  /** Requests one row more than a page, to detect whether another page follows. */
  buildRequest() {
    return { ...this.filter, skip: this.skip, limit: PAGE_ROWS + 1 };
  }

  /**
   * @param {number} rowCount
   * @param {number} [total]
   */
  renderPager(rowCount, total) {
    const range = `${formatNumber(this.skip + 1)}–${formatNumber(this.skip + Math.min(rowCount, PAGE_ROWS))}`;
    if (this.skip === 0 && rowCount <= PAGE_ROWS) return null;
    return h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span", {}, rowCount > 0 && range, total !== undefined && ` of ${formatNumber(total)}`),
      renderButton("Previous", () => this.loadPage(this.skip - PAGE_ROWS), "", this.skip === 0),
      renderButton("Next", () => this.loadPage(this.skip + PAGE_ROWS), "", rowCount <= PAGE_ROWS),
    );
  }

  /** @param {number} skip */
  async loadPage(skip) {
    this.skip = skip;
    await reloadViews();
    scrollTo(0, 0);
  }
}

/** The selected peers. The selection persists across pages and reloads. */
export class Selection {
  /** @type {Map<string, PeerRef>} */
  #peers = new Map();

  /**
   * @param {PeerRef[]} rows
   * @returns {Column<PeerRef>}
   */
  createCheckboxColumn(rows) {
    const renderCheckbox = (/** @type {string} */ label, /** @type {PeerRef[]} */ peers) => {
      const selectedCount = peers.filter((peer) => this.#peers.has(peer.fingerprint)).length;
      const checked = selectedCount === peers.length;
      const onchange = () => this.#setSelected(peers, !checked);
      const inputAttributes = {
        type: "checkbox",
        "aria-label": label,
        checked,
        indeterminate: selectedCount > 0 && !checked,
        onchange,
      };
      return h("label.checkbox", {}, h("input", inputAttributes));
    };
    return {
      title: renderCheckbox("Select all shown", rows),
      renderCell: (row) => renderCheckbox(`Select ${row.fingerprint}`, [row]),
      className: "checkbox-cell",
    };
  }

  /**
   * Renders a button for each action. One that resolves to `true` clears the selection.
   * @param {[string, (peers: PeerRef[]) => Promise<boolean>][]} actions
   */
  renderToolbar(actions) {
    const peers = [...this.#peers.values()];
    const buttons = actions.map(([label, action], index) =>
      renderButton(
        label,
        async () => (await action(peers)) && this.#setSelected(peers, false),
        index === 0 ? "primary" : "",
      ),
    );
    const clearButton = renderButton("Clear", () => this.#setSelected(peers, false), "borderless");
    const attributes = { role: "toolbar", "aria-label": "Selected peers" };
    return (
      peers.length > 0 &&
      h(
        "div.selection",
        attributes,
        h("strong", {}, `${formatNumber(peers.length)} selected`),
        buttons,
        clearButton,
      )
    );
  }

  /**
   * @param {PeerRef[]} peers
   * @param {boolean} isSelected
   */
  #setSelected(peers, isSelected) {
    for (const peer of peers) {
      if (isSelected) this.#peers.set(peer.fingerprint, peer);
      else this.#peers.delete(peer.fingerprint);
    }
    renderViews();
  }
}
