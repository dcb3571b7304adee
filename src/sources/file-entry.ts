import type { Stats } from "node:fs";

export interface FileEntry {
  path: string;
  /** Given by the user, not found in a folder. */
  named: boolean;
  size: number;
  /** Device and inode. */
  identity: string;
  /** Changes whenever the file does. */
  signature: number;
  /** Known once its first bytes have been looked at. */
  isGzip?: boolean;
}

export const identityOf = (stats: Stats): string => `${stats.dev}:${stats.ino}`;
export const signatureOf = (stats: Stats): number =>
  stats.ctimeMs + stats.mtimeMs / 3 + stats.size * 1e3 + (stats.ino % 1e9) / 7;

export function entryOf(path: string, named: boolean, stats: Stats): FileEntry {
  return {
    path,
    named,
    size: stats.size,
    identity: identityOf(stats),
    signature: signatureOf(stats),
  };
}
