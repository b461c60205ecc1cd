// The history behind change streams: its order, what it survives, its limits, and when it is kept at all.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Power } from '../durability/power.js';
import { setLifetime, storedCount } from './support/backlog.js';
import { Server, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';
import {
  aggregateStream,
  brief,
  drain,
  HISTORY_LOST,
  historyStatus,
  IMAGES_ON,
  take,
  tokenNow,
  watch,
  WITH_IMAGES,
} from './support/streams.js';

async function isOnDisk(server, bytes) {
  const folder = join(server.dbpath, 'store');
  const files = await Promise.all((await readdir(folder)).map((name) => readFile(join(folder, name)).catch(() => '')));
  return files.some((file) => file.includes(bytes));
}

describe('a single server', { concurrency: true }, () => {
  test('a stream resumes after a stop and after a kill, with what expired meanwhile', async (t) => {
    const server = await startServer(t);
    const c = () => server.db().collection('c');
    await c().createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    let resumeAfter = await tokenNow(c());
    for (const [_id, kill] of [false, true].entries()) {
      await server.admin({ setParameter: 1, ttlMonitorEnabled: false });
      await c().insertOne({ _id, at: new Date(0) });
      await server.restart({ kill });
      await waitFor('the reaper', async () => (await storedCount(c())) === 0);
      const stream = await watch(t, c(), { resumeAfter });
      assert.deepEqual((await drain(stream)).map(brief), [`insert ${_id}`, `expire ${_id}`]);
      ({ resumeToken: resumeAfter } = stream);
      await stream.close();
    }
  });

  test('an event that was shown outlasts a loss of power, and its token still resumes', async (t) => {
    const power = new Power();
    const server = await startServer(t, { args: ['--dbpath', power.dbpath], wrapper: power.wrapper });
    t.after(() => power.close());
    const c = () => server.db().collection('c');
    const start = await tokenNow(c());
    const read = async (resumeAfter) => (await aggregateStream(c().db, 'c', { resumeAfter }, { batchSize: 99 })).cursor;
    let shown = [];
    for (let _id = 0; _id < 3; _id++) {
      await c().insertOne({ _id });
      shown = shown.concat((await read(shown.at(-1)?._id ?? start)).firstBatch);
      await server.kill();
      power.cut();
      await server.launch();
    }
    assert.deepEqual(shown.map(brief), ['insert 0', 'insert 1', 'insert 2']);
    assert.deepEqual((await read(start)).firstBatch, shown);
  });

  test('only what is watched is recorded, until nobody has watched it for as long as history lasts', async (t) => {
    const server = await startServer(t);
    const [c, other] = ['c', 'other'].map((name) => server.db().collection(name));
    await c.insertOne({});
    const resumeAfter = await tokenNow(c);
    await other.insertOne({});
    assert.deepEqual(await historyStatus(server), { watched: 1, historyBytes: 0, trimmedBytes: 0 });
    await assert.rejects(watch(t, other, { resumeAfter }), HISTORY_LOST);
    await server.db().createCollection('imaged', IMAGES_ON);
    const kept = server.db().collection('kept').watch();
    t.after(() => kept.close());
    const event = kept.next();
    await waitFor('all four', async () => (await historyStatus(server)).watched === 4);

    await server.admin({ setParameter: 1, changeStreamHistorySeconds: 5 }); // Longer than a pause between two getMores.
    await waitFor('two watches to end', async () => (await historyStatus(server)).watched === 2, { everyMs: 200 });
    await server.admin({ setParameter: 1, changeStreamHistorySeconds: 3600 });
    await c.insertOne({});
    await assert.rejects(watch(t, c, { resumeAfter }), HISTORY_LOST);
    await server.db().collection('kept').insertOne({ _id: 1 });
    assert.equal(brief(await event), 'insert 1');
  });

  test('the oldest history goes by size and by age, and takes its bytes off the disk', async (t) => {
    const server = await startServer(t, { parameters: { changeStreamHistoryBytes: 1 << 20 } });
    const c = await server.db().createCollection('c', IMAGES_ON);
    const start = await tokenNow(c);
    for (let _id = 0; _id < 30; _id++) {
      await c.insertOne({ _id, bytes: randomBytes(100_000) });
    }
    const [resumeAfter, secret] = [await tokenNow(c), randomBytes(64)];
    await c.insertOne({ _id: 'secret', secret });
    await c.deleteOne({ _id: 'secret' });
    await waitFor('a trim', async () => (await historyStatus(server)).historyBytes <= 1 << 20);
    assert.ok((await historyStatus(server)).historyBytes > 900_000);
    await assert.rejects(watch(t, c, { resumeAfter: start }), HISTORY_LOST);
    assert.deepEqual((await drain(await watch(t, c, { resumeAfter }))).map(brief), ['insert secret', 'delete secret']);

    await server.db().command({ compact: 'c' });
    assert.ok(await isOnDisk(server, secret.subarray(16, 48)));
    await server.admin({ setParameter: 1, changeStreamHistorySeconds: 1 });
    await waitFor('the bytes to go', async () => !(await isOnDisk(server, secret.subarray(16, 48))), { everyMs: 300 });
    assert.equal((await historyStatus(server)).historyBytes, 0);
    await assert.rejects(watch(t, c, { resumeAfter }), HISTORY_LOST);
  });

  test('a full disk loses no event, and less history makes room', { skip: mountObstacle() }, async (t) => {
    const disk = await mountSmallDisk(32);
    const server = await Server.start({ args: ['--quiet', '--dbpath', disk.dbpath] });
    t.after(() => server.close().finally(disk.unmount));
    const c = server.db().collection('c');
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 3600 });
    const batch = () => Array.from({ length: 200 }, () => ({ at: new Date(), bytes: randomBytes(2000) }));
    const hasRoom = () => c.insertMany(batch()).catch(({ code }) => assert.equal(code, 14031));
    await waitFor('a full disk', async () => !(await hasRoom()), { everyMs: 0 });
    const count = await storedCount(c);
    await c.db.command({ collMod: 'c', ...IMAGES_ON });
    const stream = await watch(t, c, { fullDocumentBeforeChange: 'required' });
    await setLifetime(c.db, 'c', 0);
    assert.equal(new Set((await take(stream, count)).map(brief)).size, count);
    await stream.close();
    await server.admin({ setParameter: 1, changeStreamHistorySeconds: 1 });
    await waitFor('room', async () => (await historyStatus(server)).historyBytes === 0 && hasRoom(), { everyMs: 200 });
  });
});

describe('a replica set', () => {
  async function startSet(t, parameters) {
    const set = new ReplicaSet(() => ({ parameters }));
    t.after(() => set.close());
    await set.initiate(3);
    await set.awaitHealth();
    return set;
  }

  test('a stream follows 100,000 expiries across the death of the primary, and sees each once', async (t) => {
    const total = 100_000;
    const set = await startSet(t);
    const db = set.client.db('test');
    const c = await db.createCollection('c');
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 3600 });
    const at = new Date();
    for (let first = 0; first < total; first += 10_000) {
      await c.insertMany(Array.from({ length: 10_000 }, (_, i) => ({ _id: first + i, at })));
    }
    await db.command({ collMod: 'c', ...IMAGES_ON });
    const stream = await watch(t, c, { ...WITH_IMAGES, batchSize: 2500 });
    const steer = (removal) => db.command({ collMod: 'c', index: { name: 'at_1', removal } });
    await steer({ maxPerSecond: 2000 });
    await setLifetime(db, 'c', 0);

    let events = await take(stream, 1000);
    const primary = await set.primary();
    await primary.kill();
    const successor = await set.primary();
    assert.ok((await storedCount(successor.db().collection('c'))) > 0, 'the failover came after the last expiry');
    await waitFor('the new primary', () => steer({ maxPerSecond: 1e9 }).catch(() => false));
    await set.revive(primary); // Before it resumes, the driver waits for that member, to kill its cursor there.
    events = events.concat(await take(stream, total - events.length));

    await c.insertOne({ _id: 'last' });
    assert.deepEqual((await take(stream, 1)).map(brief), ['insert last']);
    assert.equal(new Set(events.map((event) => event.documentKey._id)).size, total);
    assert.ok(events.every((event) => event.expired && event.fullDocumentBeforeChange._id === event.documentKey._id));
    await stream.close();
  });

  test('a secondary starts the recording and keeps it going; every member gives the same events', async (t) => {
    const set = await startSet(t);
    const [secondary] = await set.secondaries();
    const c = set.client.db('test').collection('c');
    await c.insertOne({ _id: 0 });
    const stream = await watch(t, secondary.db().collection('c'));
    const resumeAfter = stream.resumeToken;
    const { operationTime } = await c.db.command({ insert: 'c', documents: [{ _id: 1 }, { _id: 2 }] });
    const events = await take(stream, 2);
    assert.deepEqual(events[0].clusterTime, operationTime);
    for (const member of set.members) {
      const again = await watch(t, member.db().collection('c'), { resumeAfter });
      assert.deepEqual(await take(again, 2), events);
      await again.close();
    }

    await tokenNow(c.db.collection('forgotten'));
    await waitFor('the other watch', async () => (await historyStatus(secondary)).watched === 2);
    await Promise.all(set.members.map((member) => member.admin({ setParameter: 1, changeStreamHistorySeconds: 5 })));
    const isAlone = async () => (await drain(stream)).length === 0 && (await historyStatus(secondary)).watched === 1;
    await waitFor('the other watch to end', isAlone, { everyMs: 200 });
    await Promise.all(set.members.map((member) => member.admin({ setParameter: 1, changeStreamHistorySeconds: 600 })));
    await c.insertOne({ _id: 3 });
    assert.deepEqual((await take(stream, 1)).map(brief), ['insert 3']);
    await stream.close();
  });
});
