// The places where two runs differ, in the order in which they came about.
import { aligned, type KeyOf, type Pair, paired } from "./alignment.js";
import { assignShapes } from "./shapes.js";
import type { Step } from "./steps.js";

/** A call that both runs made. */
export interface Place {
  name: string;
  around: Place | undefined;
}

/** With both `a` and `b`, their own facts differ. What differs inside them is a difference of its own. */
export interface Difference {
  place: Place | undefined;
  a: Step | undefined;
  b: Step | undefined;
}

const byShape: KeyOf<Step> = ({ shape }) => shape;
const byName: KeyOf<Step> = ({ kind, name }) => `${kind} ${name}`;
/** All branches have one name, so they are told apart by what they call. */
const byTarget: KeyOf<Step> = (step) => `${step.name} ${step.steps.find(({ kind }) => kind === "call")?.name}`;

const hasSameFacts = (a: Step, b: Step): boolean =>
  a.name === b.name && JSON.stringify(a.facts) === JSON.stringify(b.facts);

function pairsIn(a: Step, b: Step): Pair<Step>[] {
  const pairs = a.isParallel
    ? paired(a.steps, b.steps, [byShape, byTarget, byName])
    : aligned(a.steps, b.steps, [byShape, byName]);
  return pairs.filter(([inA, inB]) => inA?.shape !== inB?.shape);
}

/** Each run is the roots of its segments, which are compared in turn. */
export function* differencesOf(segmentsA: Step[], segmentsB: Step[]): Generator<Difference> {
  assignShapes([...segmentsA, ...segmentsB]);
  const count = Math.max(segmentsA.length, segmentsB.length);
  // No recursion: a trace may be deeper than the stack. The next to be looked at is last.
  const waiting: (Difference & { isEntered?: true })[] = [];
  for (let nth = count; nth--;) {
    const place = count > 1 ? { name: `segment ${nth + 1}`, around: undefined } : undefined;
    if (segmentsA[nth]?.shape !== segmentsB[nth]?.shape) waiting.push({ place, a: segmentsA[nth], b: segmentsB[nth] });
  }
  for (let next; (next = waiting.pop());) {
    const { place, a, b, isEntered } = next;
    if (!a || !b || isEntered) {
      yield { place, a, b };
      continue;
    }
    // A call's outcome follows from what it held, so it is told afterwards.
    if (!hasSameFacts(a, b)) waiting.push({ ...next, isEntered: true });
    const inside = { name: b.name, around: place };
    for (const [inA, inB] of pairsIn(a, b).reverse()) waiting.push({ place: inside, a: inA, b: inB });
  }
}
