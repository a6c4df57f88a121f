import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { portableSchema } from "../../src/tools/portable-schema.js";
import { readArguments, specOf } from "../../src/tools/tool.js";
import { call, making, obliging } from "../support/calls.js";
import { hosted } from "../support/hosted.js";
import { says } from "../support/mcp.js";
import { serving } from "../support/web.js";

test("on Claude, a tool with a tuple and an argument named $filter works, and the owner sees the tool's own names", async () => {
  const received = [];
  const inputSchema = {
    $filter: z.string(),
    at: z.tuple([z.number(), z.number()]),
    pages: z.array(z.object({ "page[size]": z.number() })),
  };
  // This version of the SDK writes its schemas in draft 7.
  const { url } = await serving({
    async "*"(response, request) {
      const server = new McpServer({ name: "maps", version: "1" });
      server.registerTool("mark", { inputSchema }, (args) => received.push(args) && says("Marked."));
      const transport = new StreamableHTTPServerTransport({});
      await server.connect(transport);
      await transport.handleRequest(request, response);
    },
  });
  const markAt = (at) => (request) => {
    const { required, properties } = request.body.tools.find(({ name }) => name === "s__mark").input_schema;
    return call("s__mark", { [required[0]]: "open", at, pages: [{ [properties.pages.items.required[0]]: 5 }] });
  };
  const w = await hosted("anthropic", { executor: [markAt([1, "north"]), markAt([1, 2]), obliging] });
  const args = { $filter: "open", at: [1, 2], pages: [{ "page[size]": 5 }] };

  expect((await w.run({ milestones: [making("m")], mcp: { s: { url } } })).waiting).toMatchObject([{ args }]);
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(received).toEqual([args]);
  expect((await w.results())[0]).toContain("/at/1 must be number");
});

test("a program's own tool gets aliases too, and two names never share one", () => {
  const schema = z.object({ $top: z.number().describe("How many."), "@top": z.number(), _top: z.number() });
  const tool = defineTool({ name: "list", description: "Lists.", effect: "read", schema, run: () => "" });
  const { properties } = specOf(tool).parameters;
  const names = Object.keys(properties);

  expect(names).toEqual([expect.stringMatching(/^_top_[\w-]+$/), expect.stringMatching(/^_top_[\w-]+$/), "_top"]);
  expect(properties[names[0]].description).toBe('The argument "$top". How many.');
  const args = JSON.stringify(Object.fromEntries(names.map((name, index) => [name, index])));
  expect(readArguments(tool, { name: "list", args })).toEqual({ args: { $top: 0, "@top": 1, _top: 2 } });
});

const text = { type: "string" };
const data = { default: { type: "array", items: [1], $ref: "gone", properties: { $a: 1 } } };

test.for([
  ["an open tuple", { items: [text], additionalItems: text }, { prefixItems: [text], items: text }],
  ["a closed tuple", { items: [text], additionalItems: false }, { prefixItems: [text], items: {}, maxItems: 1 }],
  ["a tuple in a union", { anyOf: [{ items: [text] }] }, { anyOf: [{ prefixItems: [text], items: {} }] }],
  ["an array that may be null", { type: ["array", "null"] }, { type: ["array", "null"], items: {} }],
  ["keywords of older drafts", { minimum: 0, exclusiveMinimum: true, required: true }, { minimum: 0 }],
  ["an unknown type", { type: "int", description: "A count." }, { description: "A count." }],
  ["a property that is no schema", { properties: { a: "string", b: text } }, { properties: { a: {}, b: text } }],
  [
    "a reference into a tuple",
    { items: [text, { $ref: "#/properties/x/items/0" }] },
    { prefixItems: [text, {}], items: {} },
  ],
  ["a default that looks like a schema", data, data],
])("the model is shown a valid form of %s", ([, own, shown]) => {
  const { parameters } = portableSchema({ type: "object", properties: { x: own } });
  expect(parameters).toEqual({ type: "object", properties: { x: shown } });
});
