import { createRequire } from "node:module";
import type { Layers } from "../../config/layers.js";
import { printable } from "../../text.js";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof STYLES;

/** Text, or text with a style. */
export type Cell = string | [text: string, style: Style | undefined];

/** ASCII and the marks that the views draw, each one column wide. */
const PLAIN = /^[ -~█▏·…◆✗×≥▲▼›]*$/;
const require = createRequire(import.meta.url);

/** Loading `string-width` adds a third to a short command's time, so it waits for text that needs it. */
export const widthOf = (text: string): number =>
  PLAIN.test(text) ? text.length : (require("string-width") as typeof import("string-width")).default(text);

/** The whole characters from its start that fit. */
function beginningOf(text: string, width: number): string {
  if (PLAIN.test(text)) return text.slice(0, width);
  let [kept, left] = ["", width];
  for (const { segment: character } of new Intl.Segmenter().segment(text)) {
    if ((left -= widthOf(character)) < 0) break;
    kept += character;
  }
  return kept;
}

function clipped(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  return width > 0 ? `${beginningOf(text, width - 1)}…` : "";
}

/** Exactly so many columns. */
export function fitted(text: string, width: number): string {
  const kept = clipped(printable(text), width);
  return kept + " ".repeat(Math.max(0, width - widthOf(kept)));
}

/** Every line goes through here, so none is wider than the terminal and no text from a trace can drive it. */
export class Screen {
  readonly width: number;
  readonly #hasColour: boolean;

  constructor(width: number, hasColour: boolean) {
    this.width = width;
    this.#hasColour = hasColour;
  }

  line(...cells: Cell[]): string {
    let [line, left] = ["", this.width];
    for (const cell of cells) {
      const [whole, style] = typeof cell === "string" ? [cell] : cell;
      const text = clipped(printable(whole), left);
      left -= widthOf(text);
      line += this.styled(text, style);
    }
    return line.trimEnd();
  }

  /** Whatever its width. */
  styled(text: string, style: Style | undefined): string {
    const safe = printable(text);
    return style && this.#hasColour && safe.trim() ? `\u001b[${STYLES[style]}m${safe}\u001b[0m` : safe;
  }

  /** Phrases on as few lines as they fit. */
  wrapped(phrases: string[], indent: string, style: Style | undefined, between: string = " · "): string[] {
    const lines: string[] = [];
    for (const phrase of phrases) {
      const longer = `${lines.at(-1)}${between}${phrase}`;
      if (lines.length && widthOf(longer) <= this.width) lines[lines.length - 1] = longer;
      else lines.push(indent + phrase);
    }
    return lines.map((line) => this.line([line, style]));
  }

  /** All of a text, on as many lines as it needs, each after the `mark`. */
  folded(text: string, mark: string): string[] {
    const lines: string[] = [];
    let rest = printable(text);
    do {
      const fitting = beginningOf(rest, Math.max(1, this.width - mark.length)) || rest;
      const part = fitting === rest ? rest : fitting.slice(0, fitting.lastIndexOf(" ") + 1) || fitting;
      lines.push(this.line([mark, "dim"], part));
      rest = rest.slice(part.length);
    } while (rest);
    return lines;
  }

  /** For the lines that `labelled` puts beside a label of this width. */
  narrowed(labelWidth: number): Screen {
    return new Screen(Math.max(0, this.width - labelWidth), this.#hasColour);
  }

  labelled(label: string, labelWidth: number, line: string): string {
    return (this.line([label, "bold"]) + " ".repeat(labelWidth - label.length) + line).trimEnd();
  }
}

/** Wide enough for every column of the list. */
const PIPE_WIDTH = 200;

export function screenOf(layers: Layers): Screen {
  const { isTTY, columns } = process.stdout;
  const width = (isTTY && columns) || Math.floor(Number(layers.variable("COLUMNS")?.text));
  return new Screen(
    width > 0 ? width : PIPE_WIDTH,
    isTTY && !layers.variable("NO_COLOR") && process.stdout.hasColors(),
  );
}
