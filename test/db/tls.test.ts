import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { runs } from "../support/processes.js";
import { database, needs, scratch } from "../support/world.js";

test("a self-signed certificate gets one line that says what to add, and adding it gets past the certificate", async (context) => {
  needs(context, await runs("openssl", "version"), "openssl");
  const [key, cert] = ["key", "cert"].map((name) => join(scratch(), name));
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  await execa("openssl", ["req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", cert, ...subject]);
  // Only the start of Postgres's protocol: it agrees to TLS, and then notes who is logging in.
  const logins = [];
  const server = createServer((socket) =>
    socket.once("data", () => {
      socket.write("S");
      const secure = new TLSSocket(socket, { isServer: true, key: readFileSync(key), cert: readFileSync(cert) });
      secure.on("error", () => {}).once("data", (startup) => logins.push(String(startup)) && secure.destroy());
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const warnings = vi.spyOn(process, "emitWarning");
  const connect = (query) =>
    database({ LONGHAUL_DATABASE_URL: `postgres://ann@localhost:${server.address().port}/db?${query}` }).check();

  await expect(connect("sslmode=require")).rejects.toThrow(/^.*not trusted.*sslrootcert=FILE.*sslmode=no-verify.*$/);
  expect([logins, warnings.mock.calls]).toEqual([[], []]);
  for (const added of ["sslmode=no-verify", `sslmode=require&sslrootcert=${cert}`])
    await expect(connect(added)).rejects.toThrow("Connection terminated");
  expect(logins).toEqual(Array(2).fill(expect.stringContaining("ann")));
});
