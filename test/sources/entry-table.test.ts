import { expect, test } from "vitest";
import { EntryTable } from "../../src/ingest/entry-table.js";
import { keyOf } from "../../src/model/finished-segments.js";

test("the table of finished segments answers as a map does, however it has grown", () => {
  const [table, map] = [new EntryTable(), new Map()];
  for (let nth = 0; nth < 9000; nth++) {
    const name = nth % 6000;
    for (const each of [table, map]) each.set(keyOf(`${name}`), name % 7 ? (nth - 1) * 2 ** 33 : `trace ${nth}`);
  }
  const keys = Array.from({ length: 7000 }, (_, nth) => keyOf(`${nth}`));
  expect(keys.map((key) => table.get(key))).toEqual(keys.map((key) => map.get(key)));
});
