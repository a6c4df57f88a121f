import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { obliging, shell } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";

test("a checkout has the owner's .env, and not their private key", async () => {
  const { privateKey } = generateKeyPairSync("ed25519", { privateKeyEncoding: { type: "pkcs8", format: "pem" } });
  const w = await ownersWorld(
    { executor: [shell("ls -A"), obliging] },
    { ".env": "TOKEN=s3cr3t-value", id_deploy: privateKey },
  );
  expect((await w.run({ milestones })).status).toBe("complete");
  expect([(await w.results())[0], w.read("id_deploy")]).toEqual(["Exit code 0\n.env", privateKey]);
});
