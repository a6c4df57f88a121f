import { expect, test } from "vitest";
import { httpError, making, obliging, read } from "../support/calls.js";
import { world } from "../support/world.js";

const milestones = [making("m")];

test("a key that expires at step 49 blocks the thread, and a new one resumes at step 49", async () => {
  const executor = (request) => {
    if (request.index >= 48 && request.headers.authorization !== "Bearer new-key") return httpError(401, "Key expired");
    return request.index < 48 ? read(`missing-${request.index}`) : obliging(request);
  };
  const w = await world({ executor }, {}, { OPENAI_API_KEY: "old-key" });
  expect(await w.run({ milestones })).toMatchObject({ status: "blocked", steps: 48 });

  const { exitCode, stdout } = await w.cli(["resume", w.name, "--json"], { env: { OPENAI_API_KEY: "new-key" } });
  expect([exitCode, JSON.parse(stdout).steps]).toEqual([0, 49]);
  expect(w.model.requests[49].body).toEqual(w.model.requests[48].body);
});
