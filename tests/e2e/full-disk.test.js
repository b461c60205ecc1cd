// A full disk, for real: filled by the server's own writes, or by another program at a stroke.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EBB_TOOL, Server, ids, run, scratchDirectory, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { assertErased, assertStored, newSecret } from './support/secrets.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';

const OUT_OF_DISK_SPACE = 14031;
const MEGABYTES = Number(process.env.EBB_DISK_MEGABYTES ?? 32);
const LONG_AGO = new Date(Date.now() - 3600_000);
const PATIENTLY = { everyMs: 100, limitMs: 240_000 };
const options = { skip: mountObstacle() };
const refused = { code: OUT_OF_DISK_SPACE, message: /full/ };
const storage = async (server) => (await server.admin({ serverStatus: 1 })).storageEngine;

/** Tries until it is not refused: a compaction takes the reserves for a moment. */
function whenThereIsRoom(what, write) {
  return waitFor(what, () => write().catch((error) => assert.equal(error.code, OUT_OF_DISK_SPACE)), PATIENTLY);
}

async function startOnSmallDisk(t) {
  const disk = await mountSmallDisk(MEGABYTES);
  const server = await Server.start({ args: ['--quiet', '--dbpath', disk.dbpath] });
  t.after(() => server.close().finally(disk.unmount));
  return { disk, server };
}

async function startSetOnSmallDisks(t) {
  const disks = await Promise.all([0, 1, 2].map(() => mountSmallDisk(MEGABYTES)));
  const set = new ReplicaSet((position) => ({ args: ['--dbpath', disks[position].dbpath] }));
  t.after(() => set.close().finally(() => Promise.all(disks.map((disk) => disk.unmount()))));
  await set.initiate(3);
  await set.awaitHealth();
  return { set, diskOf: (server) => disks[set.members.indexOf(server)] };
}

/** Events with random ids and bytes, which neither leave in runs nor compress. It knows which were acknowledged. */
class Events {
  stored = [];
  #db;

  /** `db()` gives the database, which a restart replaces. */
  static async create(db) {
    const events = new Events();
    events.#db = db;
    await events.collection.createIndex({ at: 1 }, { expireAfterSeconds: 86_400 });
    return events;
  }

  get collection() {
    return this.#db().collection('events');
  }

  /** False if the disk is full. */
  async add(count, size = 2000) {
    const event = () => ({ _id: randomBytes(8).toString('hex'), at: LONG_AGO, bytes: randomBytes(size) });
    const batch = Array.from({ length: count }, event);
    const { insertedCount, code } = await this.collection.insertMany(batch).catch((error) => error);
    this.stored.push(...batch.slice(0, insertedCount).map(({ _id }) => _id));
    assert.equal(code, insertedCount === count ? undefined : OUT_OF_DISK_SPACE);
    return insertedCount === count;
  }

  /** Writes flat out on several connections, until each has been refused. */
  async flood(counts = [20, 100, 500]) {
    const flow = async (count) => {
      while (await this.add(count)) {
        // Until it is refused.
      }
    };
    await Promise.all(counts.map(flow));
  }

  async assertWhole() {
    assert.deepEqual(await ids(this.collection), this.stored.toSorted());
    assert.deepEqual((await this.#db().command({ validate: 'events' })).errors, []);
  }

  async expireAll() {
    await this.#db().command({ collMod: 'events', index: { keyPattern: { at: 1 }, expireAfterSeconds: 60 } });
    this.stored = [];
  }

  async awaitWriting() {
    await whenThereIsRoom('writing to resume', () => this.#db().collection('probe').insertOne({}));
  }
}

async function awaitSpaceBack(server) {
  const isBack = ({ diskFull, tableFileBytes }) => !diskFull && tableFileBytes < MEGABYTES * 2 ** 20 * 0.05;
  await waitFor('the space to come back', async () => isBack(await storage(server)), PATIENTLY);
}

/** A compaction that ended after the disk was filled would free its inputs. */
async function awaitIdle(server, disk) {
  let before;
  const isIdle = async () => {
    const [last, now] = [before, readdirSync(join(disk.dbpath, 'store')).join()];
    before = now;
    return now === last && (await storage(server)).compactionDebtBytes === 0;
  };
  await waitFor('compactions to end', isIdle, { everyMs: 300 });
}

test('a round of erasure runs on a full disk, and loses nothing', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  const secret = newSecret();
  await events.collection.insertOne({ _id: `8${secret}` });
  await events.flood();
  await awaitIdle(server, disk);
  disk.fill();
  assertStored(disk, [secret]);
  await whenThereIsRoom('a delete', () => events.collection.deleteOne({ _id: `8${secret}` }));
  await whenThereIsRoom('a round', () => server.admin({ expiryErase: 1 }));
  assertErased(disk, [secret]);
  await server.restart({ kill: true });
  await events.assertWhole();
});

test('a server that fills its disk refuses writes, serves reads, and resumes after expiry', options, async (t) => {
  const { server } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  await events.flood();
  await waitFor('the disk to be full', async () => !(await events.add(20)) && (await storage(server)).diskFull);
  assert.ok(events.stored.length * 2000 > (await storage(server)).diskTotalBytes * 0.4, 'the reserves are modest');
  assert.match(server.log, /"s":"E".*is full/);
  await assert.rejects(events.collection.createIndex({ bytes: 1 }), refused);
  assert.equal((await events.collection.indexes()).length, 2);
  await events.assertWhole();

  await events.expireAll();
  await awaitSpaceBack(server);
  await events.awaitWriting();
  assert.match(server.log, /writes are taken again/);
  await server.restart({ kill: true });
  await events.assertWhole();
});

test('a write or an index that is too large is refused, and gives its space back', options, async (t) => {
  const { server } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  await events.add(MEGABYTES * 230);
  await assert.rejects(events.collection.createIndexes([{ key: { bytes: 1 } }, { key: { at: 1, bytes: 1 } }]), refused);
  await events.awaitWriting();
  while (await events.add(1, 15_000_000)) {
    // Until it is refused.
  }
  await events.assertWhole();
});

test('when another program takes every byte from an idle server, deletes and drops make space', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  await events.add(MEGABYTES * 100);
  await server.db().collection('other').insertMany([{ _id: 1 }, { _id: 2 }]);
  const other = server.db().collection('other');
  await server.db().command({ profile: 2 });
  await awaitIdle(server, disk);
  disk.fill();
  assert.equal((await storage(server)).diskFull, true);
  await assert.rejects(other.insertOne({}), refused);
  await assert.rejects(other.updateOne({ _id: 1 }, { $set: { a: 1 } }), refused);
  await assert.rejects(server.db().createCollection('more'), refused);
  await assert.rejects(other.aggregate([{ $out: 'copy' }]).toArray(), refused);
  await events.assertWhole();
  const target = await scratchDirectory(t);
  const backUp = () => run(EBB_TOOL, ['backup', server.uri, target]);
  await waitFor('a backup', () => backUp().catch(({ stderr }) => assert.match(stderr, /is full|No space/)), PATIENTLY);
  await whenThereIsRoom('a delete', () => other.deleteOne({ _id: 1 }, { writeConcern: { j: true } }));
  assert.equal((await storage(server)).diskFull, true);

  await events.collection.drop();
  await events.awaitWriting();
  assert.deepEqual(await ids(other), [2]);
  assert.equal(statSync(join(disk.dbpath, 'ballast')).size, (await storage(server)).ballastBytes);
});

test('on a full disk, fields go on expiring and reads go on sliding', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const logins = server.db().collection('logins');
  const setRules = (afterSeconds) => {
    const expiryRules = [{ name: 'idle', slide: 'at_1' }, { name: 'ip', unset: ['ip'], at: 'seen', afterSeconds }];
    return server.db().command({ collMod: 'logins', expiryRules });
  };
  await logins.createIndex({ at: 1 }, { expireAfterSeconds: 20_000 });
  await setRules(86_400);
  await logins.insertOne({ _id: 1, at: LONG_AGO, seen: LONG_AGO, ip: 'a' });
  await awaitIdle(server, disk);
  disk.fill();
  assert.equal((await storage(server)).diskFull, true);
  assert.ok((await whenThereIsRoom('a read', () => logins.findOne({ _id: 1 }))).at > LONG_AGO);
  await whenThereIsRoom('a shorter rule', () => setRules(0));
  const report = () => server.db().command({ expiryReport: 'logins' });
  await waitFor('the sweep', async () => (await report()).indexes.some(({ removed }) => removed.documents === 1), PATIENTLY);
  await assert.rejects(logins.insertOne({}), refused);
});

test('a busy server survives another program taking every byte, again and again', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  for (let round = 0; round < 4; round++) {
    const before = events.stored.length;
    const flooding = events.flood([5, 20, 50]);
    await waitFor('some writes', () => events.stored.length > before + MEGABYTES * 20, { everyMs: 1 });
    disk.fill();
    await flooding;
    await events.assertWhole();
    if (round < 3) {
      disk.free();
      await events.awaitWriting();
    }
  }
  await events.expireAll();
  await events.awaitWriting();
});

test('a server starts and stops on a disk with no byte free, also after a kill', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  await events.add(MEGABYTES * 130);
  for (const end of ['kill', 'stop', 'stop']) {
    await server[end]();
    disk.fill();
    await server.launch();
    await events.add(1); // Refused, unless the start has freed enough by replacing the old logs.
    await events.assertWhole();
  }
  await events.expireAll();
  await events.awaitWriting();
});

test('a stop on a full disk takes what is free back into the ballast', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const ballast = join(disk.dbpath, 'ballast');
  const whole = statSync(ballast).size;
  disk.fill();
  truncateSync(ballast, whole / 2);
  await server.stop();
  assert.ok(statSync(ballast).size > whole * 0.9);
});

test('with no byte free and no ballast, the start fails with a clear error and loses nothing', options, async (t) => {
  const { server, disk } = await startOnSmallDisk(t);
  const events = await Events.create(() => server.db());
  await events.add(100);
  await server.kill();
  rmSync(join(disk.dbpath, 'ballast'));
  disk.fill();
  await assert.rejects(server.launch(), /the disk has no space for .*free some space/);
  disk.free();
  await server.launch();
  await events.assertWhole();
});

test('a replica set that fills its disks refuses writes, and resumes when the data expires', options, async (t) => {
  const { set, diskOf } = await startSetOnSmallDisks(t);
  set.members.forEach((server) => diskOf(server).take(0.5));
  const events = await Events.create(() => set.client.db('test'));
  await events.flood([20, 100]);
  await events.assertWhole();
  await events.expireAll();
  await Promise.all(set.members.map(awaitSpaceBack));
  await events.awaitWriting();
  await set.assertAlike('test');
});

test('a set goes on while a majority has space, and a full member catches up without a restart', options, async (t) => {
  const { set, diskOf } = await startSetOnSmallDisks(t);
  const events = await Events.create(() => set.client.db('test'));
  const [first, second] = await set.secondaries();
  diskOf(first).fill();
  await events.add(1);
  await waitFor('the full member to apply a write', () => first.db().collection('events').findOne());
  for (let i = 0; i < MEGABYTES * 2; i++) {
    assert.ok(await events.add(50));
  }
  assert.equal((await storage(first)).diskFull, true);

  diskOf(second).fill();
  await events.flood([1]);
  await assert.rejects(events.collection.insertOne({}), { code: OUT_OF_DISK_SPACE, message: /too many members/ });
  await events.assertWhole();
  [first, second].forEach((server) => diskOf(server).free());
  await events.awaitWriting();

  const primary = await set.primary();
  const flooding = events.flood([5, 20]);
  diskOf(primary).fill();
  await flooding;
  await events.assertWhole();
  diskOf(primary).free();
  await events.awaitWriting();
  await set.assertAlike('test');
});

test('a member starts, is elected and logs deletes on a disk with no byte free', options, async (t) => {
  const disk = await mountSmallDisk(MEGABYTES);
  const set = new ReplicaSet(() => ({ args: ['--dbpath', disk.dbpath] }));
  t.after(() => set.close().finally(disk.unmount));
  await set.initiate(1, { settings: { electionTimeoutMillis: 200 } });
  const [member] = set.members;
  const events = await Events.create(() => member.db());
  await events.add(100);
  for (const end of ['kill', 'stop']) {
    await member[end]();
    disk.fill();
    await set.revive(member);
    await set.primary();
    disk.fill();
    const _id = events.stored.pop();
    await whenThereIsRoom('a delete', () => events.collection.deleteOne({ _id }));
    assert.equal((await storage(member)).diskFull, true);
    await events.assertWhole();
  }
});
