import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { stateDirOf } from "../config/state-dir.js";
import { mcpServer } from "../mcp/server.js";

/** Serves until standard input ends. */
export async function run(layers: Layers): Promise<number> {
  // A folder that is given and cannot be used is refused at once. A default one may come to exist later.
  if (layers.setting("state-dir")) stateDirOf(layers);
  await mcpServer(() => stateDirOf(layers), (await readSettings(layers)).mappings).connect(new StdioServerTransport());
  return 0;
}
