import { helpOf, type Setting } from "../config/setting.js";
import { type Command, COMMANDS } from "./commands.js";
import { type OptionName, OPTIONS } from "./options.js";

function table(rows: [string, string][]): string {
  const width = Math.max(...rows.map(([name]) => name.length));
  return rows.map(([name, text]) => `  ${name.padEnd(width)}  ${text}`).join("\n");
}

const examplesOf = (examples: string[]): string =>
  `Examples:\n${examples.map((example) => `  touba-otel ${example}`).join("\n")}`;

export function generalHelp(): string {
  const commands = Object.entries(COMMANDS);
  return [
    "touba-otel turns Touba's agent runs into OpenTelemetry GenAI spans.",
    "Usage: touba-otel <command> [options]",
    `Commands:\n${table(commands.map(([name, { summary }]) => [name, summary]))}`,
    examplesOf(commands.slice(0, 4).map(([, { examples }]) => examples[0]!)),
    "`touba-otel <command> --help` lists a command's options, and `touba-otel --version` gives the version.\n" +
      "Exit codes: 0 all well, 1 some input was refused or not delivered, 2 bad usage or configuration.",
  ].join("\n\n");
}

export function commandHelp(name: string, { operands, summary, options, help, examples }: Command): string {
  const rows = [...options, "config" as const].map((key): [string, string] => {
    const option: Setting = OPTIONS[key];
    return [`--${key}${option.value ? ` ${option.value}` : ""}`, help?.[key as OptionName] ?? helpOf(option)];
  });
  return [
    `${summary}.`,
    `Usage: touba-otel ${name} [options] ${operands}`.trim(),
    `Options:\n${table(rows)}`,
    examplesOf(examples),
  ].join("\n\n");
}
