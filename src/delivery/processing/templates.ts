// Fills a preset's templates, such as `${touba.run.status} (${error.type})`, from a span's own attributes.
import type { Scalar } from "../../otlp/fields.js";
import type { Pair, WireSpan } from "../../otlp/wire-span.js";
import type { Templates } from "./settings.js";

const PLACEHOLDER = /\$\{([^}]+)\}/;

type Part = string | { key: string; divisor: number | undefined };

function partsOf(template: string): Part[] {
  const parts = template.split(PLACEHOLDER).map((text, nth): Part => {
    const [key, divisor] = text.split("/");
    return nth % 2 ? { key: key!, divisor: divisor ? Number(divisor) : undefined } : text;
  });
  return parts.filter((part) => part !== "");
}

const parsedTemplates = new WeakMap<Templates, { key: string; choices: Part[][] }[]>();

/** Undefined if the span lacks an attribute that the template names. One that stands alone keeps its type. */
function filled(parts: Part[], span: WireSpan): Scalar | undefined {
  let text = "";
  for (const part of parts) {
    let value = typeof part === "string" ? part : span.attribute(part.key);
    if (value === undefined) return undefined;
    if (typeof part !== "string" && part.divisor) value = Number(value) / part.divisor;
    if (parts.length === 1) return value;
    text += value;
  }
  return text;
}

/** For each attribute, the first of its templates that the span can fill. */
export function filledFrom(span: WireSpan, templates: Templates | undefined): Pair[] {
  const pairs: Pair[] = [];
  if (!templates) return pairs;
  let parsed = parsedTemplates.get(templates);
  if (!parsed) {
    parsed = Object.entries(templates).map(([key, choices]) => ({ key, choices: choices.map(partsOf) }));
    parsedTemplates.set(templates, parsed);
  }
  for (const { key, choices } of parsed) {
    let value: Scalar | undefined;
    for (const parts of choices) value ??= filled(parts, span);
    if (value !== undefined) pairs.push([key, value, true]);
  }
  return pairs;
}
