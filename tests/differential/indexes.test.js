// The generator with no mongod: whatever it asks, the answer with indexes must be the answer without.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startServer } from '../e2e/support/index.js';
import { againstItself, compare } from './compare.js';
import { show } from './notation.js';

test('indexes change no answer, over every operator', async (t) => {
  const differences = [];
  const totals = await compare([againstItself(await startServer(t))], {
    seed: 2,
    operations: 2500,
    differencesMax: 5,
    onDifference: ({ row, actual }) => differences.push(`${show(row)} but with indexes ${show(actual)}`),
  });
  assert.deepEqual(differences, []);
  assert.deepEqual(totals.unproven, []);
  assert.ok(totals.fruitful > totals.operations / 2, `only ${totals.fruitful} operations had a result`);
});
