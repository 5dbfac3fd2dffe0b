// Runs the skill "gate" through the official TypeScript client, and prints what it saw as JSON.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main(url, headers) {
  const client = new Client({ name: "peer", version: "1" });
  const errors = [];
  client.onerror = (error) => errors.push(String(error));
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  await client.ping();
  const call = (name, given) => client.callTool({ name, arguments: given });
  const { tools } = await client.listTools();
  const waiting = (await call("gate")).structuredContent;
  const { run_id, question } = waiting;
  const done = await call("skillrelay_answer", { run_id, question: question.id, option: "Open" });
  const refused = await call("skillrelay_read_run", { run_id: "none" });
  console.log(JSON.stringify({ tools, waiting, done, refused, errors }));
  await client.close();
}

main(process.argv[2], JSON.parse(process.argv[3]));
