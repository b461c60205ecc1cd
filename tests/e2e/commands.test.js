// Commands at the edges of their options, with the answers that mongod 8.3 gave. In the files of recorded/, a row with
// `test` starts a test on an empty database, and the rows after it are its steps.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { parse, show } from '../differential/notation.js';
import { answer } from './support/answers.js';
import { sharedServer } from './support/index.js';

const server = await sharedServer();
const folder = new URL('recorded/', import.meta.url);
const lines = readdirSync(folder).flatMap((name) => readFileSync(new URL(name, folder), 'utf8').trim().split('\n'));

const cases = [];
for (const row of lines.map(parse)) {
  if ('test' in row) {
    cases.push({ name: row.test, steps: [] });
  } else {
    cases.at(-1).steps.push(row);
  }
}

for (const { name, steps } of cases) {
  test(name, async () => {
    const db = server.freshDb();
    for (const step of steps) {
      const actual = show(await answer(db, step.command));
      const expected = show(step.answer);
      assert.equal(actual, expected, `${show(step.command)}\ngave     ${actual}\nand not  ${expected}`);
    }
  });
}
