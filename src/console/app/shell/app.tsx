// The shell: the address chooses a page, which is shown once there is a bearer to read it with.
import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { DeliveryPage } from "../delivery/page.js";
import { useListener } from "../hooks.js";
import { OverviewPage } from "../overview/page.js";
import { QuarantinePage } from "../quarantine/page.js";
import { currentRoute, type Route } from "../route.js";
import { RunPage } from "../run/page.js";
import { RunsPage } from "../runs/page.js";
import { passIn, session } from "../session.js";
import { Empty } from "../ui/parts.js";
import { SignIn } from "./sign-in.js";
import { TopBar } from "./top-bar.js";

/** Takes a link's pass out of the address, so that it stays in no history. */
function arrive(): Route {
  const pass = passIn(location.hash);
  if (pass) void session.offer(pass);
  if (!location.hash.startsWith("#/")) history.replaceState(null, "", "#/");
  return currentRoute();
}

function Page({ route }: { route: Route }): VNode {
  const { path, query } = route;
  const [fault] = useErrorBoundary(reportError);
  if (fault) return <Empty title="This page cannot be shown">{String(fault)}. Reload it to try again.</Empty>;
  if (path === "") return <OverviewPage query={query} />;
  if (path === "runs") return <RunsPage query={query} />;
  if (path.startsWith("runs/")) return <RunPage id={path.slice("runs/".length)} query={query} />;
  if (path === "quarantine") return <QuarantinePage />;
  if (path === "status") return <DeliveryPage />;
  return (
    <Empty title="No such page">
      Begin at the <a href="#/">overview</a>.
    </Empty>
  );
}

export function App(): VNode {
  const [route, setRoute] = useState(arrive);
  const [, setBearer] = useState(session.bearer);
  const main = useRef<HTMLElement>(null);
  const hasBearer = session.bearer !== null;
  useListener(window, "hashchange", () => setRoute(arrive()));
  useListener(session, "change", () => setBearer(session.bearer));
  // Keys scroll the page at once, unless it has put the focus somewhere of its own.
  useLayoutEffect(() => {
    if (!main.current!.contains(document.activeElement)) main.current!.focus();
  }, [route.path, hasBearer]);
  return (
    <>
      <TopBar route={route} />
      <main key={route.path} ref={main} tabIndex={-1}>
        {hasBearer ? <Page route={route} /> : <SignIn />}
      </main>
    </>
  );
}
