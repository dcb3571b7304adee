import { parseArgs } from "node:util";
import { type Flags, Layers } from "../config/layers.js";
import { isRepeatable, type Setting } from "../config/setting.js";
import { causeOf, codeOf, OperatorError, UsageError } from "../errors.js";
import { VERSION } from "../version.js";
import { type Command, COMMANDS } from "./commands.js";
import { commandHelp, generalHelp } from "./help.js";
import { OPTIONS } from "./options.js";
import { print, tell } from "./terminal.js";

/** A state folder that cannot be used is a matter of configuration, like a bad flag. */
const CONFIGURATION_CODES = /^(?:Usage|State(?:InUse|Damaged|TooNew|Foreign|Unusable))$/;

/** `parseArgs` gives an option one value, so `--compare A B` becomes `--compare A,B`. */
function withPairJoined(args: string[]): string[] {
  const at = args.indexOf("--compare");
  const pair = args.slice(at + 1, at + 3);
  const isPair = at >= 0 && pair.length === 2 && pair.every((arg) => !/^-|,/.test(arg));
  return isPair ? args.toSpliced(at + 1, 2, pair.join()) : args;
}

function parse(name: string, command: Command, args: string[]): { flags: Flags; operands: string[] } {
  const options = [...command.options, "config" as const].map((key) => {
    const option: Setting = OPTIONS[key];
    const multiple = isRepeatable(option) || Boolean(command.repeatable?.includes(key));
    return [key, { type: option.value ? "string" : "boolean", multiple }] as const;
  });
  try {
    const { values, positionals } = parseArgs({
      args: withPairJoined(args),
      allowPositionals: true,
      options: { ...Object.fromEntries(options), help: { type: "boolean", short: "h" } },
    });
    if (positionals.length && !command.operands) throw new Error("it takes no argument but options");
    // An unset shell variable must not come to mean the current folder.
    if (positionals.includes("")) throw new Error("an argument is empty");
    const empty = Object.entries(values).find(([, value]) => [value as unknown].flat().includes(""));
    if (empty) throw new Error(`--${empty[0]} is empty`);
    return { flags: values as Flags, operands: positionals };
  } catch (error) {
    throw new UsageError(`${name}: ${causeOf(error).split(/\.\s/)[0]}. See \`touba-otel ${name} --help\``);
  }
}

async function dispatch([name, ...args]: string[]): Promise<number> {
  if (name === "help" && args[0]) return dispatch([args[0], "--help"]);
  if (name === undefined) return (tell(generalHelp()), 2);
  if (name === "--help" || name === "-h" || name === "help") return (print(generalHelp()), 0);
  if (name === "--version" || name === "-v") return (print(VERSION), 0);
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (name.startsWith("-")) throw new UsageError("the command comes before its options. See `touba-otel --help`");
  if (!command)
    throw new UsageError(`there is no command "${name}". The commands are ${Object.keys(COMMANDS).join(", ")}`);
  const { flags, operands } = parse(name, command, args);
  if (flags.help) return (print(commandHelp(name, command)), 0);
  const [layers, { run }] = await Promise.all([Layers.load(flags, process.env), command.load()]);
  return run(layers, operands);
}

/** Runs one command line and returns its exit code. Errors are put into words here, and nowhere else. */
export async function main(args: string[]): Promise<number> {
  // A reader that has gone, as `head` does, shows as a failed write.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  try {
    return await dispatch(args);
  } catch (error) {
    if (codeOf(error) === "EPIPE") return 0;
    if (error instanceof OperatorError || /^(?:E[A-Z]+|SQLITE_\w+)$/.test(codeOf(error)))
      tell(`touba-otel: ${(error as Error).message}`);
    else tell(`touba-otel: internal error, please report it: ${(error as Error).stack}`);
    return CONFIGURATION_CODES.test(codeOf(error)) ? 2 : 1;
  }
}
