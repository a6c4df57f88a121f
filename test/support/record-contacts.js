// Loaded with --import. Prints each TCP address that the process connects to, and each provider package that it loads.
import { writeSync } from "node:fs";
import { register } from "node:module";
import { Socket } from "node:net";
import { isMainThread } from "node:worker_threads";

if (isMainThread) {
  register(import.meta.url);
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...args) {
    const [first, second] = args.flat();
    const { port = first, host = second } = Object(first);
    if (Number(port)) writeSync(2, `contact ${host}:${port}\n`);
    return connect.apply(this, args);
  };
}

export function resolve(specifier, context, next) {
  if (/^@langchain\/(openai|anthropic|google|ollama)$/.test(specifier)) writeSync(2, `package ${specifier}\n`);
  return next(specifier, context);
}
