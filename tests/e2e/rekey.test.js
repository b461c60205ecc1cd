// Collated keys that one release of ICU has made, opened under another.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { storedCount } from './support/backlog.js';
import { OTHER_ICU, killInRekey } from './support/collator.js';
import { handOver } from './support/hand-over.js';
import { Server, ids, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';

const collation = { locale: 'en', strength: 2 };
const natural = (c) =>
  c
    .find({}, { sort: { $natural: 1 } })
    .map(({ _id }) => _id)
    .toArray();
const errorsOf = async (db) => (await db.command({ validate: 'c' })).errors;
const listed = async (db) => [await db.listCollections().toArray(), await db.collection('c').indexes()];

async function upgrade(server, wrapper = OTHER_ICU) {
  await server.restart({ wrapper });
  return [server.db(), server.db().collection('c')];
}

for (const [kind, options] of Object.entries({
  plain: {},
  collated: { collation },
  capped: { collation, capped: true, size: 100_000 },
})) {
  test(`a ${kind} collection is rekeyed once, and keeps its specs and its order`, async (t) => {
    const server = await startServer(t);
    const old = await server.db().createCollection('c', options);
    await old.createIndexes([{ key: { mail: 1 }, unique: true, collation }, { key: { n: 1 } }]);
    const order = ['b', 7, 'ab', 'aab'];
    await old.insertMany(order.map((_id, n) => ({ _id, n, mail: `${_id}@example.com` })));
    const before = await listed(server.db());

    const [db, c] = await upgrade(server);
    assert.match(server.log, /rekeyed/);
    assert.doesNotMatch(server.log, /share a key/);
    assert.deepEqual(await listed(db), before);
    assert.deepEqual(await errorsOf(db), []);
    assert.deepEqual(await natural(c), order);
    assert.equal((await c.findOne({ mail: 'AB@example.com' }, { collation, hint: 'mail_1' }))._id, 'ab');
    assert.equal((await c.findOne({ _id: 'ab' })).n, 2);
    await assert.rejects(c.insertOne({ mail: 'B@example.com' }), { code: 11000 });
    await assert.rejects(c.insertOne({ _id: 'b' }), { code: 11000 });
    await server.restart();
    assert.doesNotMatch(server.log, /rekey/);
  });
}

for (const [kind, options] of Object.entries({
  collated: { collation },
  clustered: { collation, clusteredIndex: { key: { _id: 1 }, unique: true }, expireAfterSeconds: 1 },
})) {
  test(`keys that collide in a ${kind} collection are reported, and their documents stay in reach`, async (t) => {
    const server = await startServer(t);
    const old = await server.db().createCollection('c', options);
    await old.createIndex({ mail: 1 }, { unique: true });
    await old.insertMany(['ab', 'a-b', 'ab-', 'z'].map((_id, n) => ({ _id, n, mail: n < 2 ? _id : n })));
    await old.insertOne({ _id: new Date(-5), mail: 'from before 1970, so it never expires' });

    const [db, c] = await upgrade(server);
    assert.equal(server.log.match(/share a key/g).length, 2);
    assert.equal((await errorsOf(db)).filter((error) => /unique keys are repeated/.test(error)).length, 2);
    assert.equal(await c.countDocuments({ mail: 'ab' }), 2);
    for (const n of [0, 1, 2]) {
      assert.equal((await c.find({ _id: 'AB' }).toArray()).length, 3 - n);
      await assert.rejects(c.insertOne({ _id: 'AB', mail: 'new' }), { code: 11000, keyPattern: { _id: 1 } });
      assert.equal((await c.updateOne({ _id: 'ab', n }, { $set: { seen: true } })).modifiedCount, 1);
      assert.equal((await c.deleteOne({ _id: 'ab', n })).deletedCount, 1);
    }
    await c.insertOne({ _id: 'ab', mail: 'ab' });
    assert.deepEqual(await errorsOf(db), []);

    const [again, back] = await upgrade(server, []);
    assert.deepEqual(await ids(back), ['ab', 'z', new Date(-5)]);
    assert.deepEqual(await errorsOf(again), []);
  });
}

test('a partial filter is judged anew, and held-back documents stay hidden until they are removed', async (t) => {
  const server = await startServer(t);
  const old = await server.db().createCollection('c', { collation });
  await old.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await server.db().command({ collMod: 'c', index: { name: 'at_1', removal: { paused: true } } });
  await old.insertMany([
    { _id: 'ab', at: new Date(0) },
    { _id: 'a-b', kind: 'x-y', tags: [1, 2] },
  ]);
  await old.createIndex({ tags: 1 }, { partialFilterExpression: { kind: 'xy' } });

  const [db, c] = await upgrade(server);
  assert.equal(await storedCount(c), 2);
  assert.deepEqual(await ids(c), ['a-b']);
  assert.equal((await c.find({ kind: 'xy', tags: { $gt: 0 } }, { hint: 'tags_1' }).toArray()).length, 1);
  await db.command({ collMod: 'c', index: { name: 'at_1', removal: { paused: false } } });
  await waitFor('the removal', async () => (await storedCount(c)) === 1);
  assert.deepEqual(await errorsOf(db), []);
});

test('a rekey that is killed in each of its steps loses nothing, whichever ICU comes next', async (t) => {
  const COUNT = 600;
  const small = { args: ['--wiredTigerCacheSizeGB', '0.25'] }; // So a step takes several commits.
  const server = await startServer(t, small);
  const old = await server.db().createCollection('c', { collation });
  await old.createIndex({ mail: 1 }, { unique: true });
  const order = Array.from({ length: COUNT }, (_, n) => `k${(n * 7919) % COUNT}`);
  await old.insertMany(order.map((_id) => ({ _id, mail: _id, text: 'x'.repeat(30_000) })));
  for (const [steps, wrapper] of [
    [1, []],
    [2, []],
    [3, OTHER_ICU],
  ]) {
    await server.stop();
    await killInRekey(server.dbpath, steps * COUNT - 1, small);
    await server.launch({ wrapper });
    assert.match(server.log, /rekeyed/);
    assert.deepEqual(await errorsOf(server.db()), []);
    assert.deepEqual(await natural(server.db().collection('c')), order);
  }
});

test('a rekey that finds the disk full costs only its collection, for now', { skip: mountObstacle() }, async (t) => {
  const disk = await mountSmallDisk(32);
  const server = await Server.start({ args: ['--dbpath', disk.dbpath] });
  t.after(() => server.close().finally(disk.unmount));
  const old = await server.db().createCollection('c', { collation });
  await old.createIndex({ mail: 1 }, { unique: true });
  await old.insertMany(['b', 'ab'].map((_id) => ({ _id, mail: _id })));
  await server.db().collection('plain').insertOne({ _id: 1 });
  await server.stop();
  disk.fill();
  await server.launch({ wrapper: OTHER_ICU });
  assert.match(server.log, /cannot be used until/);
  await assert.rejects(server.db().collection('c').findOne(), { code: 161 });
  assert.deepEqual(await ids(server.db().collection('plain')), [1]);

  disk.free();
  const [db, c] = await upgrade(server);
  assert.deepEqual(await natural(c), ['b', 'ab']);
  assert.deepEqual(await errorsOf(db), []);
});

test('a secondary with another ICU keeps in step and refuses to guess, and rekeys the set once elected', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(2);
  await set.awaitHealth();
  const c = await set.client.db('test').createCollection('c', { collation });
  await c.insertOne({ _id: 'b' });
  const upgradeMember = async (member) => {
    await member.stop();
    await set.revive(member, { wrapper: OTHER_ICU });
    await set.awaitHealth();
  };
  const [first, second] = set.members;
  await upgradeMember(second);

  for (const _id of ['ab', 'c']) {
    const primary = await set.primary();
    const [secondary] = await set.secondaries();
    await c.insertOne({ _id });
    await primary.db().collection('plain').insertOne({ _id });
    await waitFor('the secondary', () => secondary.db().collection('plain').findOne({ _id }));
    assert.deepEqual(await c.findOne({ _id: 'B' }), { _id: 'b' });
    await assert.rejects(secondary.db().collection('c').findOne({ _id: 'B' }), { code: 161 });
    await handOver(set);
  }
  await upgradeMember(first);
  await set.assertAlike('test');
  assert.deepEqual(await natural(c), ['b', 'ab', 'c']);
});
