// Finds the fields of our own encoded messages, whose tags take one byte. A span's flags have a tag of two bytes, so
// callers stop before them. skim.ts and json.ts read fields on their own, because a `Field` for each would slow them.

/** A field's tag is at `start`, and its value runs from `value` to `end`. */
export interface Field {
  tag: number;
  start: number;
  value: number;
  end: number;
}

/** Wire types: the low three bits of a tag. Our messages have one more, for a value that follows its length. */
export const VARINT = 0;
export const FIXED_64 = 1;

export function fieldAt(bytes: Buffer, start: number): Field {
  const tag = bytes[start]!;
  if ((tag & 7) === FIXED_64) return { tag, start, value: start + 1, end: start + 9 };
  let at = start + 1;
  let size = 0;
  for (let shift = 0, byte = 128; byte > 127; shift += 7) size |= ((byte = bytes[at++]!) & 127) << shift;
  return (tag & 7) === VARINT ? { tag, start, value: start + 1, end: at } : { tag, start, value: at, end: at + size };
}

export function fieldsIn(bytes: Buffer, from: number, to: number): Field[] {
  const fields: Field[] = [];
  while (from < to) {
    const field = fieldAt(bytes, from);
    fields.push(field);
    from = field.end;
  }
  return fields;
}

/** Whether a key-value pair has this key. Keys are ASCII, and shorter than 128 bytes. */
export function hasKey(bytes: Buffer, { value }: Field, key: string): boolean {
  if (bytes[value + 1] !== key.length) return false;
  for (let i = key.length; i--;) if (bytes[value + 2 + i] !== key.charCodeAt(i)) return false;
  return true;
}
