import { createHmac, hash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { WatchSettings } from "../daemon/settings.js";

const PASS_MILLIS = 12 * 3_600_000;

const tokenPath = (stateDir: string): string => join(stateDir, "token");

export function storedToken(stateDir: string): string | undefined {
  return (existsSync(tokenPath(stateDir)) && readFileSync(tokenPath(stateDir), "utf8").trim()) || undefined;
}

/** The token in the state folder, made at its first use. */
function ownToken(stateDir: string): string {
  const stored = storedToken(stateDir);
  if (stored) return stored;
  const token = randomBytes(32).toString("hex");
  writeFileSync(`${tokenPath(stateDir)}.new`, `${token}\n`, { mode: 0o600 });
  renameSync(`${tokenPath(stateDir)}.new`, tokenPath(stateDir));
  return token;
}

/** Makes the token now, if there is none. A reload makes new settings, and so the token's file is read again too. */
export function tokenInForce(settingsNow: () => WatchSettings): () => string {
  let settings = settingsNow();
  let token = settings.token ?? ownToken(settings.stateDir);
  return () => {
    const fresh = settingsNow();
    if (fresh !== settings) token = fresh.token ?? ownToken(fresh.stateDir);
    settings = fresh;
    return token;
  };
}

const passFor = (token: string, expiresAt: number): string =>
  `pass.${expiresAt}.${createHmac("sha256", token).update(`console ${expiresAt}`).digest("hex")}`;

/** A link ends up in terminals and browser histories, so it carries a pass that only reads and expires, not the token. */
export const consoleLink = (url: string, token: string): string =>
  `${url}/#pass=${passFor(token, Date.now() + PASS_MILLIS)}`;

const isSame = (a: string, b: string): boolean =>
  timingSafeEqual(hash("sha256", a, "buffer"), hash("sha256", b, "buffer"));

/** Compares in constant time. */
export function accessOf(authorization: string | undefined, token: string): "all" | "read" | "none" {
  const given = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1] ?? "";
  const expiresAt = Number(given.split(".")[1]);
  const [isToken, isPass] = [isSame(given, token), isSame(given, passFor(token, expiresAt))];
  return isToken ? "all" : isPass && expiresAt > Date.now() ? "read" : "none";
}
