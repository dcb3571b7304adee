import type { VNode } from "preact";
import { printable } from "../../../text.js";

interface ChoiceProps {
  /** Labels by value. */
  options: Record<string, string>;
  value: string | undefined;
  onChoose(value: string): void;
  label?: string;
}

/** A link may hold a value that is not among the options. It is then one more, so that the form tells the truth. */
export function Choice({ options, value = "", onChoose, label }: ChoiceProps): VNode {
  const all = Object.hasOwn(options, value) ? options : { ...options, [value]: value };
  return (
    <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
      {Object.entries(all).map(([key, text]) => (
        <option key={key} value={key}>
          {printable(text)}
        </option>
      ))}
    </select>
  );
}
