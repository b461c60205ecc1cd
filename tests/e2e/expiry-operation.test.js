// Expiry for an operator: the brake, periodic mode, and where the reaper's work shows.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { DAY_S, HOUR_S, loadBacklog, setLifetime, storedCount, ttlMetrics } from './support/backlog.js';
import { ids, inTime, secondsFromNow, startServer, waitFor } from './support/index.js';

/** Documents 1 and 2 are past their deadline, and 3 is not. */
async function overdueLogins(server) {
  const logins = server.db().collection('logins');
  await logins.createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S });
  await logins.insertMany([-3, -2, 0].map((hours, i) => ({ _id: i + 1, at: secondsFromNow(hours * HOUR_S) })));
  return logins;
}

function deletions(server, count) {
  return waitFor(`${count} deletions`, async () => (await ttlMetrics(server)).deletedDocuments >= count);
}

describe('ttlMonitorEnabled=false', () => {
  test('at start-up hides and removes nothing, until it is lifted', async (t) => {
    const server = await startServer(t, { parameters: { ttlMonitorEnabled: false } });
    const logins = await overdueLogins(server);
    await sleep(300);
    assert.deepEqual(await ids(logins), [1, 2, 3]);
    await assert.rejects(logins.insertOne({ _id: 1 }), { code: 11000 });

    assert.equal((await server.admin({ setParameter: 1, ttlMonitorEnabled: true })).was, false);
    assert.deepEqual(await ids(logins), [3]);
    await deletions(server, 2);
  });

  test('at run time leaves room to correct a mistaken lifetime', async (t) => {
    const server = await startServer(t);
    await server.admin({ setParameter: 1, ttlMonitorEnabled: false });
    assert.equal((await server.admin({ getParameter: 1, ttlMonitorEnabled: 1 })).ttlMonitorEnabled, false);
    const logins = await overdueLogins(server);
    await setLifetime(server.db(), 'logins', DAY_S);
    await server.admin({ setParameter: 1, ttlMonitorEnabled: true });
    assert.deepEqual(await ids(logins), [1, 2, 3]);
  });

  test('in the middle of a mass expiry gives back all that is not yet removed', async (t) => {
    await inTime(async (scale) => {
      const server = await startServer(t);
      const logins = server.db().collection('logins');
      const { total, recent } = await loadBacklog(logins, { dates: 2 * scale });
      await logins.createIndex({ at: 1 });
      await setLifetime(server.db(), 'logins', HOUR_S);
      await server.admin({ setParameter: 1, ttlMonitorEnabled: false });
      const left = await logins.countDocuments();
      await sleep(300);
      assert.equal(await logins.countDocuments(), left);
      await deletions(server, total - left);
      assert.equal((await ttlMetrics(server)).deletedDocuments, total - left);
      return left > recent;
    });
  });
});

describe('ttlMonitorSleepSecs', () => {
  test('leaves overdue documents readable and refreshable, and 0 is exact mode again', async (t) => {
    const server = await startServer(t, { parameters: { ttlMonitorSleepSecs: HOUR_S } });
    const logins = await overdueLogins(server);
    assert.deepEqual(await ids(logins), [1, 2, 3]);
    await logins.updateOne({ _id: 2 }, { $currentDate: { at: true } });

    assert.equal((await server.admin({ setParameter: 1, ttlMonitorSleepSecs: 0 })).was, HOUR_S);
    assert.deepEqual(await ids(logins), [2, 3]);
  });

  test('set at run time, makes the first pass that many seconds later, and then more', async (t) => {
    const server = await startServer(t, { parameters: { ttlMonitorSleepSecs: HOUR_S } });
    const logins = await overdueLogins(server);
    const sent = Date.now();
    await server.admin({ setParameter: 1, ttlMonitorSleepSecs: 2 });
    await waitFor('the first pass', async () => (await logins.countDocuments()) === 1);
    assert.ok(Date.now() - sent >= 2000, 'the pass came early');

    await logins.insertOne({ _id: 4, at: new Date(0) });
    await deletions(server, 3);
    assert.deepEqual(await ids(logins), [3]);
  });

  test('refuses a negative number and keeps its value', async (t) => {
    const server = await startServer(t);
    await assert.rejects(server.admin({ setParameter: 1, ttlMonitorSleepSecs: -1 }), { code: 2 });
    assert.equal((await server.admin({ getParameter: 1, ttlMonitorSleepSecs: 1 })).ttlMonitorSleepSecs, 0);
  });
});

describe("the reaper's work shows", () => {
  test('in serverStatus().metrics.ttl, and not among the deletes of clients', async (t) => {
    const server = await startServer(t);
    await server.db().collection('logins').createIndex({ user: 1 });
    await overdueLogins(server);
    await deletions(server, 2);
    await waitFor('a finished pass', async () => (await ttlMetrics(server)).passes > 0);
    const { metrics, opcounters } = await server.admin({ serverStatus: 1 });
    assert.equal(metrics.ttl.deletedDocuments, 2);
    assert.ok(metrics.ttl.deletedKeys >= 4);
    assert.equal(opcounters.delete, 0);
  });

  test('in system.profile, beside ordinary operations', async (t) => {
    const server = await startServer(t);
    await server.db().setProfilingLevel('all');
    await overdueLogins(server);
    const profile = server.db().collection('system.profile');
    const removed = async () =>
      (await profile.find({ op: 'remove', ns: 'test.logins' }).toArray()).reduce((sum, e) => sum + e.ndeleted, 0);
    await waitFor('the deletes in the profile', async () => (await removed()) >= 2);
    assert.equal(await removed(), 2);
    assert.equal((await profile.findOne({ op: 'insert', ns: 'test.logins' })).ninserted, 3);
  });

  test('in currentOp, with the collection it is working on', async (t) => {
    const server = await startServer(t);
    const logins = server.db().collection('logins');
    await logins.createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S });
    // A pass may fall between two looks, so make backlogs until one is caught.
    const pass = await waitFor('a pass in currentOp', async () => {
      await server.admin({ setParameter: 1, ttlMonitorEnabled: false });
      await logins.deleteMany({});
      const { recent } = await loadBacklog(logins, { dates: 4 });
      await server.admin({ setParameter: 1, ttlMonitorEnabled: true });
      let found;
      while (!found && (await storedCount(logins)) > recent) {
        [found] = (await server.admin({ currentOp: 1, desc: 'TTLMonitor', ns: 'test.logins' })).inprog;
      }
      return found;
    });
    assert.equal(pass.active, true);
    assert.equal(pass.op, 'remove');
  });
});
