// Makes one write through the official TypeScript client, and prints its result or its error's code.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main(url, headers, timeout) {
  const client = new Client({ name: "peer", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  await client.listTools();
  const call = { name: "tracker_create_issue", arguments: { title: "A" } };
  const seen = await client.callTool(call, undefined, { timeout }).catch(({ code }) => ({ code }));
  console.log(JSON.stringify(seen));
  await client.close();
}

main(process.argv[2], JSON.parse(process.argv[3]), Number(process.argv[4]));
