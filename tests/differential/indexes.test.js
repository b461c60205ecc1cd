// The generator with no mongod: whatever it asks, the answer with indexes must be the answer without.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startServer } from '../e2e/support/index.js';
import { againstItself, compare } from './compare.js';
import { show } from './notation.js';

async function assertNoDifference(t, settings) {
  const differences = [];
  const totals = await compare([againstItself(await startServer(t))], {
    ...settings,
    differencesMax: 5,
    onDifference: ({ row, actual }) => differences.push(`${show(row)} but with indexes ${show(actual)}`),
  });
  assert.deepEqual(differences, []);
  assert.ok(totals.fruitful > totals.operations / 2, `only ${totals.fruitful} operations had a result`);
  return totals;
}

/** One for each subject. */
const RUNS = [
  { only: 'general', seed: 2, operations: 2500 },
  { only: 'geo', seed: 3, operations: 600 },
  { only: 'windows', seed: 1, operations: 400 },
  { only: 'text', seed: 1, operations: 200 },
  { only: 'hashed', seed: 1, operations: 400 },
  { only: 'wildcard', seed: 1, operations: 1000 },
  { only: 'series', seed: 1, operations: 400 },
];
/** For the operators that those happen to miss, which change with every change to the generator. */
const SPARE_RUNS = [3, 4, 5, 6, 7, 8].map((seed) => ({ only: 'general', seed, operations: 800 }));

test('indexes change no answer, over every operator', async (t) => {
  let left;
  for (const settings of [...RUNS, ...SPARE_RUNS]) {
    if (left?.length === 0 && SPARE_RUNS.includes(settings)) {
      break;
    }
    const { unproven } = await assertNoDifference(t, settings);
    left = unproven.filter((row) => left?.includes(row) ?? true);
  }
  assert.deepEqual(left, []);
});
