import fc from "fast-check";
import { expect, test } from "vitest";
import { explanation } from "../../src/delivery/backend-text.js";
import { acceptance } from "../../src/delivery/export-response.js";
import { FUZZING } from "../support/fuzzing.js";
import { otlp } from "../support/spans.js";

const destination = {
  url: "http://ann:p%40ssw0rd-of-ann@127.0.0.1/v1/traces?key=querysecret",
  headers: { "x-key": "headersecret", authorization: `Basic ${btoa("pk-public:innersecret")}` },
} as any;
const encode = (partialSuccess) => Buffer.from(otlp.lookupType("Response").encode({ partialSuccess }).finish());

test("the count of rejected spans is read from either encoding, whatever the message's length", () => {
  const property = fc.property(fc.nat(), fc.nat(300), (rejectedSpans, length) => {
    const errorMessage = "x".repeat(length);
    const bodies = [
      encode({ rejectedSpans, errorMessage }),
      JSON.stringify({ partialSuccess: { rejectedSpans: String(rejectedSpans), errorMessage } }),
      `\n${JSON.stringify({ partial_success: { rejected_spans: rejectedSpans, error_message: errorMessage } }, null, 2)}`,
    ];
    for (const body of bodies)
      expect(acceptance({ type: "", body: Buffer.from(body), isWhole: true }, destination)).toEqual({
        kind: "accepted",
        rejected: rejectedSpans,
        reason: errorMessage.slice(0, 200),
      });
  });
  fc.assert(property, FUZZING);
});

test("any body gives a whole count and a short, printable text", () => {
  const junk = fc.jsonValue({ maxDepth: 1 });
  const body = fc.oneof(
    fc
      .tuple(fc.constantFrom(0x08, 0x0a, 0x12, 0x7b), fc.uint8Array())
      .map(([first, rest]) => Buffer.from([first, ...rest])),
    fc
      .tuple(fc.nat(13), fc.nat(255))
      .map(([at, byte]) => encode({ rejectedSpans: 300, errorMessage: "too old" }).fill(byte, at, at + 1)),
    fc
      .record({ partialSuccess: fc.record({ rejectedSpans: junk, errorMessage: junk }), error: junk })
      .map((value) => Buffer.from(JSON.stringify(value))),
  );
  const property = fc.property(
    body,
    fc.constantFrom("", "application/x-protobuf"),
    fc.boolean(),
    (bytes, type, isWhole) => {
      const { kind, rejected, reason } = acceptance({ type, body: bytes, isWhole }, destination) as any;
      expect(kind !== "accepted" || (Number.isSafeInteger(rejected) && rejected >= 0)).toBe(true);
      for (const text of [reason, explanation(bytes, destination)]) expect(text).toMatch(/^\P{Cc}{0,1400}$/u);
    },
  );
  fc.assert(property, { ...FUZZING, numRuns: 4 * FUZZING.numRuns });
});

test.each([
  "headersecret",
  "'headerse…'",
  "innersecret",
  "querysecret",
  "p@ssw0rd-of-ann",
  btoa("ann:p@ssw0rd-of-ann"),
])("a backend that echoes %s is not repeated", (secret) => {
  for (const body of [`bad key ${secret}`, JSON.stringify({ error: { message: `bad key ${secret}` } })])
    expect(explanation(Buffer.from(body), destination)).toBe("bad key [redacted]");
});
