// What the audit takes for a credential or a local path. These patterns are narrower than the guards', because
// withholding a harmless value costs little, whereas a false finding fails the audit.
import { looksLikeCredential } from "../../../mapping/guards.js";

/** An address after a label, as in `mailto:`, has the shape of a user and password before a host. */
const ADDRESS = /(?<![\p{L}\p{N}._%+-])([\p{L}\p{N}._%+-]+)@(?:[\p{L}\p{N}-]+\.)+\p{L}{2,}(?![\p{L}\p{N}/-]|[.:]\w)/gu;
/** Descriptions name a scheme or a parameter without giving its value. */
const MENTION = /\b[Bb]earer [a-z]{1,15}\b(?![\w~+/=-]|\.\w)|=(?:\$?\{[\w.]*\}|<[\w -]*>|\.{3})/g;
const ROUTE = /\b(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +\/\S*/g;

const START = String.raw`(?<![\w.:/}>)\]-])`;
const HOME_FOLDER = new RegExp(String.raw`(?:${START}|(?<=file://|\w:))(?:[A-Za-z]:)?[\\/](?:home|Users|root)[\\/]\w`);
/** Other paths that begin with a slash may be routes, JSON pointers or commands. */
const LOCAL_PATH = new RegExp(
  [
    String.raw`(?:${START}|(?<=\w:))/(?:etc|mnt|nix|opt|private|proc|srv|tmp|usr|var|Volumes|workspaces?)/[\w.]`,
    String.raw`${START}(?:/[\w.@-]+)+/[\w.-]*\.(?:[cm]?[jt]s|tb|py|sh|env|pem|key|log|db|sqlite3?)\b`,
    String.raw`${START}(?:~\w*|\$HOME)/[\w.]|(?<![A-Za-z0-9])[A-Za-z]:(?:\\|/(?!/))\w|\\\\[\w.$-]+\\|\bfile:/`,
  ].join("|"),
);

export function holdsCredential(text: string): boolean {
  if (!looksLikeCredential(text)) return false;
  const rest = text.replace(MENTION, " ");
  return looksLikeCredential(rest.includes("://") ? rest : rest.replace(ADDRESS, "$1 "));
}

export const holdsHomeFolder = (text: string): boolean => HOME_FOLDER.test(text.replace(ROUTE, ""));

export const holdsLocalPath = (text: string): boolean =>
  /[\\/]/.test(text) && (holdsHomeFolder(text) || LOCAL_PATH.test(text.replace(ROUTE, "")));
