import { createRequire } from "node:module";
import { printable } from "../../text.js";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof STYLES;

/** Text, or text with a style. */
export type Cell = string | [text: string, style: Style | undefined];

/** ASCII and the marks that the views draw, each one column wide. */
const PLAIN = /^[ -~█▏·…◆✗×≥]*$/;
const require = createRequire(import.meta.url);

/** Loading `string-width` adds a third to a short command's time, so it waits for text that needs it. */
export const widthOf = (text: string): number =>
  PLAIN.test(text) ? text.length : (require("string-width") as typeof import("string-width")).default(text);

function clipped(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let [kept, left] = ["", width - 1];
  const characters = PLAIN.test(text) ? text : Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  for (const character of characters) {
    if ((left -= widthOf(character)) < 0) break;
    kept += character;
  }
  return width > 0 ? `${kept}…` : "";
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
      line += style && this.#hasColour && text.trim() ? `\u001b[${STYLES[style]}m${text}\u001b[0m` : text;
    }
    return line.trimEnd();
  }

  /** Phrases on as few lines as they fit. */
  wrapped(phrases: string[], indent: string, style: Style): string[] {
    const lines: string[] = [];
    for (const phrase of phrases) {
      const longer = `${lines.at(-1)} · ${phrase}`;
      if (lines.length && widthOf(longer) <= this.width) lines[lines.length - 1] = longer;
      else lines.push(indent + phrase);
    }
    return lines.map((line) => this.line([line, style]));
  }
}
