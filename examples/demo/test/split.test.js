import assert from "node:assert/strict";
import test from "node:test";
import { split } from "../src/split.js";

test("an even bill splits evenly", () => assert.deepEqual(split(900, 3), [300, 300, 300]));
test("the shares add up to the bill", () => assert.deepEqual(split(1000, 3), [334, 333, 333]));
