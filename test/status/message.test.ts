import { expect, test } from "vitest";
import { formatOf } from "../../src/status/message.js";

test("a service is known by its host", () => {
  const hosts = ["hooks.slack.com", "discord.com", "ntfy.sh", "ntfy.example", "notdiscord.com"];
  expect(hosts.map((host) => formatOf(`https://${host}/x`))).toEqual(["slack", "discord", "ntfy", "ntfy", "json"]);
});
