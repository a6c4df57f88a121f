import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

/*
 * LangGraph's server exports only `startServer`, which opens its own port, answers CORS before any code of ours,
 * mounts a route that empties the database, and runs its own worker loop. So its routers and its streaming are
 * loaded one by one. They are not public: the package is pinned exactly, and test/server drives them with the SDKs.
 */

export const manifest = createRequire(import.meta.url).resolve("@langchain/langgraph-api/package.json");

/** @param path Under the package's `dist`. */
export const upstream = <Module>(path: string): Promise<Module> =>
  import(new URL(`dist/${path}.mjs`, pathToFileURL(manifest)).href);

export const { serialiseAsDict } = await upstream<{ serialiseAsDict(value: unknown): string }>("utils/serde");
