// The messages are the Collector's own. test/peers/gateway.test.ts has a real one say them.
import { expect, test } from "vitest";
import { relayedAnswer } from "../../src/delivery/gateway-answer.js";

const destination = { url: "http://gateway:4318/v1/traces", headers: {} };
const URL = "https://backend.example/v1/traces?key=in-the-query";
const said = (status: number, message?: string) =>
  `rpc error: code = Unknown desc = error exporting items, request to ${URL} responded with HTTP Status Code ${status}` +
  (message ? `, Message=${message}, Details=[]` : "");
const failed = (cause: string) => `failed to make an HTTP request: Post "${URL}": ${cause}`;

test.each([
  [
    `Permanent error: ${said(413, "queue is full")}`,
    { kind: "invalid", reason: expect.stringContaining("(queue is full)") },
  ],
  [`Permanent error: ${said(500, `Permanent error: ${said(413)}`)}`, { kind: "invalid" }],
  [`Permanent error: ${said(404)}`, { kind: "refused", reason: expect.stringContaining("takes this signal") }],
  [`Permanent error: ${said(403, "bad key in-the-query")}`, { kind: "refused" }],
  [`Permanent error: ${said(400, "error parsing json response")}`, { kind: "invalid" }],
  [said(502), { kind: "retry", afterMillis: undefined }],
  [`Throttle (7s), error: ${said(429)}`, { kind: "retry", afterMillis: 7000 }],
  [`Throttle (1h2m3.5s), error: ${said(503)}`, { kind: "retry", afterMillis: 3_723_500 }],
  [`Throttle (-2.1s), error: ${said(429)}`, { kind: "retry", afterMillis: undefined }],
  [`Throttle (350ms), error: ${said(429)}`, { kind: "retry", afterMillis: undefined }],
  [failed("context deadline exceeded (Client.Timeout exceeded while awaiting headers)"), { kind: "unanswered" }],
  [failed("EOF"), { kind: "unanswered" }],
  [failed("dial tcp 127.0.0.1:4318: connect: connection refused"), { kind: "retry" }],
  [failed("net/http: request canceled while waiting for connection (Client.Timeout exceeded)"), { kind: "retry" }],
  ["Permanent error: error parsing json response: ReadObject: expect {", { kind: "accepted" }],
])("%s", (message, expected) => {
  const answer = relayedAnswer(message, destination);
  expect(answer).toMatchObject(expected);
  expect(answer.reason).not.toContain("in-the-query");
});

test.each(["", "data refused due to high memory usage", "error parsing json response"])("%j is no relay", (message) =>
  expect(relayedAnswer(message, destination)).toBeUndefined(),
);
