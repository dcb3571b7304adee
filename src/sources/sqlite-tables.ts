// Reads the names of a SQLite database's tables from its bytes, because SQLite itself would lock the file to tell.
// The schema is a table b-tree whose root is page 1: https://www.sqlite.org/fileformat2.html
import type { Bytes } from "./bytes.js";

export const HEADER_BYTES = 100;
const INTERIOR_PAGE = 5;
const LEAF_PAGE = 13;

/** A varint's value, and where it ends. */
function varintAt(page: Buffer, at: number): [value: number, end: number] {
  for (let value = 0, end = at; ;) {
    const byte = page.readUInt8(end++);
    value = value * 128 + (byte & 127);
    if (byte < 128 || end - at === 9) return [value, end];
  }
}

/** A row begins with its type and its name. A short name always lies on the row's own page. */
function tableAt(page: Buffer, cell: number): string | undefined {
  const [, rowid] = varintAt(page, cell);
  const [, record] = varintAt(page, rowid);
  const [headerBytes, first] = varintAt(page, record);
  const [typeSerial, second] = varintAt(page, first);
  const [nameSerial] = varintAt(page, second);
  const textBytes = (serial: number): number => Math.floor((serial - 13) / 2);
  const name = record + headerBytes + textBytes(typeSerial);
  if (page.toString("latin1", record + headerBytes, name) !== "table") return undefined;
  return page.toString("latin1", name, name + textBytes(nameSerial));
}

/** One item for each object of the schema: a table's name, else undefined. Undefined if the schema is damaged or half written. */
export function schemaOf(bytes: Bytes): (string | undefined)[] | undefined {
  try {
    const stated = bytes.read(0, HEADER_BYTES).readUInt16BE(16);
    const pageBytes = stated === 1 ? 65_536 : stated;
    const objects: (string | undefined)[] = [];
    // A set's loop visits what is added to it, and each page once, even if damage has made a circle.
    const pages = new Set([1]);
    for (const number of pages) {
      if (!number) return undefined;
      const page = bytes.read((number - 1) * pageBytes, number * pageBytes);
      const start = number === 1 ? HEADER_BYTES : 0;
      const isLeaf = page[start] === LEAF_PAGE;
      if (!isLeaf && page[start] !== INTERIOR_PAGE) return undefined;
      for (let index = 0; index < page.readUInt16BE(start + 3); index++) {
        const cell = page.readUInt16BE(start + (isLeaf ? 8 : 12) + 2 * index);
        if (isLeaf) objects.push(tableAt(page, cell));
        else pages.add(page.readUInt32BE(cell));
      }
      if (!isLeaf) pages.add(page.readUInt32BE(start + 8));
    }
    return objects;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
