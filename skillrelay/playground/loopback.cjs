// Keeps somebody else's Node program on this machine: node --require loopback.cjs PROGRAM
//
// Its servers listen on 127.0.0.1, or on the Unix socket that LOOPBACK_SOCKET names. A connection
// to anywhere but loopback, a DNS query and a datagram fail, and are named on stderr.
// This stops a program's telemetry. It is no sandbox for a hostile one.
const dgram = require("node:dgram");
const dns = require("node:dns");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");

const OWN = { localhost: "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1" };
const own = (host) => (Object.hasOwn(OWN, host) ? OWN[host] : undefined);

function refusal(what) {
  process.stderr.write(`Kept on this machine: refused ${what}\n`);
  return Object.assign(new Error(`Refused ${what}`), { code: "EACCES" });
}

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (...given) {
  const path = process.env.LOOPBACK_SOCKET;
  const where = path ? { path } : { port: Number(given[0]?.port ?? given[0]), host: "127.0.0.1" };
  return listen.call(this, where, given.find((one) => typeof one === "function"));
};

// HTTP, TLS, fetch and WebSocket all come through here.
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...given) {
  const [options, connected] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
  const host = own(options.host || "localhost");
  if (options.path || host) return connect.call(this, { ...options, host }, connected);
  // As with a real failure, the caller has time to add its handler and to write.
  this.connecting = true;
  const error = refusal(`a connection to ${options.host}`);
  setImmediate(() => this.destroy(error));
  return this;
};

for (const api of [dns, dns.Resolver.prototype, dns.promises, dns.promises.Resolver.prototype]) {
  for (const name of Object.getOwnPropertyNames(api)) {
    if (!/^(lookup|resolve|reverse)/.test(name)) continue;
    const ask = api[name];
    api[name] = function (host, ...rest) {
      // An address is its own answer, so no query is made.
      if (name === "lookup" && own(host)) return ask.call(this, own(host), ...rest);
      const [error, done] = [refusal(`a look-up of ${host}`), rest.at(-1)];
      return typeof done === "function" ? process.nextTick(done, error) : Promise.reject(error);
    };
  }
}

for (const name of ["bind", "connect", "send"]) {
  dgram.Socket.prototype[name] = () => {
    throw refusal("a datagram");
  };
}

syncBuiltinESMExports();
