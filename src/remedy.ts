import { shellWord } from "./shell-word.js";

/** A command of ours for a message, between backticks. It names the state folder, so that it works wherever it is pasted. */
export const remedy = (stateDir: string, ...words: string[]): string =>
  `\`${["touba-otel", ...words, "--state-dir", stateDir].map(shellWord).join(" ")}\``;
