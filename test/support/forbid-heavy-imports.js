// Loaded with --import. Makes importing the graph or the database an error.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

export function resolve(specifier, context, next) {
  if (/^(@langchain\/|@electric-sql\/|pg$)/.test(specifier)) throw new Error(`Too heavy: ${specifier}`);
  return next(specifier, context);
}
