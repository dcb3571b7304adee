const SECONDS = /^.{17}[0-5]\d\.\d{3}Z$/;
const MINUTE_LENGTH = "YYYY-MM-DDTHH:mm:".length;

let lastText = "1970-01-01T00:00:00.000Z";
let lastMillis = 0;
let minuteText = lastText.slice(0, MINUTE_LENGTH);
let minuteMillis = 0;

const digitAt = (text: string, afterMinute: number): number => text.charCodeAt(MINUTE_LENGTH + afterMinute) - 48;

/** The instant, if the text is exactly what JavaScript prints for it; otherwise NaN. */
export function parseInstant(text: unknown): number {
  if (text === lastText) return lastMillis;
  if (typeof text !== "string") return NaN;
  // A round trip through Date is slow, so it is made once for each minute.
  if (text.startsWith(minuteText) && SECONDS.test(text)) {
    const seconds = 10 * digitAt(text, 0) + digitAt(text, 1);
    lastMillis = minuteMillis + 1000 * seconds + 100 * digitAt(text, 3) + 10 * digitAt(text, 4) + digitAt(text, 5);
  } else {
    const date = new Date(text);
    if (Number.isNaN(date.getTime()) || date.toISOString() !== text) return NaN;
    lastMillis = date.getTime();
    if (text.length === 24) [minuteText, minuteMillis] = [text.slice(0, MINUTE_LENGTH), date.setUTCSeconds(0, 0)];
  }
  lastText = text;
  return lastMillis;
}
