import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { PageRows, ROW_SEPARATOR } from "../../src/formats/touba/journal/page-rows.js";

const event = (index, note = "") =>
  JSON.stringify({ event_id: `e${index}`, run_id: "r", sequence_index: index, kind: "k", note });

function read(bodies) {
  const column = (valueOf) => bodies.map(valueOf).join(ROW_SEPARATOR);
  const page = {
    expected: bodies.length,
    found: bodies.length,
    bodies: Buffer.from(column((body) => body)),
    digests: column((body) => hash("sha256", body)),
    kinds: column(() => "k"),
    eventIds: column((_, index) => `e${index}`),
  };
  const rows = new PageRows(page, page.bodies);
  return { events: rows.events(bodies.length, "r", 0), damage: rows.damage };
}

test.each(["plain", "größe 大", "x".repeat(200_000)])("rows read as they would one by one: %#", (note) => {
  const bodies = [event(0), event(1, note), event(2)];
  expect(read(bodies)).toEqual({ events: bodies.map((body) => JSON.parse(body)), damage: undefined });
});

test.each([`${event(1)},${event(2)}`, "", "{", `${event(1)}]`])("a row that is not one value is damage: %#", (body) => {
  expect(read([event(0), body, event(2)])).toEqual({ events: [JSON.parse(event(0))], damage: "is not JSON" });
});

test("rows that are JSON only when they are joined are damage", () => {
  const cut = event(1).indexOf(',"kind"');
  const bodies = [`${event(0)},${event(1).slice(0, cut)}`, event(1).slice(cut + 1)];
  expect(read(bodies)).toEqual({ events: [], damage: "is not JSON" });
});
