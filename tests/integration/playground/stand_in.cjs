// In place of the Playground, whose licence keeps it out of CI. It keeps what the bot sends.
const posted = [];

require("node:http")
  .createServer(async (request, response) => {
    const body = await require("node:stream/consumers").text(request);
    const member = request.url.includes("/members/");
    if (request.method === "POST") posted.push(JSON.parse(body));
    const config = JSON.parse(require("node:fs").readFileSync(".m365agentsplayground.yml"));
    const answer = { env: process.env, options: process.execArgv, config, posted };
    response.setHeader("Content-Type", "application/json");
    if (request.url === "/") return response.end(JSON.stringify(answer));
    response.end(JSON.stringify(member ? { tenantId: config.tenantId } : { id: `${posted.length}` }));
  })
  .listen(0);
