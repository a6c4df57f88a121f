import { randomBytes } from "node:crypto";
import sharp from "sharp";
import { expect, test } from "vitest";
import { httpError, making, obliging, read } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";
import { picturesSent, png } from "../support/web.js";
import { database, world } from "../support/world.js";

const milestones = [making("m")];
const shot = await png(800, 600);

test("a picture reaches the model as one, is scaled down or refused if too large, and is in no checkpoint or log", async () => {
  const noise = sharp(randomBytes(2000 * 1000 * 3), { raw: { width: 2000, height: 1000, channels: 3 } });
  const files = {
    "shot.png": shot,
    "photo.png": await noise.png({ compressionLevel: 0 }).toBuffer(),
    "cut.png": shot.subarray(0, 200),
  };
  const w = await world({ executor: [Object.keys(files).map((path) => read(path)), obliging] }, files);
  const { thread } = await w.run({ milestones });

  const [first, second, ...others] = picturesSent(w.asked("executor")[1]);
  expect([first, others]).toEqual([shot, []]);
  expect(await sharp(second).metadata()).toMatchObject({ width: 1568, height: 784 });
  expect(second.length).toBeLessThan(720_000);
  expect((await w.results()).slice(0, 3)).toEqual([
    expect.stringMatching(/^shot.png is a picture \(image\/png, \d+ KB\).\n\[Picture: 800×600.\]$/),
    expect.stringContaining("1568×784, scaled down from 2000×1000"),
    expect.stringContaining("A picture of 200 bytes is not shown"),
  ]);
  const [{ most }] = await database().query(
    `select greatest((select max(length(blob)) from longhaul.checkpoint_blobs where thread_id = $1),
       (select max(length(body)) from longhaul.transcript where thread_id = $1)) as most`,
    [thread],
  );
  expect(most).toBeLessThan(shot.length);
});

test("a picture is reserved by its pixels: a budget that cannot cover it halts before the call", async () => {
  const w = await world({ executor: [read("shot.png"), obliging] }, { "shot.png": await png(1568, 1568) });
  expect((await w.run({ milestones, budget: { tokens: 9000 } })).status).toBe("halted");
  expect(w.model.requests).toHaveLength(1);
  expect((await w.resume({ budget: { tokens: 16_000 } })).status).toBe("complete");
  expect(picturesSent(w.asked("executor")[1])).toHaveLength(1);
});

test("a compaction drops the pictures that the model has seen, and many pictures bring one about", async () => {
  const six = (from) => Array.from({ length: 6 }, (_, index) => read(`${from + index}.png`));
  const files = {};
  for (let index = 0; index < 18; index++) files[`${index}.png`] = await png(index + 1, 1);
  const w = await world({ executor: [six(0), six(6), six(12), obliging] }, files);
  await w.run({ milestones });
  expect(w.asked("executor").map((request) => picturesSent(request).length)).toEqual([0, 6, 12, 6]);
});

test.for([
  ["is said to have no vision", false, undefined, 0],
  ["refuses a picture", undefined, httpError(400, "unknown variant, expected `text`"), 1],
  ["fails at a picture", undefined, httpError(500, "image input is not supported"), 1],
])("a model that %s is told what the file is, and gets no more", async ([, vision, refusal, tries]) => {
  const steps = [read("shot.png"), read("shot.png")];
  const executor = (request) => (picturesSent(request).length > 0 ? refusal : (steps.shift() ?? obliging(request)));
  const w = await world({ executor }, { "shot.png": shot });
  expect((await w.run({ milestones, models: { default: { vision } } })).status).toBe("complete");

  expect(w.asked("executor").filter((request) => picturesSent(request).length > 0)).toHaveLength(tries);
  expect(w.asked("executor").at(-1).latest).toMatch(
    /is a picture \(image\/png.*800×600.*You are not shown the picture/s,
  );
  expect((await w.logs("notice")).filter(({ text }) => text.includes("refused a picture"))).toHaveLength(tries);
});

test.for(PROTOCOLS)("a picture follows its result over %s, in this prompt and the next", async (protocol) => {
  const executor = [[read("shot.png"), read("a")], read("a"), obliging];
  const w = await hosted(protocol, { executor }, { files: { "shot.png": shot, a: "text" } });
  expect((await w.run({ milestones })).status).toBe("complete");
  const copies = ({ body }) => JSON.stringify(body).split(shot.toString("base64")).length - 1;
  expect(w.asked("executor").map(copies)).toEqual([0, 1, 1]);
});
