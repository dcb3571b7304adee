import type { Layers } from "./layers.js";
import type { WatchSettings } from "../daemon/settings.js";
import type { Finding } from "../daemon/doctor/finding.js";

const warning = (subject: string, message: string): Finding => ({ level: "warning", subject, message });

/** What `doctor` says of settings that do nothing. It goes by what `layers` recorded while `settings` were resolved. */
export function settingFindings(layers: Layers, { switchedOffBy, destinations }: WatchSettings): Finding[] {
  const isAllOff = destinations.every(({ kind }) => kind === "file");
  const off = isAllOff ? "no span is sent over the network" : "spans are sent only to --endpoint";
  const withheld = [...layers.warnings].filter(([, event]) => event === "credentials_withheld");
  return [
    ...(switchedOffBy ? [warning(switchedOffBy, `${off}, and what it switches off was not checked`)] : []),
    ...withheld.map(([message]) => warning("credentials", message)),
    ...layers.variables
      .unused()
      .map(({ name, reason }) => warning(name, `has no effect: ${reason ?? "watch reads no variable of this name"}`)),
  ];
}
