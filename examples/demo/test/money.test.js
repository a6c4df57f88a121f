import assert from "node:assert/strict";
import test from "node:test";
import { toCents } from "../src/money.js";

test("19.99 loses no cent", () => assert.equal(toCents("19.99"), 1999));
test("thousands separators are read", () => assert.equal(toCents("1,204.50"), 120450));
