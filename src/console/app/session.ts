// The bearer, which is a link's pass or the token. It is kept for this tab alone, so that none outlives the browser.
// A tab without one asks the console's other tabs, and signing out is passed on to them in the same way.
import { apiClient } from "./api.js";

const BEARER_KEY = "touba-otel.bearer";

type Message = { type: "wanted" } | { type: "offered"; bearer: string } | { type: "signed out" };

/** The pass in a link that `status` printed. */
export const passIn = (link: string): string | undefined => /#pass=([\w.]*)/.exec(link)?.[1];

const expiryOf = (bearer: string): number => Number(/^pass\.(\d+)\./.exec(bearer)?.[1] ?? Infinity);

const isAccepted = (bearer: string): Promise<boolean> => apiClient(bearer)("changes").then(Boolean, () => false);

class Session extends EventTarget {
  bearer = sessionStorage.getItem(BEARER_KEY);
  /** The bearer that the daemon refused last, until one is signed out of. */
  refused: string | undefined;
  readonly #tabs = new BroadcastChannel("touba-otel.session");

  constructor() {
    super();
    this.#tabs.addEventListener("message", ({ data }) => this.#hear(data));
    if (!this.bearer) this.#tell({ type: "wanted" });
  }

  /** An old link must not replace a bearer that works, so with two the daemon is asked about them. */
  async offer(bearer: string): Promise<void> {
    const held = this.bearer;
    if (held) {
      if (held === bearer || !(await isAccepted(bearer))) return;
      if (expiryOf(bearer) <= expiryOf(held) && (await isAccepted(held))) return;
    }
    this.#keep(bearer);
  }

  noteRefusal(bearer: string): void {
    if (bearer !== this.bearer) return;
    this.refused = bearer;
    this.#keep(null);
    this.#tell({ type: "wanted" });
  }

  signOut(): void {
    this.#hear({ type: "signed out" });
    this.#tell({ type: "signed out" });
  }

  #hear(message: Message): void {
    switch (message.type) {
      case "wanted":
        return void (this.bearer && this.#tell({ type: "offered", bearer: this.bearer }));
      case "offered":
        return void (message.bearer !== this.refused && this.offer(message.bearer));
      case "signed out":
        this.refused = undefined;
        return this.#keep(null);
    }
  }

  #tell(message: Message): void {
    this.#tabs.postMessage(message);
  }

  #keep(bearer: string | null): void {
    this.bearer = bearer;
    if (bearer) sessionStorage.setItem(BEARER_KEY, bearer);
    else sessionStorage.removeItem(BEARER_KEY);
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();
