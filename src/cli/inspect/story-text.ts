// What stands above a run's waterfalls: how it ended and why, and where its time and money went.
import { shortVersion } from "../../analysis/comparison.js";
import { priceText } from "../../analysis/prices.js";
import type { Failure, OpenCall, Story, Wait } from "../../analysis/story-types.js";
import { PAUSE_REASONS } from "../../model/items.js";
import { counted, formatDuration } from "../../text.js";
import type { Screen, Style } from "./screen.js";

const LABEL_WIDTH = 11;
const RANKED = 3;
const MAX_OPEN_CALLS = 12;
const MAX_MESSAGE_LINES = 12;

export const styleOf = ({ ok, status }: { ok: boolean; status: string }): Style =>
  !ok ? "red" : /^(?:running|stopped)$/.test(status) ? "yellow" : "green";

export const instantText = (instant: string): string => instant.replace(/T(.{8}).*/, " $1");

/** Such as `waited 5 min for approval:Pay: approved`. */
export function waitText({ reason, for: ref, since, duration_ms: millis, decision }: Wait, timed: boolean): string {
  // A run that died, or whose resume failed, is taken up again without having paused.
  if (!PAUSE_REASONS.has(reason)) return `taken up again${timed ? ` after ${formatDuration(millis!)}` : ""}`;
  const subject = ref ?? (reason === "user_input_pending" ? "an answer" : "an approval");
  if (millis === null) return `${timed ? `since ${instantText(since)} UTC, ` : ""}for ${subject}`;
  return `waited ${timed ? `${formatDuration(millis)} ` : ""}for ${subject}${decision ? `: ${decision}` : ""}`;
}

function headingOf(story: Story, screen: Screen): string[] {
  const { outcome, reason, timed, segments, version } = story;
  const cost = priceText(story);
  const facts = [
    ...(timed
      ? [`${instantText(story.started_at)} UTC`, formatDuration(story.duration_ms)]
      : ["no timestamps: the order alone is real"]),
    story.waited_ms && `waited ${formatDuration(story.waited_ms)}`,
    segments.length > 1 && counted(segments.length, "segment"),
    counted(story.span_count, "span"),
    cost && `cost ${cost}`,
    `trace ${story.trace_id}`,
    version && `version ${shortVersion(version)}`,
    story.lacks_beginning && "a resume: what came before it is not in the input",
  ].filter((fact) => typeof fact === "string" && fact !== "");
  return [
    screen.line([outcome.status + (reason ? ` (${reason})` : ""), styleOf(outcome)], "  ", [
      story.run_id ?? "",
      "bold",
    ]),
    ...screen.wrapped(facts as string[], "", "dim"),
  ];
}

/** Each line is marked, so that no text from a trace can pass for one of ours. */
export function messageLines(message: string | undefined, screen: Screen): string[] {
  const lines = message?.trim().split(/\r?\n/) ?? [];
  const shown = lines.slice(0, MAX_MESSAGE_LINES).flatMap((line) => screen.folded(line.replaceAll("\t", "  "), "> "));
  const more = lines.length - MAX_MESSAGE_LINES;
  return more > 0 ? [...shown, screen.line([`${counted(more, "more line")} in --json`, "dim"])] : shown;
}

function failureLines(failure: Failure & { count?: number }, timed: boolean, style: Style, screen: Screen): string[] {
  const { name, code, count = 1, source, timeout_ms: timeout, inside, details } = failure;
  const callers = inside.filter((caller) => caller !== "parallel branch");
  const facts = [
    ...(source ? [`line ${source.line}${source.owner_ref ? ` of ${source.owner_ref}` : ""}`] : []),
    ...(timeout === null ? [] : [`timeout ${formatDuration(timeout)}`]),
    ...(timed ? [`after ${formatDuration(failure.duration_ms)}`] : []),
    ...Object.entries(details).map(([key, value]) => `${key.replaceAll("_", " ")} ${String(value)}`),
    ...(callers.length ? [`in ${callers.slice(-3).join(" › ")}`] : []),
  ];
  return [
    ...screen.wrapped([name, `✗ ${code}${count > 1 ? ` ×${count}` : ""}`], "", style, " "),
    ...screen.wrapped(facts, "", undefined),
    ...messageLines(failure.message, screen),
  ];
}

function openLines({ open_calls: calls, open_call_count: count, timed }: Story, screen: Screen): string[] {
  // The innermost are where the run is.
  const shown = calls.filter((call, at) => (calls[at + 1]?.depth ?? 0) <= call.depth).slice(0, MAX_OPEN_CALLS);
  const lineOf = ({ name, started_at: start }: OpenCall): string =>
    screen.line([name, "yellow"], timed ? ` since ${instantText(start)} UTC` : "");
  const isAll = shown.at(-1) === calls.at(-1) && count === calls.length;
  return [...shown.map(lineOf), ...(isAll ? [] : [screen.line([`and more: ${counted(count, "open span")}`, "dim"])])];
}

export function storyLines(story: Story, screen: Screen): string[] {
  const { cause, recovered, timed, outcome } = story;
  const body = screen.narrowed(LABEL_WIDTH);
  const unlisted = recovered.reduce((left, { count }) => left - count, story.recovered_count);
  const { wait } = story.segments.at(-1)!;
  const ranking = (phrases: string[]): string[] =>
    phrases.length > 1 ? body.wrapped(phrases.slice(0, RANKED), "", undefined) : [];
  const sections = {
    Cause: cause ? failureLines(cause, timed, "red", body) : [],
    Waiting: wait ? body.folded(waitText(wait, timed), "") : [],
    "Now in": openLines(story, body),
    "Last moved":
      timed && /^(?:running|incomplete)$/.test(outcome.status)
        ? [body.line(`${instantText(story.last_event_at)} UTC`)]
        : [],
    Recovered: [
      ...recovered.flatMap((failure) => failureLines(failure, timed, "yellow", body)),
      ...(unlisted ? [body.line([`and ${counted(unlisted, "more failure")}`, "dim"])] : []),
    ],
    Slowest: ranking(story.slowest.map(({ name, duration_ms: millis }) => `${name} ${formatDuration(millis)}`)),
    Costliest: ranking(story.costliest.map((call) => `${call.name} ${priceText(call)}`)),
  };
  const lines = Object.entries(sections).flatMap(([label, texts]) =>
    texts.map((text, nth) => screen.labelled(nth ? "" : label, LABEL_WIDTH, text)),
  );
  return [...headingOf(story, screen), ...(lines.length ? ["", ...lines] : [])];
}
