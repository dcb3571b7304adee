import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { stateDirOf } from "../config/state-dir.js";
import { mcpServer } from "../mcp/server.js";

/** Serves until standard input ends. */
export async function run(layers: Layers): Promise<number> {
  await mcpServer(stateDirOf(layers), (await readSettings(layers)).mappings).connect(new StdioServerTransport());
  return 0;
}
