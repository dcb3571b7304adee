import { apiClient, ApiError, type Get, hasBearer, keepBearer, passIn } from "./api.js";
import { button, fill, h } from "./dom.js";

const HEADLINES: Record<string, string> = {
  not_found: "This run is not retained",
  invalid_request: "The request was refused",
  store_busy: "The store is busy",
  store_corrupt: "The store is damaged",
  unreachable: "No connection",
};

function signInForm(retry: () => void): HTMLElement {
  const field = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  const form = h(
    "form",
    { class: "card sign-in" },
    h("h2", {}, "Sign in"),
    hasBearer() && h("p", { class: "bad", role: "alert" }, "That token was refused, or the link has expired."),
    h(
      "p",
      {},
      "Open the link that ",
      h("code", {}, "touba-otel status"),
      " prints, or paste it here. The API token works too.",
    ),
    h("label", {}, "Link or token", field),
    h("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    keepBearer(passIn(field.value) ?? field.value.trim());
    retry();
  });
  return form;
}

function failureNotice({ kind, message }: ApiError, retry: () => void): HTMLElement {
  const explanation =
    kind === "not_found"
      ? h(
          "span",
          {},
          "It was never received, not stored, has expired, or was refused and is in the ",
          h("a", { href: "#/quarantine" }, "quarantine"),
          ".",
        )
      : h("span", {}, `${kind}: ${message}`);
  const headline = h("strong", {}, HEADLINES[kind] ?? "The read failed");
  return h("div", { class: "notice bad", role: "alert" }, headline, explanation, button("Try again", retry));
}

/** A view's reads, and the place where their progress and failure show. A new read aborts the one before it. */
export class Loader {
  readonly element = h("div", { class: "reading" });
  #current: AbortController | undefined;
  #retryIfDenied: (() => void) | undefined;

  async start(work: (get: Get) => Promise<void>): Promise<void> {
    this.stop();
    const { signal } = (this.#current = new AbortController());
    this.progress("Loading…");
    try {
      await work(apiClient(signal));
      if (!signal.aborted) fill(this.element);
    } catch (error) {
      if (signal.aborted) return;
      const failure = error instanceof ApiError ? error : new ApiError("console_fault", String(error));
      const retry = (): void => void this.start(work);
      if (failure.kind === "unauthorized") this.#retryIfDenied = retry;
      fill(this.element, this.#retryIfDenied ? signInForm(retry) : failureNotice(failure, retry));
      this.element.querySelector("input")?.focus();
    }
  }

  /** Repeats a read that lacked a token, since the user may have signed in on another page. */
  retryIfDenied(): void {
    this.#retryIfDenied?.();
  }

  progress(...children: (string | Node)[]): void {
    fill(this.element, h("div", { class: "notice busy", role: "status" }, ...children));
  }

  stop(): void {
    this.#current?.abort();
    this.#retryIfDenied = undefined;
    fill(this.element);
  }
}
