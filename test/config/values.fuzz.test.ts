import fc from "fast-check";
import { expect, test } from "vitest";
import { parseTraceparent } from "../../src/config/trace-context.js";
import * as values from "../../src/config/values.js";
import { UsageError } from "../../src/errors.js";
import { FUZZING } from "../support/fuzzing.js";

const { parseCount, parseDuration, parseListen, parsePairs, parseRetention, parseSince, parseSize } = values;
const { parseSwitch } = values;
const [TRACE, SPAN] = ["ab".repeat(16), "cd".repeat(8)];

test.each([
  [
    parseDuration,
    { "0": 0, "500ms": 500, "1.5s": 1500, "1h30m": 5_400_000, "7d": 604_800_000, PT1M: 60_000 },
    ["", "5", "-1s", "1y", "P1M", "1,5s", "1M", `${"9".repeat(400)}s`],
  ],
  [
    parseSize,
    { "100": 100, "1KB": 1000, "256MiB": 2 ** 28, "2Gi": 2 ** 31, "1.5 kB": 1500 },
    ["", "0", "0.1", "-1", "MiB", "1,5GB"],
  ],
  [parseCount, { "1": 1, "64": 64 }, ["0", "1.5", "1e3", "-1"]],
  [parseSwitch, { true: true, TRUE: true, "1": true, false: false, "0": false }, ["yes", "on", "2"]],
  [parseRetention, { none: "none", "0": "none", session: "session", "1s": 1000 }, ["forever"]],
  [parseListen, { off: "off", "[::1]:80": { host: "::1", port: 80 } }, ["8792", "host:65536", "::1:80"]],
  [
    parseSince,
    {
      "2027-01-31": { text: "2027-01-31", millis: Date.UTC(2027, 0, 31) },
      "2027-01-31T09:00+01:00": { text: "2027-01-31T09:00+01:00", millis: Date.UTC(2027, 0, 31, 8) },
    },
    ["2027-02-31", "2027-13-01", "2027-01-31T09:00:00", "01/02/2027", "yesterday"],
  ],
  [
    parseTraceparent,
    {
      [`00-${TRACE}-${SPAN}-01`]: { traceId: TRACE, spanId: SPAN, traceFlags: 1 },
      [`00-${TRACE}-${SPAN}-00`]: { traceId: TRACE, spanId: SPAN, traceFlags: 0 },
    },
    [
      `ff-${TRACE}-${SPAN}-01`,
      `00-${"0".repeat(32)}-${SPAN}-01`,
      `00-${TRACE}-${SPAN}-01-more`,
      `00-${TRACE.toUpperCase()}-${SPAN}-01`,
    ],
  ],
  [parsePairs, { " a = b%20c ,d=e=f,": { a: "b c", d: "e=f" } }, ["a", "=b", " =b", "a=%zz"]],
] as const)("%o reads what it should and names the setting otherwise", (parse, good, bad) => {
  for (const [text, value] of Object.entries(good)) expect(parse(text, "--it")).toEqual(value);
  for (const text of bad) expect(() => parse(text, "--it"), text).toThrow(/^--it: /);
});

test("any text gives usable numbers or a printable usage error", () => {
  const piece = fc.constantFrom(..."0123456789.-:+%=, []PTZBKGismhdw\u001b\n", "2027-02-", "9".repeat(320), "ms");
  const parser = fc.constantFrom(
    parseCount,
    parseDuration,
    parseListen,
    parsePairs,
    parseRetention,
    parseSince,
    parseSize,
  );
  const property = fc.property(parser, fc.array(piece, { maxLength: 5 }), (parse, pieces) => {
    let value;
    try {
      value = parse(pieces.join(""), "--it");
    } catch (error) {
      expect(error).toBeInstanceOf(UsageError);
      return void expect(error.message).toMatch(/^--it: [ -~]+$/);
    }
    for (const part of [value, ...Object.values(value)])
      if (typeof part === "number") expect(Math.abs(part)).toBeLessThan(2 ** 53);
  });
  fc.assert(property, { ...FUZZING, numRuns: 10 * FUZZING.numRuns });
});

test("percent-encoded pairs come back as they were", () => {
  const pairs = fc.dictionary(fc.string({ minLength: 1 }), fc.string({ unit: "grapheme" }));
  const property = fc.property(pairs, (given) => {
    const text = Object.entries(given).map((pair) => pair.map(encodeURIComponent).join("="));
    expect(Object.entries(parsePairs(text.join(","), "IT"))).toEqual(Object.entries(given));
  });
  fc.assert(property, FUZZING);
});
