// Reads and writes that pass over what they need not look at: a backlog, an unchanged array, other collections.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOUR_S } from './support/backlog.js';
import { secondsFromNow, sharedServer, waitFor } from './support/index.js';

const shared = await sharedServer();

const ids = async (cursor) => (await cursor.toArray()).map(({ _id }) => _id);
const pause = (c, name) => c.db.command({ collMod: c.collectionName, index: { name, removal: { paused: true } } });
const work = async (cursor) => (await cursor.explain('executionStats')).executionStats;

async function holding(...fields) {
  const c = shared.freshDb().collection('c');
  for (const field of fields) {
    await pause(c, await c.createIndex({ [field]: 1 }, { expireAfterSeconds: HOUR_S }));
  }
  return c;
}

test('a scan of a TTL index leaps its backlog from either side, and misses nothing around it', async () => {
  const c = await holding('at');
  const expired = Array.from({ length: 500 }, (_, _id) => ({ _id, at: secondsFromNow(-2 * HOUR_S - _id) }));
  const live = [
    { _id: 'null', at: null },
    { _id: 'bool', at: true },
    { _id: 'date', at: secondsFromNow(0) },
    { _id: 'regex', at: /x/ },
  ];
  const odd = [{ at: new Date(-1) }, { at: [secondsFromNow(-2 * HOUR_S), secondsFromNow(60)] }];
  await c.insertMany([...expired, ...odd, ...live]);
  const order = live.map(({ _id }) => _id);
  for (const at of [1, -1]) {
    const find = (filter) => c.find(filter).sort({ at }).hint('at_1');
    assert.deepEqual(await ids(find({}).batchSize(1)), at === 1 ? order : order.toReversed());
    assert.ok((await work(find({}))).totalKeysExamined < 10);
    assert.deepEqual(await ids(find({ at: { $lt: expired[9].at } })), []);
    assert.deepEqual(await ids(find({ at: { $gt: expired[9].at } })), ['date']);
    assert.deepEqual(await ids(find({ at: { $in: [true, expired[9].at, live[2].at] } })), at === 1 ? ['bool', 'date'] : ['date', 'bool']);
    await c.client.withSession((session) =>
      session.withTransaction(async () => {
        const found = (filter) => ids(c.find(filter, { session }).sort({ at }).hint('at_1'));
        await c.insertOne({ _id: 'own', at: secondsFromNow(30) }, { session });
        assert.deepEqual(await found({ at: { $lt: expired[9].at } }), []);
        assert.deepEqual((await found({ at: { $gt: expired[9].at } })).sort(), ['date', 'own']);
        await c.deleteOne({ _id: 'own' }, { session });
      }),
    );
  }
});

test('a count takes off each expired document once, whether one TTL index has expired it or two', async () => {
  const c = await holding('a', 'b');
  const [old, older, now] = [-2, -3, 0].map((hours) => secondsFromNow(hours * HOUR_S));
  await c.insertMany([{ a: [old, older, now], b: now }, { a: old }, { a: now, b: now }]);
  assert.equal(await c.countDocuments(), 1);
  await c.insertMany([{ a: old, b: [old, older] }, { b: old }, { a: old, b: old }]);
  assert.equal(await c.countDocuments(), 1);
});

test('the nulls that a rule has made come without reading the documents behind them', async () => {
  const db = shared.freshDb();
  const c = await db.createCollection('c', { expiryRules: [{ name: 'ip', unset: ['ip'], at: 'at', afterSeconds: HOUR_S }] });
  await c.createIndex({ ip: 1 });
  await pause(c, 'expiryRules.ip');
  const at = secondsFromNow(-HOUR_S / 2);
  await c.insertMany([...Array.from({ length: 1000 }, (_, _id) => ({ _id, ip: `a${_id}`, at })), { _id: -1, ip: 'z' }]);
  await db.command({ collMod: 'c', expiryRules: [{ name: 'ip', unset: ['ip'], at: 'at', afterSeconds: 1 }] });
  await waitFor('the rule', async () => (await c.findOne({ _id: 0 })).ip === undefined);
  assert.ok((await work(c.find().sort({ ip: 1 }).limit(1))).totalDocsExamined < 300);
  assert.deepEqual(await ids(c.find().sort({ ip: 1 }).skip(999)), [999, -1]);
});

test('an update beside an indexed array leaves its entries right', async () => {
  const c = shared.freshDb().collection('c');
  await c.createIndexes([{ key: { tags: 1 } }, { key: { 'seen.at': 1 } }]);
  await c.insertOne({ _id: 1, tags: [1, 2], seen: [{ at: new Date(1) }, { at: new Date(2) }] });
  for (const update of [{ $set: { n: 1 } }, { $inc: { n: 1 } }, { $set: { 'tags.0': 3 } }, { $set: { more: 'x' } }]) {
    await c.updateOne({ _id: 1 }, update);
    assert.equal((await c.db.command({ validate: 'c', full: true })).valid, true);
  }
  assert.deepEqual(await Promise.all([1, 2, 3].map((tags) => c.countDocuments({ tags }))), [0, 1, 1]);
});

test('listCollections of one name applies the whole filter', async () => {
  const db = shared.freshDb();
  await db.createCollection('a');
  await db.createCollection('a.b', { viewOn: 'a', pipeline: [] });
  const filters = [{ name: 'a' }, { name: 'a.b' }, { name: 'a', type: 'view' }, { name: 'a\0' }, { name: '' }];
  const names = async (filter) => (await db.listCollections(filter).toArray()).map(({ name }) => name);
  assert.deepEqual(await Promise.all(filters.map(names)), [['a'], ['a.b'], [], [], []]);
});
