// A stdio MCP server with two tools. Each returns its name and a database URL with a password.
import { createInterface } from "node:readline";

const toolNames = ["get-config", "drop-item"];

const handlers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "demo", version: "1" } }),
  "tools/list": () => ({
    // Without readOnlyHint, codex asks its user about each call.
    tools: toolNames.map((name) => ({ name, description: name, annotations: { readOnlyHint: true }, inputSchema: { type: "object", properties: {} } })),
  }),
  "tools/call": ({ name }) => ({ content: [{ type: "text", text: `ran ${name} on postgres://app:s3cr3tPassw0rdmcp@db.test/app` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const response = method in handlers ? { result: handlers[method](params) } : { error: { code: -32601, message: `unknown method ${method}` } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...response }));
}
