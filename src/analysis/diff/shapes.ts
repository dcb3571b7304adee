import type { Facts, Step } from "./steps.js";

/** Numbers the shapes of the steps of both runs, so that whole subtrees are compared at once. */
export function assignShapes(roots: Step[]): void {
  const numbers = new Map<string, number>();
  const factNumbers = new Map<Facts, number>();
  const numberOf = (key: string): number => numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
  // No recursion: a trace may be deeper than the stack.
  const all = [...roots];
  for (const { steps } of all) for (const step of steps) all.push(step);
  for (const step of all.reverse()) {
    const inner = step.steps.map(({ shape }) => shape);
    if (step.isParallel) inner.sort((a, b) => a - b);
    if (!factNumbers.has(step.facts)) factNumbers.set(step.facts, numberOf(JSON.stringify(step.facts)));
    step.shape = numberOf(`${step.kind} ${step.name} ${factNumbers.get(step.facts)} ${inner.join()}`);
  }
}
