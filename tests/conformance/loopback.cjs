// Preloaded into the suite, whose servers would otherwise listen on every interface.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  const hostless = typeof port === "number" && typeof rest[0] !== "string";
  return listen.call(this, port, ...(hostless ? ["127.0.0.1"] : []), ...rest);
};
