// SVG icons on a 24 by 24 grid, and identicons.

import { h } from "./dom.js";

const CIRCLE_PATH = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18";
const ICON_PATHS = {
  overview: "M3 12h4l3-8l4 16l3-8h4",
  pending: "M6 21V10a6 6 0 0 1 12 0v11M3 21h18M14.5 14v.5",
  peers:
    "M9 4a3.5 3.5 0 1 0 0 7a3.5 3.5 0 1 0 0-7M2.5 20a6.5 5.5 0 0 1 13 0M16 4.5a3.3 3.3 0 0 1 0 6M18.5 15a6 5.5 0 0 1 3 5",
  invites: "M4 5h16a1 1 0 0 1 1 1v12a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1M3 7l9 6l9-6",
  sessions: "M5 4h14a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2M7 9l3 3l-3 3M13 15h4",
  mode: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6zM9 12l2 2l4-4",
  audit: "M7 3h10a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2M9 8h6M9 12h6M9 16h3",
  search: "M11 4a7 7 0 1 0 0 14a7 7 0 1 0 0-14M16 16l5 5",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M10 9h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-9a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1M5 15a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1h9a1 1 0 0 1 1 1",
  sealed: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 3.5v5h-5",
  pause: "M9 6v12M15 6v12",
  play: "M8 5l11 7l-11 7z",
  externalLink: "M8 16L17 7M9 7h8v8",
  next: "M5 12h14M13 6l6 6l-6 6",
  theme: `${CIRCLE_PATH}M12 3v18M12 9l4.5-4.5M12 14.5l7.5-7.5M12 20l8.8-8.8`,
  keyboard:
    "M4 6h16a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H4a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2M6 10h.1M10 10h.1M14 10h.1M18 10h.1M8 14h8",
  signOut: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4l-4 4",
  success: `${CIRCLE_PATH}M8.5 12l2.5 2.5l4.5-5`,
  warning: "M12 4l9.5 16h-19zM12 10v4M12 17v.1",
  error: `${CIRCLE_PATH}M12 8v5M12 16v.1`,
};

/** @typedef {keyof typeof ICON_PATHS} Icon */

/** @param {Icon} name */
export function renderIcon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICON_PATHS[name] }));
}

/** Derived from the last 24 bits of `fingerprint`, so it is no proof of identity. @param {string} fingerprint */
export function renderIdenticon(fingerprint) {
  const bits = Number.parseInt(fingerprint.slice(-6), 16) || 0;
  let pathData = "";
  for (let cell = 0; cell < 15; cell++) {
    const [x, y] = [cell % 3, Math.floor(cell / 3)];
    if ((bits >> cell) & 1) pathData += `M${x} ${y}h1v1h-1zM${4 - x} ${y}h1v1h-1z`;
  }
  const color = `oklch(0.64 0.12 ${(bits >> 15) % 360})`;
  return h("svg.avatar", { viewBox: "-2 -2 9 9", color, "aria-hidden": "true" }, h("path", { d: pathData }));
}
