// What a backend says in its answers, made safe to log.
import { type JsonObject, objectOrEmpty } from "../json.js";
import { looksLikeCredential } from "../mapping/guards.js";
import { printable } from "../text.js";
import type { OtlpDestination } from "./destination.js";
import { stringIn } from "./protobuf-fields.js";

const MAX_TEXT_LENGTH = 200;

/** Backends echo the key that they refuse, whole or in part, and sometimes decoded. */
export function redacted(text: string, { headers, url }: OtlpDestination): string {
  const { username, password, searchParams } = new URL(url);
  const login = decodeURIComponent(`${username}:${password}`);
  const inUrl = login === ":" ? [] : [password, login, Buffer.from(login).toString("base64")];
  const values = [...Object.values(headers), ...inUrl, ...searchParams.values()];
  const basic = values.flatMap((value) =>
    /^basic /i.test(value) ? [Buffer.from(value.slice(6), "base64").toString()] : [],
  );
  const secrets = [...values, ...basic]
    .flatMap((value) => value.split(/[\s:]+/))
    .filter((secret) => secret.length >= 4);
  const isSecret = (word: string): boolean =>
    looksLikeCredential(word) ||
    secrets.some((secret) => word.includes(secret.slice(0, 8)) || word.includes(secret.slice(-8)));
  const words = text
    .slice(0, 8 * MAX_TEXT_LENGTH)
    .trim()
    .split(/\s+/);
  return printable(
    words
      .map((word) => (isSecret(word) ? "[redacted]" : word))
      .join(" ")
      .slice(0, MAX_TEXT_LENGTH),
  );
}

/** Some backends answer protobuf with JSON, so the body decides and not its type. */
function asJson(body: Buffer): JsonObject | undefined {
  try {
    return objectOrEmpty(JSON.parse(body.toString()));
  } catch {
    return undefined;
  }
}

/** The message of a google.rpc.Status, or else short plain text. Pages of HTML say nothing useful. Not safe to log. */
export function messageIn(body: Buffer): string {
  try {
    const isStatus = body[0] === 0x08 || body[0] === 0x12;
    const { message, error, detail } = asJson(body) ?? { message: isStatus ? stringIn(body, 2) : body.toString() };
    const text = message ?? objectOrEmpty(error).message ?? error ?? detail;
    return typeof text === "string" && !text.trimStart().startsWith("<") ? text : "";
  } catch {
    return "";
  }
}

export const explanation = (body: Buffer, destination: OtlpDestination): string =>
  redacted(messageIn(body), destination);
