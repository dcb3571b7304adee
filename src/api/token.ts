// The API's two credentials. The token allows everything. A pass, which `status` puts in its link to the console, is
// signed with a key that follows from the token, only reads, and expires.
import { createHmac, hash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { WatchSettings } from "../daemon/settings.js";

const PASS_MILLIS = 12 * 3_600_000;
const TOKEN_FILE = "token";
const PASS_KEY_FILE = "console-key";

function storedSecret(path: string): string | undefined {
  return (existsSync(path) && readFileSync(path, "utf8").trim()) || undefined;
}

function storeSecret(path: string, secret: string): string {
  writeFileSync(`${path}.new`, `${secret}\n`, { mode: 0o600 });
  renameSync(`${path}.new`, path);
  return secret;
}

/** Signs passes in place of a configured token, which is never stored. */
const passKeyOf = (token: string): string => createHmac("sha256", token).update("console key").digest("hex");

/** What signs the passes of the daemon that has this state folder, so that `status` need not be told its token. */
export const storedPassKey = (stateDir: string): string | undefined =>
  storedSecret(join(stateDir, PASS_KEY_FILE)) ?? storedSecret(join(stateDir, TOKEN_FILE));

/** The configured token, or else the one in the state folder, which is made at its first use. */
function loadToken({ token, stateDir }: WatchSettings): string {
  const [tokenPath, keyPath] = [join(stateDir, TOKEN_FILE), join(stateDir, PASS_KEY_FILE)];
  if (token === undefined) {
    rmSync(keyPath, { force: true });
    return storedSecret(tokenPath) ?? storeSecret(tokenPath, randomBytes(32).toString("hex"));
  }
  if (storedSecret(keyPath) !== passKeyOf(token)) storeSecret(keyPath, passKeyOf(token));
  return token;
}

/** Makes the token now, if there is none. A reload makes new settings, and so the token's file is read again too. */
export function tokenInForce(settingsNow: () => WatchSettings): () => string {
  let settings = settingsNow();
  let token = loadToken(settings);
  return () => {
    const fresh = settingsNow();
    if (fresh !== settings) token = loadToken(fresh);
    settings = fresh;
    return token;
  };
}

const passFor = (key: string, expiresAt: number): string =>
  `pass.${expiresAt}.${createHmac("sha256", key).update(`console ${expiresAt}`).digest("hex")}`;

/** A link ends up in terminals and browser histories, so it carries a pass and not the token. */
export const consoleLink = (url: string, key: string): string =>
  `${url}/#pass=${passFor(key, Date.now() + PASS_MILLIS)}`;

const isSame = (a: string, b: string): boolean =>
  timingSafeEqual(hash("sha256", a, "buffer"), hash("sha256", b, "buffer"));

/** Compares in constant time. */
export function accessOf(authorization: string | undefined, token: string): "all" | "read" | "none" {
  const given = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1] ?? "";
  const expiresAt = Number(given.split(".")[1]);
  const isToken = isSame(given, token);
  const isPass = [token, passKeyOf(token)].some((key) => isSame(given, passFor(key, expiresAt)));
  return isToken ? "all" : isPass && expiresAt > Date.now() ? "read" : "none";
}
