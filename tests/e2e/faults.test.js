// A short fault run. ./dev faults makes a long one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { run } from './support/index.js';

// This seed begins by cutting the primary off, so even a slow machine gets to a partition.
test('a replica set keeps its guarantees through 20 seconds of faults', async (t) => {
  const output = await run(process.execPath, ['tests/faults/main.js', '--seconds', '20', '--seed', '1941']);
  t.diagnostic(output);
  assert.match(output, /all members are alike/);
  await t.test('partitions were among them', { skip: /^Partitions are skipped.*/m.exec(output)?.[0] }, () => {
    assert.match(output, /isolate|cutOneLink/);
  });
});
