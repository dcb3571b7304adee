import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { shellWord } from "../../../shell-word.js";

/** `touba trace archive` refuses a journal that lies beside one of these. */
const SERVER_FILES = ["native-traces.sqlite", "sandbox-checkpoints.sqlite", "server-state.lock"];

/** How to make room in a journal without losing a run, as commands that can be pasted. */
export function archiveAdvice(journal: string, stateDir: string): string {
  const wait = `\`touba-otel status --wait --state-dir ${shellWord(stateDir)}\``;
  if (SERVER_FILES.some((name) => existsSync(join(dirname(journal), name))))
    return `stop the project server, run ${wait}, then \`touba serve --archive-state --apply\` in its project`;
  const archive = `touba trace archive --store ${shellWord(journal)} --destination NEW.sqlite --apply`;
  return `run ${wait}, then \`${archive}\`, with a new file in a folder that only you can write to`;
}
