// A stdio server whose tools each return the "output" in their _meta as structured content.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import tools from "./testdata/structured_tools.json" with { type: "json" };

const server = new Server({ name: "structured", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => ({
  content: [],
  structuredContent: tools.find((tool) => tool.name === params.name)._meta.output,
}));
await server.connect(new StdioServerTransport());
