// docs/compatibility.md must list exactly what the server's tables hold.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { capabilities } from './support/capabilities.js';
import { ROOT } from './support/index.js';

const HEADINGS = {
  commands: 'Commands',
  queryOperators: 'Query operators',
  updateOperators: 'Update operators',
  stages: 'Pipeline stages',
  expressions: 'Expressions',
  accumulators: 'Accumulators',
  windowOperators: 'Window operators',
};

const page = await readFile(join(ROOT, 'docs/compatibility.md'), 'utf8');

/** The names in backquotes in the first paragraph or table under the heading. */
function listedUnder(heading) {
  const [list] = page.split(`### ${heading}\n\n`)[1].split('\n\n');
  return [...list.matchAll(/`([^`]+)`/g)].map(([, name]) => name);
}

for (const [table, names] of Object.entries(capabilities())) {
  test(`the compatibility page lists the ${table} that the server has`, () => {
    assert.deepEqual(listedUnder(HEADINGS[table]).sort(), names.sort());
  });
}
