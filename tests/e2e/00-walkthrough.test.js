// The TTL walk-through in the real mongosh. Its name puts it first, so that other files run during its 65 s.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startServer } from './support/index.js';
import { mongosh } from './support/mongosh.js';

async function watch(server, name) {
  const args = ['--quiet', '--eval', 'load("tests/e2e/walkthrough.mongosh.js")', '--eval', `${name}()`];
  return JSON.parse(await mongosh([server.uri, '--json=relaxed', ...args]));
}

async function raiseLifetimeAtThePrompt(server) {
  const input = `
    db.runCommand({ collMod: 'logins', index: { keyPattern: { at: 1 }, expireAfterSeconds: 3600 } })
    db.logins.getIndexes()
    'left: ' + db.logins.distinct('_id')
  `;
  const output = await mongosh([server.uri], { input });
  assert.match(output, /Using MongoDB:\s+\d/);
  assert.match(output, /expireAfterSeconds_old: Long\('5'\),\s+expireAfterSeconds_new: Long\('3600'\)/);
  assert.match(output, /key: \{ at: 1 \},\s+name: 'at_1',\s+expireAfterSeconds: 3600\b/);
  assert.match(output, /left: 2,4\n/);
}

describe('the walk-through in mongosh', { concurrency: true }, () => {
  test('with ttlMonitorSleepSecs=60 all four logins are counted at first, and two after 65 s', async (t) => {
    const server = await startServer(t, { parameters: { ttlMonitorSleepSecs: 60 } });
    assert.deepEqual(await watch(server, 'watchPeriodic'), { atOnce: 4, later: [2, 4] });
    await raiseLifetimeAtThePrompt(server);
  });

  test('by default the third login is gone at once and the first at 5.000 s', async (t) => {
    const server = await startServer(t);
    const { atOnce, lastSightingSentMs, firstMissAnsweredMs, later } = await watch(server, 'watchExact');
    assert.deepEqual(atOnce, [1, 2, 4]);
    assert.ok(lastSightingSentMs < 5000, `a read sent at ${lastSightingSentMs} ms still saw it`);
    assert.ok(firstMissAnsweredMs >= 5000, `it was gone at ${firstMissAnsweredMs} ms`);
    assert.deepEqual(later, [2, 4]);
    t.diagnostic(`it went between ${lastSightingSentMs} ms and ${firstMissAnsweredMs} ms`);
    await raiseLifetimeAtThePrompt(server);
  });
});
