// Runs a job from code. The model is scripted, so this needs no key.
import { Longhaul } from "longhaul";
import { scriptedModel } from "longhaul/testing";

const model = await scriptedModel({
  executor: [
    { name: "write_file", args: { path: "hello.txt", content: "Hello" } },
    { name: "finish_milestone", args: { summary: "Written." } },
  ],
});
const longhaul = new Longhaul({ env: { ...process.env, ...model.env } });

// With no workspace given, the thread gets a private, empty one.
const { status } = await longhaul.run({
  goal: "Say hello in hello.txt.",
  milestones: [{ id: "hello", checks: [{ file: "hello.txt", contains: "Hello" }] }],
});
console.log(status);

await longhaul.close();
await model.close();
