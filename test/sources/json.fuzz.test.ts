import { hash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseInstant } from "../../src/formats/touba/rules/timestamps.js";
import { Violation } from "../../src/formats/violation.js";
import { canonicalDigest } from "../../src/canonical-json.js";
import { LazyArray } from "../../src/json.js";
import { bytesOf } from "../../src/sources/bytes.js";
import { outlines } from "../../src/sources/json-outline.js";
import { SMALL_BYTES } from "../../src/formats/json-values.js";
import { parseLarge } from "../../src/formats/large-values.js";
import { embeddedValue, streamed } from "../../src/formats/lazy-values.js";
import { withSortedKeys } from "../support/conversions.js";
import { FUZZING } from "../support/fuzzing.js";

const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],: \n\rue€😀'), maxLength: 6 });
const key = fc.oneof(text, fc.constantFrom("events", "events", "0", "10", "9", "-1", "01", "4294967295", "a"));
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 5 },
    text,
    fc.integer(),
    fc.constantFrom(null, true, 1.5e300),
    tie("list"),
    tie("object"),
  ),
  list: fc.array(tie("value"), { maxLength: 4 }),
  object: fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
}));
const layouts = [
  (value) => JSON.stringify(value),
  (value) => JSON.stringify(value, null, 2),
  (value) => JSON.stringify(value, null, "\t").replaceAll("\n", "\r\n"),
  (value) => JSON.stringify(value, null, 1).replace(/\n +/g, "\n"),
];
const layout = fc.constantFrom(...layouts);
const chunkSize = fc.integer({ min: 1, max: 40 });

const outlined = (buffer: Buffer, chunkBytes?: number) =>
  [...outlines(bytesOf(buffer), 0, chunkBytes)].filter((outline) => outline !== undefined);
const expanded = (value) =>
  JSON.parse(JSON.stringify(value, (_, item) => (item instanceof LazyArray ? [...item] : item)));
const valuesIn = (buffer: Buffer, chunkBytes?: number) =>
  outlined(buffer, chunkBytes).map((outline) =>
    outline.state === "whole" ? expanded(parseLarge(bytesOf(buffer), outline)) : outline.state,
  );

describe("the JSON outline", () => {
  test("finds the values that JSON.parse does, wherever chunks end", () => {
    const gap = fc.constantFrom("", "\n", "\r\n", " ", "\n\n");
    const property = fc.property(fc.array(object), layout, gap, chunkSize, (values, write, between, size) => {
      expect(valuesIn(Buffer.from(values.map(write).join(between)), size)).toEqual(values);
    });
    fc.assert(property, FUZZING);
  });

  test("is the same for any bytes, wherever chunks end", () => {
    const piece = fc.constantFrom(...'"\\{}[],: \n\rx', '"events":[', "\n{", "}\n");
    const property = fc.property(fc.array(piece, { maxLength: 60, size: "max" }), chunkSize, (pieces, size) => {
      const buffer = Buffer.from(pieces.join(""));
      expect(outlined(buffer, size)).toEqual(outlined(buffer));
    });
    fc.assert(property, FUZZING);
  });

  test("calls every beginning of a value cut, so that it is waited for", () => {
    const property = fc.property(object, layout, fc.nat(), chunkSize, (value, write, at, size) => {
      const whole = Buffer.from(write(value));
      expect(valuesIn(whole.subarray(0, 1 + (at % (whole.length - 1))), size)).toEqual(["cut"]);
    });
    fc.assert(property, FUZZING);
  });

  test("loses only the line that was cut, wherever it was cut", () => {
    const lines = fc.array(object, { minLength: 1, maxLength: 3 });
    const property = fc.property(lines, object, lines, fc.nat(), chunkSize, (before, victim, after, at, size) => {
      const whole = JSON.stringify(victim);
      const all = [...before.map(layouts[0]), whole.slice(0, 1 + (at % (whole.length - 1))), ...after.map(layouts[0])];
      expect(valuesIn(Buffer.from(`${all.join("\n")}\n`), size)).toEqual([...before, "broken", ...after]);
    });
    fc.assert(property, FUZZING);
  });

  test("accepts a large value exactly when JSON.parse does, with the same result", () => {
    const padding = `"padding":"${"x".repeat(SMALL_BYTES)}",`;
    // Long enough that the list is cut into batches right after it.
    const long = JSON.stringify("y".repeat(140_000));
    const edit = fc.option(fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom("", ...'"\\{}[],:x')), { freq: 4 });
    const property = fc.property(fc.array(object, { maxLength: 3 }), object, edit, (events, rest, change) => {
      let body = JSON.stringify({ events: ["§", ...events.flatMap((event) => [event, "§"])], rest });
      if (change) {
        const at = 1 + (change[0] % (body.length - 1));
        body = body.slice(0, at) + change[2] + body.slice(at + change[1]);
      }
      const json = `{${padding}${body.slice(1).replaceAll('"§"', long)}`;
      const attempt = (read: () => unknown, refusal: Function) => {
        try {
          return hash("sha256", JSON.stringify(read()));
        } catch (error) {
          if (error instanceof refusal) return "refused";
          throw error;
        }
      };
      const ours = () => {
        const [value, ...more] = valuesIn(Buffer.from(json));
        if (more.length || typeof value === "string") throw new Violation("", "", "");
        return value;
      };
      expect(attempt(ours, Violation)).toBe(attempt(() => JSON.parse(Buffer.from(json).toString()), SyntaxError));
    });
    fc.assert(property, { ...FUZZING, numRuns: FUZZING.numRuns / 10 });
  });

  test.each(['"events":[1}', '"events":[1,]', '"events":[,1]'])("refuses %s in a large value", (tail) => {
    expect(() => valuesIn(Buffer.from(`{"padding":"${"x".repeat(SMALL_BYTES)}",${tail}}`))).toThrow(Violation);
  });
});

test("a large value has the same digest when it is streamed, also from inside a string", () => {
  const unit = fc.string({ unit: fc.constantFrom(...'"\\ u\n\u0001é😀,]'), minLength: 1, maxLength: 5 });
  const property = fc.property(object, unit, layout, fc.boolean(), (rest, part, write, isAscii) => {
    const long = part.repeat(300_000 / part.length);
    const body = { rest, long, list: [rest, { long }, ...Array(9000).fill({ part })] };
    const escape = (unit: string) => (isAscii ? `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}` : unit);
    const json = write({ padding: "x".repeat(SMALL_BYTES), body, text: write(body) }).replace(/[^\0-~]/g, escape);
    const buffer = Buffer.from(json);
    const value = parseLarge(bytesOf(buffer), outlined(buffer)[0]);
    expect(streamed(value.body).list).toBeInstanceOf(LazyArray);
    for (const each of [streamed(value.body), embeddedValue(value, "text")])
      expect(canonicalDigest(each)).toBe(canonicalDigest(body));
  });
  fc.assert(property, { ...FUZZING, numRuns: Math.ceil(FUZZING.numRuns / 100) });
});

test("canonical JSON is JSON.stringify of objects rebuilt with sorted keys, also over a lazy list", () => {
  const property = fc.property(fc.array(object), (values) => {
    const expected = hash("sha256", JSON.stringify(withSortedKeys(values)));
    expect(canonicalDigest(withSortedKeys(values, -1))).toBe(expected);
    expect(canonicalDigest(new LazyArray(() => values.map((value) => [value])))).toBe(expected);
  });
  fc.assert(property, FUZZING);
});

test("a timestamp is read exactly when JavaScript prints it so, whatever was read before it", () => {
  const edit = fc.option(fc.tuple(fc.nat(24), fc.constantFrom("", ..."0569TZz:.-+ \n")), { freq: 2 });
  const steps = fc.array(fc.tuple(fc.integer({ min: -70_000, max: 70_000 }), edit), { minLength: 5 });
  const start = fc.oneof(fc.integer({ min: 0, max: 4e12 }), fc.integer({ min: -8e15, max: 8e15 }));
  const property = fc.property(start, steps, (millis, moves) => {
    for (const [move, change] of moves) {
      let instant = new Date(millis + move).toISOString();
      if (change) instant = instant.slice(0, change[0]) + change[1] + instant.slice(change[0] + 1);
      expect(parseInstant(instant)).toBe(new Date(instant).toJSON() === instant ? Date.parse(instant) : NaN);
    }
  });
  fc.assert(property, FUZZING);
});
