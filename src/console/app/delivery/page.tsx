import type { VNode } from "preact";
import type { Status } from "../../../query/status.js";
import { inWords } from "../format.js";
import { useTitle } from "../hooks.js";
import { useLive } from "../live.js";
import { Frame } from "../ui/frame.js";
import { Notice } from "../ui/parts.js";
import { Counters, DaemonFacts, Sources } from "./cards.js";
import { Destinations } from "./destinations.js";

/** The daemon's messages put commands between backticks. */
const withCommands = (message: string): (VNode | string)[] =>
  message.split("`").map((part, nth) => (nth % 2 ? <code>{part}</code> : part));

function Verdict({ status: { ok, problems, switched_off_by: off }, isOld }: { status: Status; isOld: boolean }): VNode {
  return (
    <>
      {off !== null && (
        <Notice tone="warn" title="Export is switched off">
          {off} is set, so no span is sent over the network.
        </Notice>
      )}
      {ok && !off && !isOld && (
        <Notice tone="good" title="All is well">
          The daemon reports no problem.
        </Notice>
      )}
      {problems.map(({ code, message }) => (
        <Notice tone="warn" title={inWords(code)}>
          <span>{withCommands(message)}</span>
          <code class="muted">{code}</code>
        </Notice>
      ))}
    </>
  );
}

export function DeliveryPage(): VNode {
  useTitle("Delivery");
  const live = useLive<Status>("status", { read: (get) => get("status"), isDue: () => true });
  const { data: status, failure } = live;
  return (
    <Frame live={live} heading={<h1>Delivery</h1>}>
      {status && (
        <>
          <Verdict status={status} isOld={!!failure} />
          <Destinations status={status} isOld={!!failure} />
          <div class="columns">
            <Sources status={status} />
            <Counters status={status} />
            <DaemonFacts status={status} />
          </div>
        </>
      )}
    </Frame>
  );
}
