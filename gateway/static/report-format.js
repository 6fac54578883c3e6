// Formats the times, durations and counts of the decisions, budgets and kill-switch views.

import { now } from "./api.js";
import { el } from "./dom.js";

export const minute = 60_000;
const hour = 60 * minute;
const day = 24 * hour;

const timeOptions = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const minuteFormat = new Intl.DateTimeFormat(undefined, timeOptions);
const secondFormat = new Intl.DateTimeFormat(undefined, { ...timeOptions, second: "2-digit" });
const yearFormat = new Intl.DateTimeFormat(undefined, { ...timeOptions, year: "numeric" });

// formatTime returns time in the browser's time zone. A time in another year has the year, and no seconds.
export function formatTime(time, { hasSeconds = false } = {}) {
  const date = new Date(time);
  if (date.getFullYear() !== new Date(now()).getFullYear()) return yearFormat.format(date);
  return (hasSeconds ? secondFormat : minuteFormat).format(date);
}

// createTimeElement returns a <time> element for an RFC 3339 time, which is also its tooltip.
export const createTimeElement = (time, text) => Object.assign(el("time", text), { dateTime: time, title: time });

// formatDuration rounds milliseconds to a unit in which it is at least 2.
export function formatDuration(milliseconds) {
  if (milliseconds < 2 * minute) return `${Math.max(1, Math.round(milliseconds / 1000))} s`;
  if (milliseconds < 2 * hour) return `${Math.round(milliseconds / minute)} min`;
  if (milliseconds < 2 * day) return `${Math.round(milliseconds / hour)} h`;
  return `${Math.round(milliseconds / day)} days`;
}

// formatWindow returns a limit's window, without rounding, for use after "per".
export function formatWindow(seconds) {
  const milliseconds = seconds * 1000;
  if (milliseconds > day && milliseconds % day === 0) return formatCount(milliseconds / day, "day");
  const [size, unit] = [[hour, "hour"], [minute, "minute"]].find(([size]) => milliseconds % size === 0) ?? [1000, "second"];
  return milliseconds === size ? unit : formatCount(milliseconds / size, unit);
}

export const formatCount = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

// joinNodes returns the truthy items with separator between them.
export const joinNodes = (items, separator) => items.filter(Boolean).flatMap((item, index) => (index ? [separator, item] : [item]));

// listNames isolates each name, so that right-to-left text cannot reorder its neighbors.
export const listNames = (names) => joinNodes(names.map((name) => el("bdi", name)), ", ");
