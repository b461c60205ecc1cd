// Short runs of kills and of losses of power. ./dev kills makes long ones.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runCrashes } from '../durability/crashes.js';
import { judgeFlatness } from '../durability/flatness.js';
import { Power } from '../durability/power.js';

function powerFor(t) {
  const power = new Power();
  t.after(() => power.close());
  return power;
}

async function survive(t, options) {
  const totals = await runCrashes(options);
  t.diagnostic(JSON.stringify(totals));
  assert.ok(totals['acknowledged steps'] >= options.kills);
}

test('kill -9 loses no acknowledged write, and leaves every collection valid', (t) => survive(t, { seed: 1, kills: 5 }));

test('a loss of power loses no j:true write', async (t) => {
  await survive(t, { seed: 2, kills: 4, power: powerFor(t), writeConcern: { j: true } });
});

test('the same run fails when its writes do not wait for the sync', async (t) => {
  const run = runCrashes({ seed: 2, kills: 50, power: powerFor(t), writeConcern: { j: false } });
  await assert.rejects(run, (error) => error.codeName === 'NamespaceNotFound' || /write was lost|come back/.test(error));
});

test('a loss of power loses no write that a replica set has acknowledged', async (t) => {
  await survive(t, { seed: 3, kills: 2, power: powerFor(t), isMember: true });
});

test('the soak passes what wavers or fills up early, and fails what keeps growing', () => {
  const flat = (megabytesAt, descriptorsAt = () => 5000) => {
    const sample = (_, i) => ({ megabytes: megabytesAt(i), descriptors: descriptorsAt(i), threads: 9 });
    const samples = Array.from({ length: 200 }, sample);
    return Object.values(judgeFlatness(samples)).map((verdict) => verdict.flat);
  };
  assert.deepEqual(flat((i) => 200 + Math.min(i, 50) + (i % 7) * 3), [true, true, true]);
  assert.deepEqual(flat((i) => 200 + i / 10), [false, true, true]);
  assert.deepEqual(flat(() => 200, (i) => 5000 + (i >> 4)), [true, false, true]);
});
