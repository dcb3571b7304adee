// Checks a set-up before it is relied on. It changes nothing but to create the state folder, and sends no span.
import { accessSync, constants, existsSync, mkdirSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { WatchSettings } from "./settings.js";
import { describe, type Destination, takesLogs, wordedFor } from "../delivery/destination.js";
import { processingText } from "../delivery/processing/description.js";
import { openTransport } from "../delivery/transport.js";
import { causeOf, OperatorError } from "../errors.js";
import { EMPTY_BLOCK } from "../otlp/block.js";
import { archiveAdvice, Journal, JournalTrouble } from "../formats/touba/journal/index.js";
import type { FileEntry } from "../sources/file-entry.js";
import { discover } from "../formats/discovery.js";
import { diskSpace, isNearlyFull } from "../store/eviction.js";
import { isLocked } from "../store/lock.js";
import { checkStateFile, stateError } from "../store/state-file.js";
import { statePath } from "../store/store.js";
import { counted, formatBytes } from "../text.js";

export interface Finding {
  level: "ok" | "warning" | "problem";
  subject: string;
  message: string;
}

const finding = (level: Finding["level"], subject: string, message: string): Finding => ({ level, subject, message });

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

async function checkSource(root: string, settings: WatchSettings): Promise<Finding[]> {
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

function checkState(stateDir: string): Finding {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    accessSync(stateDir, constants.W_OK);
    const version = checkStateFile(statePath(stateDir), true);
    const disk = diskSpace(stateDir);
    if (isNearlyFull(disk))
      return finding(
        "problem",
        stateDir,
        `has only ${formatBytes(disk.free)} free, so reading would wait. Free some space`,
      );
    const state = isLocked(stateDir)
      ? "in use by a running daemon"
      : version
        ? `with state in format ${version}`
        : "with no state yet";
    return finding("ok", stateDir, `is a writable state folder ${state}; ${formatBytes(disk.free)} free`);
  } catch (error) {
    const named = stateError(statePath(stateDir), error);
    if (!(named instanceof OperatorError)) throw error;
    return finding("problem", stateDir, named.message);
  }
}

function checkFile(path: string): Finding {
  try {
    if (path === "-") return finding("ok", "standard output", "can be written");
    // The file is never opened: opening a pipe would wait for a reader, and closing it would end the reader's input.
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) return finding("problem", path, "cannot be written: it is a folder");
    let nearest = path;
    while (!existsSync(nearest)) nearest = dirname(nearest);
    accessSync(nearest, constants.W_OK);
    return finding(
      "ok",
      path,
      stats?.isFIFO() ? "is a pipe that can be written once it has a reader" : "can be written",
    );
  } catch (error) {
    return finding("problem", path, `cannot be written: ${causeOf(error)}`);
  }
}

/** A request without spans tries the address, TLS and credentials, and leaves nothing in the backend. */
async function checkDestination(destination: Destination, { resource }: WatchSettings): Promise<Finding> {
  if (destination.kind === "file") return checkFile(destination.path);
  const subject = `${destination.name} (${describe(destination)})`;
  const transport = await openTransport(destination, resource);
  const answer = await transport.send(EMPTY_BLOCK);
  transport.close();
  switch (answer.kind) {
    case "accepted":
      return finding("ok", subject, `accepts ${destination.protocol}`);
    case "invalid":
      return finding(
        "warning",
        subject,
        `answers, but refuses a request without spans, as some backends do: ${answer.reason}`,
      );
    case "retry":
    case "unanswered":
      return finding(
        "problem",
        subject,
        `cannot be reached: ${answer.reason}. Check --endpoint and --protocol, and that the backend is up`,
      );
    case "refused":
      return finding(
        "problem",
        subject,
        `refuses requests, so ${wordedFor(destination.name, "no span")} would arrive: ${answer.reason}`,
      );
  }
}

/** Nothing needs saying while all get every span. */
function whatEachGets({ destinations, level }: WatchSettings): Finding[] {
  if (!destinations.some((each) => each.processing ?? takesLogs(each))) return [];
  return destinations.map(({ name, processing = {} }) =>
    finding(
      "ok",
      name,
      `gets ${takesLogs({ name }) ? "a log record of every governance event" : processingText(processing, level)}`,
    ),
  );
}

export async function examine(settings: WatchSettings): Promise<Finding[]> {
  const findings: Finding[] = [];
  if (!settings.paths.length)
    findings.push(finding("warning", "sources", "none was checked. Give the paths that watch will follow"));
  for (const path of settings.paths) findings.push(...(await checkSource(path, settings)));
  return [
    ...findings,
    checkState(settings.stateDir),
    ...(await Promise.all(settings.destinations.map((destination) => checkDestination(destination, settings)))),
    ...whatEachGets(settings),
  ];
}
