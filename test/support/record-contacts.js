// Loaded with --import. Prints each TCP address that the process connects to.
import { writeSync } from "node:fs";
import { Socket } from "node:net";

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { port = first, host = second } = Object(first);
  if (Number(port)) writeSync(2, `contact ${host}:${port}\n`);
  return connect.apply(this, args);
};
