import { realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { causeOf } from "../../errors.js";
import { discover } from "../../formats/discovery.js";
import { archiveAdvice, Journal, JournalTrouble } from "../../formats/touba/journal/index.js";
import type { FileEntry } from "../../sources/file-entry.js";
import { counted, formatBytes } from "../../text.js";
import type { WatchSettings } from "../settings.js";
import { type Finding, finding } from "./finding.js";

/** What would make Touba itself refuse the journal at its next run. */
function whyToubaWouldRefuse(path: string): string[] {
  const [file, folder] = [statSync(path), statSync(dirname(realpathSync(path)))];
  return [
    file.mode & 0o077 ? "its mode gives access to others than its owner (chmod 600 it, and use no fsGroup)" : "",
    file.nlink > 1 ? "it has more than one hard link" : "",
    folder.mode & 0o022 ? "its folder is writable by others (chmod 700 it)" : "",
  ].filter(Boolean);
}

async function checkJournal(
  { path, named }: FileEntry,
  { journalLimitBytes: limitBytes, stateDir }: WatchSettings,
): Promise<Finding[]> {
  let journal: Journal | undefined;
  try {
    journal = new Journal(path, 3000);
    const bytes = await journal.read((queries) => queries.storedBytes());
    const size = `${formatBytes(bytes)}, ${Math.round((100 * bytes) / limitBytes)}% of Touba's limit`;
    const refusalReasons = process.platform === "win32" ? [] : whyToubaWouldRefuse(path);
    return [
      bytes < 0.9 * limitBytes
        ? finding("ok", path, `is a readable journal: ${size}`)
        : finding(
            "warning",
            path,
            `is nearly full (${size}), and a full journal stops runs: ${archiveAdvice(path, stateDir)}`,
          ),
      ...refusalReasons.map((reason) => finding("warning", path, `Touba refuses to write to it, because ${reason}`)),
    ];
  } catch (error) {
    if (!(error instanceof JournalTrouble)) throw error;
    return !named && error.isSomethingElse(path)
      ? []
      : [finding(error.code === "JournalEmpty" ? "warning" : "problem", path, error.message)];
  } finally {
    journal?.close();
  }
}

export async function checkSource(root: string, settings: WatchSettings): Promise<Finding[]> {
  const findings: Finding[] = [];
  let files = 0;
  for (const change of discover([root])) {
    if (change.kind === "gone")
      findings.push(
        finding("problem", root, "does not exist. Check the path; if Touba has not run yet, watch will wait for it"),
      );
    if (change.kind === "unreadable")
      findings.push(
        finding(
          "problem",
          change.path,
          `cannot be read: ${causeOf(change.error)}. Run touba-otel as the user that runs Touba`,
        ),
      );
    if (change.kind === "journal") findings.push(...(await checkJournal(change.file, settings)));
    if (change.kind === "file") files++;
  }
  if (findings.length) return findings;
  return [
    files
      ? finding(
          "ok",
          root,
          `holds no journal, and ${counted(files, "other file")}; \`touba-otel validate\` checks those`,
        )
      : finding("warning", root, "holds no journal or trace file yet"),
  ];
}
