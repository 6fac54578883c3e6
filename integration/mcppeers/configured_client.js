// node configured_client.js FILE MODE connects to every server in a client's "mcpServers" file.
// MODE is the SDK's version negotiation: legacy or auto. Each line of standard input is a JSON
// request for one server, and each line of standard output is the JSON response.
import { readFile } from "node:fs/promises";
import process from "node:process";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [configPath, mode] = process.argv.slice(2);

// A Connection is one server's client, with the messages that it has received.
class Connection {
  #client;
  #messages = [];
  #prompts = [];
  #elicitationAction;
  #listChangeCount = 0;

  async connect(parameters) {
    this.#client = new Client(
      { name: "mcppeers", version: "1.0.0" },
      {
        capabilities: { elicitation: { form: {} } },
        versionNegotiation: { mode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => this.#listChangeCount++ } },
      },
    );
    // The SDK would otherwise ignore output that violates the protocol.
    this.#client.onerror = (error) => {
      console.error(error);
      process.exitCode = 1;
    };
    this.#client.setRequestHandler("elicitation/create", ({ params }) => this.#respondToElicitation(params));
    const transport = new StdioClientTransport(parameters);
    await this.#client.connect(transport);
    const handleMessage = transport.onmessage;
    transport.onmessage = (message, extra) => {
      this.#messages.push(message);
      handleMessage(message, extra);
    };
  }

  // Accepting selects every checkbox of the form.
  #respondToElicitation({ message, requestedSchema }) {
    this.#prompts.push(message);
    if (this.#elicitationAction !== "accept") {
      return { action: "decline" };
    }
    const content = Object.fromEntries(Object.keys(requestedSchema.properties).map((name) => [name, true]));
    return { action: "accept", content };
  }

  async listTools() {
    return this.#client.listTools(undefined, { cacheMode: "refresh" });
  }

  async callTool({ call, elicitationAction }) {
    this.#elicitationAction = elicitationAction;
    this.#prompts = [];
    const result = await this.#client.callTool(call);
    return { ...result, prompts: this.#prompts };
  }

  getStatus() {
    return {
      revision: this.#client.getNegotiatedProtocolVersion(),
      listChangeCount: this.#listChangeCount,
      messages: this.#messages,
    };
  }

  async close() {
    await this.#client.close();
  }
}

const { mcpServers } = JSON.parse(await readFile(configPath, "utf8"));
const connections = new Map();
for (const [name, parameters] of Object.entries(mcpServers)) {
  const connection = new Connection();
  await connection.connect(parameters);
  connections.set(name, connection);
}
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(await connections.get(request.server)[request.method](request)));
}
for (const connection of connections.values()) {
  await connection.close();
}
