// Tries each way out with loopback.cjs loaded, and prints what happened.
// Node's own socket and resolver calls are stubs first, so nothing leaves even if the block fails.
const reached = [];
const stub = (owner, name) => {
  owner[name] = (_, target) => (reached.push(`${name} ${target}`), -111);
};
const { TCP } = process.binding("tcp_wrap");
const { UDP } = process.binding("udp_wrap");
const cares = process.binding("cares_wrap");
for (const name of ["connect", "connect6"]) stub(TCP.prototype, name);
for (const name of ["bind", "bind6", "send", "send6", "connect"]) stub(UDP.prototype, name);
for (const name of ["getaddrinfo", "getnameinfo"]) stub(cares, name);
for (const name of Object.getOwnPropertyNames(cares.ChannelWrap.prototype)) {
  if (/^(query|getHostByAddr)/.test(name)) stub(cares.ChannelWrap.prototype, name);
}
if (process.argv[2]) require(process.argv[2]);

const [dns, net] = [require("node:dns"), require("node:net")];
// Both are reserved for examples.
const [NAME, ADDRESS] = ["telemetry.invalid", "192.0.2.1"];
const failure = (start) => () => new Promise((_, fail) => start().on("error", fail));
const ways = {
  address: failure(() => net.connect(80, ADDRESS)),
  socket: failure(() => new net.Socket().connect(80, "2001:db8::1")),
  lookalike: failure(() => net.connect(80, `127.0.0.1.${NAME}`)),
  http: failure(() => require("node:http").get(`http://${ADDRESS}/`)),
  https: failure(() => require("node:https").get(`https://${NAME}/`)),
  fetch: () => fetch(`https://${NAME}/`),
  lookup: () => new Promise((_, fail) => dns.lookup(NAME, fail)),
  promise: () => dns.promises.resolveTxt(NAME),
  resolver: () => new dns.promises.Resolver().resolve4(NAME),
  imported: async () => (await import("node:dns/promises")).lookup(NAME),
  datagram: failure(() => {
    const socket = require("node:dgram").createSocket("udp4");
    socket.send("hello", 53, ADDRESS);
    return socket;
  }),
  loopback: failure(() => net.connect(80, "localhost")),
};

(async () => {
  const outcome = {};
  for (const [name, attempt] of Object.entries(ways)) {
    await (async () => attempt())().catch(() => {});
    outcome[name] = reached.splice(0);
  }
  // Without the block this would listen on every interface.
  if (!process.argv[2]) return console.log(JSON.stringify({ reached: outcome }));
  const server = net.createServer().listen(0, () => {
    console.log(JSON.stringify({ reached: outcome, listening: server.address() }));
    server.close();
  });
})();
