import { expect, test } from "vitest";
import { exchanges } from "../../src/db/embedded/wire.js";

test("exchanges are the same however the bytes arrive", async () => {
  const message = (type, body) =>
    Buffer.concat([Buffer.from(type), Buffer.from([0, 0, 0, body.length + 4]), Buffer.from(body)]);
  const whole = [
    message("", "hello"),
    Buffer.concat([message("P", "SQ"), message("B", ""), message("S", "")]),
    message("Q", "X"),
  ];
  const bytes = Buffer.concat([...whole, message("P", "unfinished"), message("X", "")]);
  for (let size = 1; size <= bytes.length; size++) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
      bytes.subarray(index * size, (index + 1) * size),
    );
    const found = [];
    for await (const exchange of exchanges(chunks)) found.push(exchange);
    expect(found).toEqual(whole);
  }
});
