// Preloaded into the suite, whose servers would otherwise listen on every interface.
const dns = require("node:dns");
const { Server } = require("node:net");

const { listen } = Server.prototype;
const { lookup } = dns;

Server.prototype.listen = function (port, ...rest) {
  if (typeof port !== "number" || typeof rest[0] === "string") return listen.call(this, port, ...rest);
  // The suite reads the port at once, so the bind must not wait for a look-up.
  dns.lookup = (address, options, found) => found(null, [{ address, family: 4 }]);
  try {
    return listen.call(this, port, "127.0.0.1", ...rest);
  } finally {
    dns.lookup = lookup;
  }
};
