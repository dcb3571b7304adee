import { printable } from "../../text.js";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof STYLES;

/** Text, or text with a style. */
export type Cell = string | [text: string, style: Style | undefined];

const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

const columnsOf = (character: string): number =>
  character < "\u0300" ? 1 : /[\p{Mn}\p{Me}]/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1;

export const widthOf = (text: string): number =>
  /^[ -~]*$/.test(text) ? text.length : [...text].reduce((sum, character) => sum + columnsOf(character), 0);

function clipped(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let [kept, left] = ["", width - 1];
  for (const character of text) {
    if ((left -= columnsOf(character)) < 0) break;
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
