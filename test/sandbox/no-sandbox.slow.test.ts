import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { making, obliging, plan, shell } from "../support/calls.js";
import { scratch, world } from "../support/world.js";

const milestones = [making("m")];
const SCRIPTED = { env: { LONGHAUL_SCRIPTED_MODEL: "1" } };

/** A machine with no sandbox, whose model counts as a real one. */
function bareWorld(script) {
  const bin = scratch();
  for (const program of ["git", "sh", "bash", "cp", "sync"])
    symlinkSync(execaSync("sh", ["-c", `command -v ${program}`]).stdout, join(bin, program));
  return world(script, {}, { PATH: bin, LONGHAUL_SCRIPTED_MODEL: undefined });
}

test("without a sandbox, `run` exits 2 before it makes a thread, and --no-sandbox runs and is in the report", async () => {
  const w = await bareWorld({ executor: obliging });
  const refused = await w.cli(w.runArgs({ milestones }));
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("add --no-sandbox") });
  if (process.platform === "linux") expect(refused.stderr).toContain("sudo apt install bubblewrap");
  await expect(w.longhaul.status(w.name)).rejects.toThrow(w.name);

  expect((await w.cli([...w.runArgs({ milestones }), "--no-sandbox"])).exitCode).toBe(0);
  expect(await w.report()).toContain("Commands ran without a sandbox, as the job turned it off.");
});

test("a thread that ran without a sandbox stops at its resume, and goes on after the amendment that the stop names", async () => {
  const w = await bareWorld({ executor: [shell("true"), obliging] });
  await w.cli(w.runArgs({ milestones, budget: { steps: 1 } }), SCRIPTED);
  const stopped = await w.resume({ budget: { steps: 9 } });
  expect(stopped).toMatchObject({
    status: "failed",
    reason: expect.stringContaining("`tools.shell.sandbox: off`"),
  });
  expect((await w.cli(["status", w.name])).stdout).toContain(`longhaul amend ${w.name} --no-sandbox`);
  expect(w.model.requests).toHaveLength(1);

  await w.cli(["amend", w.name, "--no-sandbox"]);
  expect((await w.resume()).status).toBe("complete");
  expect(await w.report()).toMatch(/Commands ran without a sandbox, as \S+ is not installed/);
});

test("`continue` and `verify` need the flag too, and a model that had no shell gets none by it", async () => {
  const w = await bareWorld({ planner: [plan([making("n")])], executor: obliging });
  await w.cli(w.runArgs({ milestones, tools: { shell: false } }), SCRIPTED);
  await expect(w.longhaul.verify(w.name)).rejects.toThrow("--no-sandbox");
  expect((await w.cli(["verify", w.name, "--no-sandbox"])).exitCode).toBe(0);

  const followUp = ["continue", w.name, "Make n.", "--name", `${w.name}-2`, "--yes"];
  expect((await w.cli(followUp)).exitCode).toBe(2);
  await expect(w.longhaul.status(`${w.name}-2`)).rejects.toThrow(w.name);
  expect((await w.cli([...followUp, "--no-sandbox"])).exitCode).toBe(0);
  expect(
    w
      .asked("executor")
      .at(-1)
      .body.tools.map((tool) => tool.function.name),
  ).not.toContain("shell");
});
