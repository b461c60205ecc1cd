// Wrong clocks around a crash and in a replica set, and the brake across failovers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Machines } from '../faults/machines.js';
import { handOver } from './support/hand-over.js';
import { ids, inTime, secondsFromNow, sleepUntil, startServer, waitFor } from './support/index.js';
import { ReplicaSet, address, hello, privateHost } from './support/replica-set.js';

const HOUR_MS = 3600_000;
const YEARS_MS = 5 * 365 * 24 * HOUR_MS;

const codes = (server) => server.db().collection('codes');
const stored = async (server) => (await server.db().command({ collStats: 'codes' })).count;
const guard = async (server) => (await server.admin({ serverStatus: 1 })).clockGuard;
const report = (server) => server.db().command({ expiryReport: 'codes' });
const enable = (server, ttlMonitorEnabled) => server.admin({ setParameter: 1, ttlMonitorEnabled });
const isEnabled = async (server) => (await server.admin({ getParameter: 1, ttlMonitorEnabled: 1 })).ttlMonitorEnabled;
const makeIndex = (server) => codes(server).createIndex({ until: 1 }, { expireAfterSeconds: 0 });
const pause = (server) => server.db().command({ collMod: 'codes', index: { name: 'until_1', removal: { paused: true } } });

/** Members whose clocks are off by `skews` from their first start, so that no guard has seen a leap. */
async function startSet(t, skews, options) {
  const machines = await Machines.start(skews.length, { namespaces: false });
  skews.forEach((ms, i) => machines.skew(i, ms));
  const set = new ReplicaSet((i) => machines.serverOptions(i));
  t.after(() => set.close().finally(() => machines.close()));
  await set.initiate(skews.length, options);
  await set.awaitHealth();
  await makeIndex(await set.primary());
  return { set, machines };
}

async function elect(set, wanted) {
  while ((await set.primary()) !== wanted) {
    await handOver(set);
  }
}

/** The reaper has been through the collection once this document has gone. */
async function awaitReaper(server, left) {
  await codes(server).insertOne({ until: secondsFromNow(-60) });
  await waitFor('the reaper', async () => (await stored(server)) <= left);
  assert.equal(await stored(server), left);
}

for (const kind of ['a single server', 'a set of one']) {
  test(`${kind} revives nothing after a crash and a clock set back`, async (t) => {
    const machines = await Machines.start(1, { namespaces: false });
    const isSet = kind === 'a set of one';
    const options = { host: privateHost(), args: isSet ? ['--replSet', 'one'] : [], client: { directConnection: true } };
    const server = await startServer(t, { ...machines.serverOptions(0), ...options });
    t.after(() => machines.close());
    const awaitWritable = () => waitFor('a primary', async () => (await hello(server)).isWritablePrimary);
    if (isSet) {
      await server.admin({ replSetInitiate: { _id: 'one', members: [{ _id: 0, host: address(server) }] } });
    }
    await awaitWritable();
    await makeIndex(server);
    await pause(server);
    const until = secondsFromNow(0.3);
    await codes(server).insertMany([{ _id: 'gone', until }, { _id: 'live', until: secondsFromNow(3600) }]);
    await sleepUntil(until);
    assert.deepEqual(await ids(codes(server)), ['live']);

    for (const skewMs of [-HOUR_MS, -2 * HOUR_MS]) {
      await server.kill();
      machines.skew(0, skewMs);
      await server.launch({ port: server.port });
      await awaitWritable();
      assert.ok((await report(server)).now < until);
      assert.deepEqual([await ids(codes(server)), await stored(server)], [['live'], 2]);
    }
    machines.skew(0, 0);
    assert.equal((await guard(server)).tripped, false);
  });
}

test('a quick restart after a crash hides nothing early', async (t) => {
  const server = await startServer(t);
  await makeIndex(server);
  await inTime(async (scale) => {
    const documents = Array.from({ length: 400 * scale }, (_, i) => ({ until: secondsFromNow(i / 100) }));
    await codes(server).insertMany(documents);
    await waitFor('some to expire', async () => (await codes(server).countDocuments()) < documents.length - 10);
    await server.restart({ kill: true });
    const shown = await codes(server).countDocuments();
    const now = Date.now();
    const live = documents.filter(({ until }) => until > now).length;
    assert.ok(shown >= live, `${shown} of ${live} live documents`);
    return live > 0;
  });
});

test('a primary whose clock is years ahead goes by the time of the majority', async (t) => {
  const { set, machines } = await startSet(t, [0, YEARS_MS, 0]);
  const [first, ahead] = set.members;
  await codes(await set.primary()).insertOne({ _id: 'live', until: secondsFromNow(3600), uses: 1 });
  await ahead.kill();
  await set.revive(ahead);
  await set.awaitHealth();
  await elect(set, ahead);
  await first.kill(); // One right clock is enough to deny it a majority.

  await ahead.admin({ expiryAcceptClock: 1 });
  await codes(ahead).updateOne({ _id: 'live' }, { $inc: { uses: 1 } }, { upsert: true });
  assert.equal((await ahead.db().command({ expiryPurge: 'codes' })).purged, 0);
  await awaitReaper(ahead, 1);
  assert.equal((await codes(ahead).findOne()).uses, 2);
  for (const [name, options] of Object.entries({ built: {}, capped: { capped: true, size: 100_000 } })) {
    const c = await ahead.db().createCollection(name, options);
    await c.insertOne({ _id: 'live', at: new Date() });
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 7200, commitQuorum: 'majority' });
    await ahead.db().command({ collMod: name, index: { name: 'at_1', expireAfterSeconds: 3600 } });
    assert.equal((await ahead.db().command({ expiryPurge: name })).purged, 0);
    assert.deepEqual(await ids(c), ['live']);
  }
  const { operationTime } = await ahead.admin({ ping: 1 });
  assert.ok(Math.abs(operationTime.t * 1000 - Date.now()) < HOUR_MS);

  const { tripped, outvoted, leapMillis } = (await report(ahead)).clockGuard;
  assert.deepEqual([tripped, outvoted, Math.round(leapMillis / HOUR_MS)], [true, true, YEARS_MS / HOUR_MS]);
  assert.match(ahead.log, /majority of the replica set/);
  machines.skew(1, 0);
  assert.equal((await guard(ahead)).tripped, false);
});

test('of two members that disagree, the earlier clock counts', async (t) => {
  const { set, machines } = await startSet(t, [0, 0]);
  const primary = await set.primary();
  await codes(primary).insertOne({ until: secondsFromNow(200) });
  machines.skew(set.members.indexOf(primary), 250_000); // Within the tolerance for a leap.
  await awaitReaper(primary, 1);
  assert.equal((await guard(primary)).outvoted, true);
  machines.skew(1 - set.members.indexOf(primary), 250_000);
  await waitFor('both clocks to pass the deadline', async () => (await stored(primary)) === 0);
});

test("a primary's brake outlasts failovers and a rolling restart, but not a restart of the whole set", async (t) => {
  const { set } = await startSet(t, [0, 0, 0]);
  const assertBraked = async () => {
    const primary = await set.primary();
    assert.deepEqual([await isEnabled(primary), await ids(codes(primary))], [false, ['expired']]);
  };
  const brakeAndInsert = async () => {
    await enable(await set.primary(), false);
    await codes(await set.primary()).insertOne({ _id: 'expired', until: secondsFromNow(-60) });
  };
  const awaitRemoval = () => waitFor('the removal', async () => (await stored(await set.primary())) === 0);

  await brakeAndInsert();
  for (const server of set.members) {
    await elect(set, server);
    await server.kill();
    await assertBraked();
    await set.revive(server);
    await set.awaitHealth();
  }
  const [secondary] = await set.secondaries();
  await enable(secondary, true);
  assert.deepEqual([await isEnabled(secondary), (await report(secondary)).replicaSetBrake], [true, true]);
  await assertBraked();
  assert.equal((await enable(await set.primary(), true)).was, false);
  await awaitRemoval();
  await elect(set, secondary);
  assert.equal(await isEnabled(secondary), true);

  await brakeAndInsert();
  await Promise.all(set.members.map((server) => server.stop()));
  await Promise.all(set.members.map((server) => set.revive(server)));
  await awaitRemoval();
});

test('a member that missed a change of the brake acts on it from the start of its term', async (t) => {
  const { set } = await startSet(t, [0, 0, 0]);
  for (const isOn of [true, false]) {
    const primary = await set.primary();
    const [absent] = await set.secondaries();
    await absent.kill();
    await enable(primary, !isOn);
    await codes(primary).insertOne({ until: secondsFromNow(-60) });
    await set.revive(absent);
    await set.awaitHealth();
    await elect(set, absent);
    assert.deepEqual([await isEnabled(absent), await codes(absent).countDocuments()], [!isOn, Number(isOn)]);
  }
});

test("the start-up flag, and a brake pulled on a secondary, are that member's own", async (t) => {
  const { set } = await startSet(t, [0, 0, 0]);
  const [flagged, pulled, plain] = set.members;
  await flagged.stop();
  await set.revive(flagged, { parameters: { ttlMonitorEnabled: false } });
  await set.awaitHealth();
  await elect(set, flagged);
  await enable(pulled, false);
  await codes(flagged).insertOne({ until: secondsFromNow(-60) });
  assert.equal(await codes(flagged).countDocuments(), 1);
  await elect(set, plain);
  await awaitReaper(plain, 0);
  assert.deepEqual(await Promise.all(set.members.map(isEnabled)), [false, false, true]);
});

test('a member whose clock is ahead cannot force a configuration', async (t) => {
  const { set, machines } = await startSet(t, [0, 0, 0], { roles: [{}, { priority: 0 }, { priority: 0, votes: 0 }] });
  const [lost, ahead, other] = set.members;
  const members = [{ _id: 1, host: address(ahead) }];
  const force = () => ahead.admin({ replSetReconfig: { _id: 'tide', version: 1, members }, force: true });
  await codes(lost).insertOne({ _id: 'live', until: secondsFromNow(240) }, { writeConcern: { w: 3 } });
  await other.kill();
  await codes(lost).insertOne({ _id: 'newer' }); // So the other has no write that the survivor lacks.
  machines.skew(1, 250_000); // Within the tolerance for a leap.
  await waitFor('it to be outvoted', async () => (await guard(ahead)).outvoted);
  await lost.kill();

  await assert.rejects(force(), { code: 103, message: /clock is ahead of the majority's last time/ });
  await set.revive(other);
  await assert.rejects(force(), { code: 103, message: new RegExp(`clock is ahead of that of ${address(other)}`) });

  machines.skew(1, 0);
  await force();
  await waitFor('it to be primary', async () => (await hello(ahead)).isWritablePrimary);
  assert.deepEqual(await ids(codes(ahead)), ['live', 'newer']);
});
