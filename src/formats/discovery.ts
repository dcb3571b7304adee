// Finds inputs under some paths, and tells journals from other files by their content.
import type { FileEntry } from "../sources/file-entry.js";
import { type Change, type FileFilter, FileTree } from "../sources/file-tree.js";
import { FORMATS } from "./index.js";
import {
  type Content,
  hasJournalName,
  isDatabase,
  isForeignDatabase,
  isPlainlyOther,
  sniff,
} from "./touba/journal/sniff.js";

type Discovered = Change | { kind: "journal"; file: FileEntry };

const INPUTS: FileFilter = {
  namesIn: (names) =>
    FORMATS.reduce<string[] | undefined>((kept, format) => kept ?? format.filesIn?.(names), undefined),
  ignores: isPlainlyOther,
};

/** `excluded` holds our own files, which may lie among the inputs. */
export const inputTree = (paths: string[], excluded: string[] = []): FileTree => new FileTree(paths, INPUTS, excluded);

function contentOf(path: string): Content | undefined {
  try {
    return sniff(path);
  } catch {
    // Reading it reports why.
    return undefined;
  }
}

/** Undefined for another program's database in a folder. It is met again when it changes, and so if a journal is written over it. */
export function classify(file: FileEntry): Discovered | undefined {
  const content = contentOf(file.path);
  if (content?.kind === "other" && !hasJournalName(file.path))
    return { kind: "file", file: content.isGzip ? { ...file, isGzip: true } : file };
  if (!isDatabase(file.path)) return { kind: "file", file };
  return file.named || !isForeignDatabase(file.path) ? { kind: "journal", file } : undefined;
}

/** All that is under the paths now. */
export function* discover(paths: string[]): Generator<Discovered> {
  for (const change of inputTree(paths).poll(true)) {
    const discovered = change.kind === "file" ? classify(change.file) : change;
    if (discovered) yield discovered;
  }
}
