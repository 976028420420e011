/* node:coverage disable */
import assert from "node:assert/strict";
import { test } from "node:test";
import { format } from "../src/format.mjs";

test("format leaves out empty units", () => assert.equal(format(3605), "1h5s"));
test("format gives zero a unit", () => assert.equal(format(0), "0s"));
