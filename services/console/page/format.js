// Formatting numbers, times and enum names for display.

const RELATIVE_FORMAT = new Intl.RelativeTimeFormat("en", { style: "short" });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});
const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNIT_SECONDS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} value */
export function formatNumber(value) {
  return value.toLocaleString("en");
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function formatCount(value, noun) {
  return `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {string} time */
export function getSecondsUntil(time) {
  return (Date.parse(time) - Date.now()) / 1000;
}

/** @param {string} time */
export function formatRelativeTime(time) {
  const seconds = getSecondsUntil(time);
  const unit = UNIT_SECONDS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return RELATIVE_FORMAT.format(Math.round(seconds / unit[1]), unit[0]).replace(".", "");
  return seconds > 1 ? "in a moment" : "just now";
}

/** @param {Timestamp} time */
export function formatDateTime(time) {
  return time ? DATE_TIME_FORMAT.format(new Date(time)) : "";
}

/** Reformats the RFC 3339 timestamps in `text` in the browser's time zone. @param {string} text */
export function localizeTimestamps(text) {
  return text.replace(/\b\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) =>
    Date.parse(time) ? formatDateTime(time) : time,
  );
}

/** @param {Timestamp} time */
export function formatTime(time) {
  return time ? TIME_FORMAT.format(new Date(time)) : "";
}

/** Replaces the dashes and underscores of an enum's name with spaces. @param {EnumName} name */
export function formatEnumName(name) {
  return (name ?? "").replace(/[-_]/g, " ");
}

/** @param {string} text */
export function capitalizeText(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
