// Verdicts over time, as stacked bars. The legend gives the totals, or those of the hovered bar.

import { h } from "./dom.js";
import { capitalizeText, formatDateTime, formatEnumName, formatNumber } from "./format.js";
import { renderViews } from "./polling.js";

/** In stacking order, lowest first. @type {[keyof Counts, VerdictClass][]} */
export const SERIES = [
  ["allowed", "allowed"],
  ["would_refuse", "would-refuse"],
  ["refused", "refused"],
];
const COMPACT_FORMAT = new Intl.NumberFormat("en", { notation: "compact" });

export class Chart {
  /** @type {number | null} */
  #hoveredIndex = null;

  /**
   * @param {Period[]} periods
   * @param {{ seconds: number, tickSeconds: number, axis: Intl.DateTimeFormat }} scale
   */
  renderPeriods(periods, { seconds, tickSeconds, axis }) {
    const maxCount = Math.max(...periods.map(sumCounts));
    const axisMax = computeAxisMax(maxCount);
    const width = 100 / periods.length;
    const hoveredPeriod = periods[this.#hoveredIndex ?? -1];

    const bars = periods.map((period, index) => {
      let y = 100;
      const segments = SERIES.filter(([field]) => period[field] > 0).map(([field, name]) => {
        // The minimum height keeps a count of 1 visible beside counts in the thousands.
        const height = Math.max((100 * period[field]) / axisMax, 1);
        y -= height;
        return renderRect("rect", index * width + width * 0.14, y, width * 0.72, height, {
          "data-name": name,
          rx: 1.5,
        });
      });
      const hoverArea = renderRect("rect.hover-area", index * width, 0, width, 100, {});
      return h(
        period === hoveredPeriod ? "g.hovered" : "g",
        { key: index, onpointerenter: () => this.#setHoveredIndex(index) },
        hoverArea,
        segments,
      );
    });
    const grid = [0, 0.5, 1].map((fraction) => {
      const y = `${100 - fraction * 100}%`;
      return [
        h("line", { x1: 0, x2: "100%", y1: y, y2: y }),
        h("text.y-label", { x: -10, y }, COMPACT_FORMAT.format(axisMax * fraction)),
      ];
    });
    const ticks = periods.map(({ start }, index) => {
      const time = new Date(start);
      const sinceTick = (time.getTime() - time.getTimezoneOffset() * 60_000) % (tickSeconds * 1000);
      const isTick = sinceTick < seconds * 1000;
      return (
        isTick &&
        h(
          "text",
          { x: `${(index + 0.5) * width}%`, y: "100%", dy: 20 },
          axis.format(time.getTime() - sinceTick),
        )
      );
    });

    const plotAttributes = {
      role: "img",
      tabindex: 0,
      "aria-label": "Verdicts over time. The left and right arrow keys select a period.",
      onpointerleave: () => this.#setHoveredIndex(null),
      onblur: () => this.#setHoveredIndex(null),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (step)
          this.#setHoveredIndex(
            Math.min(Math.max((this.#hoveredIndex ?? periods.length) + step, 0), periods.length - 1),
          );
      },
    };
    const emptyLabel =
      maxCount === 0 && h("text.empty-label", { x: "50%", y: "30%" }, "No verdicts in this time range");
    return h(
      "figure.chart",
      {},
      renderLegend(hoveredPeriod ? [hoveredPeriod] : periods, hoveredPeriod),
      h("svg", plotAttributes, grid, bars, ticks, emptyLabel),
    );
  }

  /** @param {number | null} index */
  #setHoveredIndex(index) {
    this.#hoveredIndex = index;
    renderViews();
  }
}

/**
 * @param {Period[]} periods
 * @param {Period} [hoveredPeriod]
 */
function renderLegend(periods, hoveredPeriod) {
  const entries = SERIES.map(([field, name]) => {
    const sum = periods.reduce((sum, period) => sum + period[field], 0);
    return h(
      "div",
      { "data-name": name },
      h("span", {}, capitalizeText(formatEnumName(name))),
      h("strong", {}, formatNumber(sum)),
    );
  });
  return h(
    "figcaption",
    {},
    entries,
    hoveredPeriod && h("p.muted", {}, `From ${formatDateTime(hoveredPeriod.start)}`),
  );
}

/**
 * @param {string} selector
 * @param {number} x like `y`, `width` and `height`, a percentage of the plot
 * @param {number} y
 * @param {number} width
 * @param {number} height
 * @param {Record<string, unknown>} attributes
 */
function renderRect(selector, x, y, width, height, attributes) {
  return h(selector, { x: `${x}%`, y: `${y}%`, width: `${width}%`, height: `${height}%`, ...attributes });
}

/** @param {Counts} counts */
function sumCounts(counts) {
  return counts.allowed + counts.would_refuse + counts.refused;
}

/** Rounds `value` up to a number whose half is also round. @param {number} value */
function computeAxisMax(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const step = Math.max(unit, 2);
  return Math.max(4, Math.ceil(value / step) * step);
}
