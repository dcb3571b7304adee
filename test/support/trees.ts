import assert from "node:assert/strict";
import type { Attributes, Span } from "./spans.js";

export interface Tree {
  /** `touba.span.type`. */
  type: string;
  name: string;
  /** `error.type`, on a span in error. */
  error?: string;
  /** Not known of an expected tree whose events have no time. */
  start?: number;
  end?: number;
  attributes?: Attributes;
  children: Tree[];
}

/** The attributes that the stand-in predicts, by span type. */
const PREDICTED: Record<string, string[]> = {
  run: [
    "touba.run.id",
    "touba.run.status",
    "touba.run.reason",
    "touba.failure.span_type",
    "touba.failure.target_ref",
    "touba.total_cost.micros.USD",
    "touba.total_cost.micros.EUR",
  ],
  chat: [
    "gen_ai.request.model",
    "touba.provider.attempts",
    "touba.cost.micros",
    "touba.cost.currency",
    "http.response.status_code",
  ],
};

/** Each span once; in each trace one root, no missing parent or cycle, and children inside their parents. */
export function assertWellFormed(spans: readonly Span[]): void {
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  assert.equal(spans.length - byId.size, 0, "Some span ids are repeated");
  const roots = new Map(spans.map((span) => [span.traceId, 0]));
  for (const span of spans) {
    assert.match(`${span.traceId}-${span.spanId}`, /^(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}$/);
    assert.ok(span.start <= span.end, `${span.name} ends before it starts`);
    if (span.parentSpanId === undefined) {
      roots.set(span.traceId, roots.get(span.traceId)! + 1);
      continue;
    }
    const parent = byId.get(span.parentSpanId);
    assert.ok(parent?.traceId === span.traceId, `The parent of ${span.name} is missing`);
    assert.ok(parent.start <= span.start && span.end <= parent.end, `${span.name} lies outside ${parent.name}`);
  }
  for (const [traceId, count] of roots) assert.equal(count, 1, `Trace ${traceId} has ${count} roots`);
  const reached = treesOf(spans);
  for (const tree of reached) for (const child of tree.children) reached.push(child);
  assert.equal(spans.length - reached.length, 0, "Some spans are their own ancestors");
}

/** One tree for each span whose parent is not among the spans. Siblings are in the order of their first events. */
export function treesOf(spans: readonly Span[]): Tree[] {
  const first = (span: Span) => Number(span.attributes["touba.sequence.first"]);
  const ordered = spans.toSorted((a, b) => a.start - b.start || first(a) - first(b));
  const trees = new Map(ordered.map((span) => [span.spanId, leafOf(span)]));
  const roots: Tree[] = [];
  for (const span of ordered) (trees.get(span.parentSpanId ?? "")?.children ?? roots).push(trees.get(span.spanId)!);
  return roots;
}

function leafOf({ name, start, end, attributes, status }: Span): Tree {
  const code = attributes["error.type"];
  const error = status.code === "ERROR" ? String(code) : code === undefined ? undefined : `${code} (${status.code})`;
  return { type: String(attributes["touba.span.type"]), name, error, start, end, attributes, children: [] };
}

/**
 * A line for each span, indented under its parent: `execute_tool Charge !ToolHandlerFailed @10..25`. The times, when
 * asked for, are milliseconds from the root's start.
 */
export function notation(tree: Tree, { times = false } = {}): string {
  const lines = (node: Tree, indent: string): string =>
    [indent + label(node, times ? tree.start : undefined), ...node.children.map((c) => lines(c, `${indent}  `))].join(
      "\n",
    );
  return lines(tree, "");
}

function label({ name, error, start, end }: Tree, origin: number | undefined): string {
  return name + (error ? ` !${error}` : "") + (origin === undefined ? "" : ` @${start! - origin}..${end! - origin}`);
}

/** The spans are well formed, and are exactly these trees: names, types, errors, times and predicted attributes.
 * Spans that only carry further events are passed over. */
export function assertTrees(spans: readonly Span[], expected: readonly Tree[]): void {
  assertWellFormed(spans);
  const timed = expected.every((tree) => tree.start !== undefined);
  const describe = (node: Tree, origin: number | undefined, indent: string): string => {
    const values = (PREDICTED[node.type] ?? []).map((key) => node.attributes?.[key] ?? "-");
    const children = node.children
      .filter(({ type }) => type !== "events")
      .map((child) => describe(child, origin, `${indent}  `));
    const line = `${indent}${label(node, origin)} [${[node.type, ...values].join(" ")}]`;
    return [line, ...children.toSorted()].join("\n");
  };
  const all = (trees: readonly Tree[]) =>
    trees.map((tree) =>
      timed ? `at ${tree.start}\n${describe(tree, tree.start, "")}` : describe(tree, undefined, ""),
    );
  const [got, wanted] = [all(treesOf(spans)), all(expected)];
  // Only the trees that differ are shown, since there may be thousands.
  const [gotSet, wantedSet] = [new Set(got), new Set(wanted)];
  const only = (texts: string[], other: Set<string>) => texts.filter((text) => !other.has(text)).toSorted();
  assert.equal(only(got, wantedSet).slice(0, 3).join("\n\n"), only(wanted, gotSet).slice(0, 3).join("\n\n"));
  assert.deepEqual(got.toSorted(), wanted.toSorted());
}
