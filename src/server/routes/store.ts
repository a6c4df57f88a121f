import type { Item } from "@langchain/langgraph-checkpoint";
import { Hono } from "hono";
import { z } from "zod";
import { Store } from "../../db/store.js";
import { anyObject } from "../../job/fields.js";
import { type Backend, bodyAs, paging, readAs } from "../backend.js";

const labels = z.array(z.string().regex(/^[^.]+$/, "a label is not empty, and has no period")).max(20);
const itemKey = z.object({ namespace: labels.min(1), key: z.string() });

const described = ({ createdAt, updatedAt, ...item }: Item) => ({
  ...item,
  created_at: createdAt,
  updated_at: updatedAt,
});

/** LangGraph's own store routes are tied to its JSON file. */
export function storeRoutes({ db }: Backend): Hono {
  const store = new Store(db.query);
  return new Hono()
    .put("/store/items", async (c) => {
      const ttl = z.undefined("items do not expire here").optional();
      const { namespace, key, value } = await bodyAs(itemKey.extend({ value: anyObject, ttl }), c.req);
      await store.batch([{ namespace, key, value }]);
      return c.body(null, 204);
    })
    .get("/store/items", async (c) => {
      const { namespace, key } = readAs(itemKey, { ...c.req.query(), namespace: c.req.query("namespace")?.split(".") });
      const item = await store.get(namespace, key);
      return c.json(item && described(item));
    })
    .delete("/store/items", async (c) => {
      const { namespace, key } = await bodyAs(itemKey, c.req);
      await store.delete(namespace, key);
      return c.body(null, 204);
    })
    .post("/store/items/search", async (c) => {
      const schema = paging.extend({
        namespace_prefix: labels,
        filter: anyObject.optional(),
        query: z.string().max(2000).optional(),
      });
      const { namespace_prefix, ...options } = await bodyAs(schema, c.req);
      return c.json({ items: (await store.search(namespace_prefix, options)).map(described) });
    })
    .post("/store/namespaces", async (c) => {
      const schema = paging.extend({
        prefix: labels.optional(),
        suffix: labels.optional(),
        max_depth: z.int().min(1).max(20).optional(),
      });
      const { max_depth, ...options } = await bodyAs(schema, c.req);
      return c.json({ namespaces: await store.listNamespaces({ ...options, maxDepth: max_depth }) });
    });
}
