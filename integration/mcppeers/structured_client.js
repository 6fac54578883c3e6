// node structured_client.js (URL | COMMAND...) calls each tool of a server, and prints the
// results by tool name. The SDK throws if one does not match its tool's output schema.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "mcppeers", version: "1.0.0" });
await client.connect(
  command.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(command))
    : new StdioClientTransport({ command, args, env: process.env }),
);
const { tools } = await client.listTools();
const results = {};
for (const { name } of tools) {
  results[name] = await client.callTool({ name, arguments: {} });
}
await client.close();
console.log(JSON.stringify(results));
