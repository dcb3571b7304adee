import type { TargetedSubmitEvent, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useTitle } from "../hooks.js";
import { passIn, session } from "../session.js";

export function SignIn(): VNode {
  const field = useRef<HTMLInputElement>(null);
  useTitle("Sign in");
  useLayoutEffect(() => field.current!.focus(), []);
  const submit = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const { value } = field.current!;
    void session.offer(passIn(value) ?? value.trim());
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <h1>Sign in</h1>
      {session.refused && (
        <p class="bad" role="alert">
          That token was refused, or the link has expired.
        </p>
      )}
      <p>
        Open the link that <code>touba-otel status</code> prints, or paste it here. The API token works too.
      </p>
      <label>
        Link or token
        <input ref={field} type="password" required autocomplete="off" pattern="[ -~]+" />
      </label>
      <button class="primary">Sign in</button>
    </form>
  );
}
