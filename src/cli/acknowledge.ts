import type { Layers } from "../config/layers.js";
import { stateDirOf } from "../config/state-dir.js";
import { lossMessage } from "../query/problems.js";
import { StateClient } from "../query/state-client.js";
import { printable } from "../text.js";
import { print } from "./terminal.js";

/** The command prints what it acknowledges, which may be more than the operator has seen. */
export function run(layers: Layers): Promise<number> {
  return StateClient.with(stateDirOf(layers), ({ store }) => {
    const losses = store.losses.acknowledge();
    for (const loss of losses) print(printable(`acknowledged: ${lossMessage(loss)}`));
    if (!losses.length) print("no loss is on record");
    return 0;
  });
}
