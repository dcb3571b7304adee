import type { RunView } from "../../query/run-view.js";
import { h } from "./dom.js";

const INSTANT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (count: number): string => count.toLocaleString("en");

const LARGE_UNITS = [
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

/** To three digits or so, or as finely as it takes to tell apart times that are `step` apart. */
export function duration(millis: number, step: number = Infinity): string {
  const large = LARGE_UNITS.find(([, size]) => millis >= size);
  if (large) {
    const grain = Math.min(step, large[1] / 60);
    const rounded = Math.round(millis / grain) * grain;
    const rest = Number((rounded % large[1]).toFixed(3));
    return `${Math.floor(rounded / large[1])} ${large[0]}${rest ? ` ${duration(rest, step)}` : ""}`;
  }
  const [unit, size] = millis >= 1000 ? ["s", 1000] : ["ms", 1];
  const decimals = Math.max(millis / size < 10 ? 2 : 1, Math.ceil(-Math.log10(step / size)));
  return `${Number((millis / size).toFixed(decimals))} ${unit}`;
}

export const instant = (iso: string): HTMLElement =>
  h("time", { datetime: iso, title: iso }, INSTANT.format(new Date(iso)));

export function outcomeBadge({ outcome: { ok, status }, reason }: RunView): HTMLElement {
  const tone = !ok ? "bad" : status === "success" ? "good" : status === "running" ? "info" : "warn";
  return h("span", { class: `badge ${tone}`, title: reason ?? undefined }, status);
}

/** Why a run ended, unless that goes without saying. */
export function causeOf({ outcome: { error, status }, reason }: RunView): string | null {
  const cause = error ?? (status === "success" ? null : reason);
  return cause === status ? null : cause;
}
