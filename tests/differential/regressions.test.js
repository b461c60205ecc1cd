// Each row of regressions.jsonl is a case where Ebb once differed from mongod, with the answer recorded from mongod.
// A row whose name says that mongod differs has the true answer instead; docs/compatibility.md lists those differences.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { sharedServer } from '../e2e/support/index.js';
import { parse, show } from './notation.js';
import { Target } from './target.js';

const rows = (await readFile(new URL('regressions.jsonl', import.meta.url), 'utf8')).trim().split('\n').map(parse);
const target = new Target(await sharedServer(), { indexed: true, validates: true });

for (const row of rows) {
  test(row.name, async () => {
    assert.equal(show(await target.answer(row)), show(row.expected));
  });
}
