// Steering removal and the clock guard, as an operator meets them. tests/unit/steering_test.c has the fine timing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Machines } from '../faults/machines.js';
import { DAY_S, HOUR_S, setLifetime, storedCount } from './support/backlog.js';
import { secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';

const shared = await sharedServer();

const steer = (c, removal) => c.db.command({ collMod: c.collectionName, index: { name: 'at_1', removal } });
const report = async (c) => (await c.db.command({ expiryReport: c.collectionName })).indexes[0];
const brake = (server, on) => server.admin({ setParameter: 1, ttlMonitorEnabled: !on });
const dated = (count, seconds) => Array.from({ length: count }, (_, _id) => ({ _id, at: secondsFromNow(seconds) }));
const untilEmpty = (c) => waitFor('the removal', async () => (await storedCount(c)) === 0);

/** Hours that begin and end so many hours from now, in a zone that is not UTC. */
function hoursFromNow(from, to) {
  const time = (hours) => secondsFromNow((hours + 5.5) * HOUR_S).toISOString().slice(11, 16);
  return { from: time(from), to: time(to), timezone: 'Asia/Kolkata' };
}

async function expiring(db, name, removal, expireAfterSeconds = 0) {
  const c = db.collection(name);
  await c.createIndex({ at: 1 }, { expireAfterSeconds });
  if (removal) {
    await steer(c, removal);
  }
  return c;
}

/** Returns once the reaper has made a whole pass, and so had its chance at every index. */
async function awaitPass(db) {
  const witness = await expiring(db, 'witness');
  for (let i = 0; i < 2; i++) {
    await witness.insertMany(dated(1, -1));
    await untilEmpty(witness);
  }
}

test('a held-back document with very many dates is counted once, and not read for each', async () => {
  const db = shared.freshDb();
  const c = await expiring(db, 'c', { paused: true });
  const at = Array.from({ length: 40_000 }, (_, i) => secondsFromNow(-60 - i));
  await c.insertMany([{ _id: 'expired', at }, { _id: 'live' }]);
  assert.equal(await c.countDocuments(), 1);
  assert.equal((await report(c)).backlog, 1);
  await setLifetime(db, 'c', 30_000);
  assert.deepEqual([await c.countDocuments(), await storedCount(c)], [1, 2]);
});

// By the name that heldBy gives each: a setting that holds 1,000 documents back, and one that lets them go.
const WAYS = {
  paused: [true, false],
  maxPerSecond: [1, 5000],
  hours: [hoursFromNow(2, 4), hoursFromNow(-2, 2)],
  keepSeconds: [HOUR_S, 1],
};

async function holdEachWay(db) {
  for (const [way, [holding]] of Object.entries(WAYS)) {
    await (await expiring(db, way, { [way]: holding })).insertMany(dated(1000, -5));
  }
}

async function assertEachWayHolds(db, since) {
  await awaitPass(db);
  for (const [way, [holding]] of Object.entries(WAYS)) {
    const c = db.collection(way);
    const { backlog, removal } = await waitFor(`${way} to hold`, async () => {
      const index = await report(c);
      return index.heldBy === way && index;
    });
    const allowed = way === 'maxPerSecond' ? (Date.now() - since) / 1000 + 3 : 0;
    assert.ok(backlog >= 1000 - allowed, `${way} left ${backlog}`);
    assert.deepEqual(removal, { [way]: holding });
    assert.equal(await c.countDocuments(), 0);
  }
}

async function releaseEachWay(db) {
  for (const [way, [, releasing]] of Object.entries(WAYS)) {
    await steer(db.collection(way), { [way]: releasing });
    await untilEmpty(db.collection(way));
  }
}

test('each way to steer holds across a restart and a crash, and then lets go', async (t) => {
  const server = await startServer(t);
  const since = Date.now();
  await holdEachWay(server.db());
  for (const kill of [false, true]) {
    await server.restart({ kill });
    await assertEachWayHolds(server.db(), since);
  }
  await releaseEachWay(server.db());
});

test('steering holds across a failover, and a mistaken TTL is undone with nothing lost', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(3);
  const db = set.client.db('shop');
  const since = Date.now();
  await holdEachWay(db);
  const orders = await expiring(db, 'orders', { keepSeconds: HOUR_S }, 30 * DAY_S);
  const documents = dated(1000, -10 * DAY_S);
  await orders.insertMany(documents);
  await setLifetime(db, 'orders', 30);
  await awaitPass(db);

  const first = await set.primary();
  await first.kill();
  await set.revive(first);
  await set.awaitHealth();
  await assertEachWayHolds(db, since);
  await releaseEachWay(db);

  assert.equal(await orders.countDocuments(), 0);
  await assert.rejects(setLifetime(db, 'orders', 30 * DAY_S), { code: 96 });
  await Promise.all(set.members.map((server) => brake(server, true)));
  await setLifetime(db, 'orders', 30 * DAY_S);
  await Promise.all(set.members.map((server) => brake(server, false)));
  assert.deepEqual(await orders.find().toArray(), documents);
  await set.assertAlike('shop');
});

test('a change that would revive is refused, and the message names both ways on', async (t) => {
  const server = await startServer(t);
  const db = server.db();
  const c = await expiring(db, 'c', { paused: true });
  await c.insertMany(dated(5, -HOUR_S));
  const refusal = { code: 96, message: /ttlMonitorEnabled: false.*expiryPurge: "c"/ };
  await assert.rejects(setLifetime(db, 'c', DAY_S), refusal);
  await assert.rejects(c.dropIndexes(), refusal);
  await assert.rejects(server.admin({ setParameter: 1, ttlMonitorSleepSecs: 60 }), refusal);
  await setLifetime(db, 'c', 60);
  assert.deepEqual([await c.countDocuments(), await storedCount(c)], [0, 5]);

  await brake(server, true);
  await assert.rejects(db.command({ expiryPurge: 'c' }), { code: 96, message: /brake is on/ });
  await brake(server, false);
  assert.equal((await db.command({ expiryPurge: 'c', index: { at: 1 } })).purged, 5);
  await server.admin({ setParameter: 1, ttlMonitorSleepSecs: 1 });
  await c.insertMany(dated(5, -HOUR_S));
  await awaitPass(db);
  assert.equal(await c.countDocuments(), 5);

  await server.admin({ setParameter: 1, ttlMonitorSleepSecs: 0 });
  await db.command({ dropIndexes: 'c', index: 'at_1', purge: true });
  assert.equal(await storedCount(c), 0);
});

test('settings are edited one by one, stay out of the spec, and outlive $out and a rename', async () => {
  const db = shared.freshDb();
  const c = await expiring(db, 'c', { paused: true, keepSeconds: 5 });
  const { removal_old, removal_new } = await steer(c, { paused: false, maxPerSecond: 10, keepSeconds: null });
  assert.deepEqual(removal_old, { paused: true, keepSeconds: 5 });
  assert.deepEqual(removal_new, { maxPerSecond: 10, keepSeconds: 5 });
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  assert.deepEqual((await c.indexes())[1], { v: 2, key: { at: 1 }, name: 'at_1', expireAfterSeconds: 0 });
  await c.aggregate([{ $out: 'c' }]).toArray();
  await c.rename('d');
  assert.deepEqual((await report(db.collection('d'))).removal, removal_new);
  assert.deepEqual((await steer(db.collection('d'), 'off')).removal_new, {});
});

test('a bad setting is refused and changes nothing', async () => {
  const db = shared.freshDb();
  const c = await expiring(db, 'c', { paused: true });
  const hours = { from: '22:00', to: '06:00' };
  for (const [removal, code] of [
    [false, 14],
    [{ pause: true }, 40415],
    [{ paused: 'no' }, 14],
    [{ maxPerSecond: 0.5 }, 2],
    [{ keepSeconds: -1 }, 2],
    [{ keepSeconds: 2 ** 31 }, 2],
    [{ hours: '22-6' }, 14],
    [{ hours: { from: '22:00' } }, 2],
    [{ hours: { ...hours, to: '24:01' } }, 2],
    [{ hours: { ...hours, to: '22:00' } }, 2],
    [{ hours: { ...hours, timezone: 'Mars/Olympus' } }, 2],
    [{ hours: { ...hours, zone: 'UTC' } }, 40415],
  ]) {
    await assert.rejects(steer(c, removal), { code }, JSON.stringify(removal));
  }
  await assert.rejects(db.command({ collMod: 'c', index: { name: '_id_', removal: { paused: true } } }), { code: 72 });
  await assert.rejects(db.command({ expiryPurge: 'c', index: '_id_' }), { code: 72 });
  await assert.rejects(db.command({ expiryPurge: 'c', index: 'absent' }), { code: 27 });
  assert.deepEqual((await report(c)).removal, { paused: true });
});

test('a clock that leaps a year empties nothing, across a crash too, until an operator accepts it', async (t) => {
  const machines = await Machines.start(1, { namespaces: false });
  const server = await startServer(t, machines.serverOptions(0));
  t.after(() => machines.close());
  const leapMs = 365 * DAY_S * 1000;
  const guard = async () => (await server.admin({ serverStatus: 1 })).clockGuard;
  await (await expiring(server.db(), 'c')).insertMany(dated(10, DAY_S));

  machines.skew(0, leapMs);
  await waitFor('an idle server to speak up', () => server.log.includes('clock guard has tripped'));
  machines.skew(0, 0);
  assert.deepEqual(await guard(), { tripped: false, leapMillis: 0, toleranceSecs: 300 });

  machines.skew(0, leapMs);
  await server.restart({ kill: true });
  const c = server.db().collection('c');
  await awaitPass(server.db());
  assert.deepEqual([await c.countDocuments(), await storedCount(c), (await guard()).tripped], [10, 10, true]);
  const { clockGuard } = await c.db.command({ expiryReport: 'c' });
  assert.ok(Math.abs(clockGuard.leapMillis - leapMs) < 60_000);

  await server.admin({ expiryAcceptClock: 1 });
  assert.equal(await c.countDocuments(), 0);
  await untilEmpty(c);
  await server.restart({ kill: true });
  assert.equal((await guard()).tripped, false);
  await server.admin({ setParameter: 1, expiryClockToleranceSecs: 0 });
  machines.skew(0, 2 * leapMs);
  assert.equal((await guard()).tripped, false);
});
