// The server's bulkWrite command, which writes to several collections at once.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Long } from 'mongodb';
import { assertRefused, startGuarded } from './support/access.js';
import { ids, secondsFromNow, sharedServer, startServer } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';

const server = await sharedServer();

const insert = (_id, at = 0) => ({ insert: at, document: { _id } });
const raise = (_id, at = 0, more = {}) => ({ update: at, filter: { _id }, updateMods: { $inc: { n: 1 } }, ...more });
const remove = (_id, at = 0) => ({ delete: at, filter: { _id } });
const command = (collections, ops, more) => ({
  bulkWrite: 1,
  ops,
  nsInfo: collections.map((collection) => ({ ns: collection.namespace ?? collection })),
  ...more,
});
const twoCollections = () => [server.freshDb().collection('a'), server.freshDb().collection('b')];
const outcomes = (reply) => reply.cursor.firstBatch.map(({ idx, code, n }) => [idx, code ?? `n=${n}`]);

test("a driver's bulkWrite spans databases, with let, sort and expired documents", async () => {
  const [a, b] = twoCollections();
  await b.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await b.insertMany([1, 2].map((_id) => ({ _id, until: secondsFromNow(-1) })));
  const models = [
    ...[1, 2, 3].map((_id) => ({ namespace: a.namespace, name: 'insertOne', document: { _id } })),
    { namespace: b.namespace, name: 'insertOne', document: { _id: 1 } },
    { namespace: b.namespace, name: 'updateOne', filter: { _id: 2 }, update: { $set: { n: 1 } }, upsert: true },
    { namespace: a.namespace, name: 'updateOne', filter: {}, update: [{ $set: { n: '$$n' } }], sort: { _id: -1 } },
    { namespace: a.namespace, name: 'deleteMany', filter: { n: null } },
  ];
  const result = await server.client.bulkWrite(models, { let: { n: 7 }, verboseResults: true });
  const counts = { insertedCount: 4, upsertedCount: 1, matchedCount: 1, modifiedCount: 1, deletedCount: 2 };
  assert.partialDeepStrictEqual({ ...result }, counts);
  assert.equal(result.updateResults.get(4).upsertedId, 2);
  assert.deepEqual(await a.find().toArray(), [{ _id: 3, n: 7 }]);
  assert.deepEqual(await b.find().sort({ _id: 1 }).toArray(), [{ _id: 1 }, { _id: 2, n: 1 }]);
});

test('a failure ends an ordered write, and takes its place among the results of an unordered one', async () => {
  const ops = [insert(1), insert(1), insert([2]), insert(3), raise(3, 0, { multi: true, sort: { n: 1 } }), remove(3)];
  const send = (more) => server.admin(command(twoCollections(), ops, more));
  const all = [[0, 'n=1'], [1, 11000], [2, 53], [3, 'n=1'], [4, 9], [5, 'n=1']];
  const ordered = await send();
  assert.deepEqual(outcomes(ordered), all.slice(0, 2));
  assert.partialDeepStrictEqual(ordered, { nErrors: 1, nInserted: 1, nDeleted: 0 });
  assert.deepEqual(ordered.cursor.firstBatch[1].keyValue, { _id: 1 });
  assert.deepEqual(outcomes(await send({ ordered: false })), all);
  const brief = await send({ ordered: false, errorsOnly: true });
  assert.deepEqual(outcomes(brief), [all[1], all[2], all[4]]);
  assert.partialDeepStrictEqual(brief, { nErrors: 3, nInserted: 2, nDeleted: 1 });
});

test('a malformed statement or name fails the command before anything is written', async () => {
  const [a] = twoCollections();
  for (const [second, ns, code] of [
    [insert(2, 2), 'x.y', 2],
    [{ document: {}, insert: 0 }, 'x.y', 40415],
    [{ update: 0, filter: {} }, 'x.y', 40414],
    [insert(2, 1), 'x', 73],
    [insert(2, 1), 'x.system.profile', 73],
  ]) {
    await assert.rejects(server.admin(command([a, ns], [insert(1), second])), { code });
  }
  await assert.rejects(server.admin(command([a], [])), { code: 16 });
  assert.deepEqual(await ids(a), []);
});

test('results beyond one batch follow by getMore, up to the limit on upserted ids', async () => {
  const [a] = twoCollections();
  const updateMods = [{ $set: { _id: { $concat: ['$$long', { $toString: '$n' }] } } }];
  const ops = [...Array(10).keys()].map((n) => ({ update: 0, filter: { n }, updateMods, upsert: true }));
  const more = { ordered: false, let: { long: 'x'.repeat(4 << 20) } };
  const results = await server.db('admin').runCursorCommand(command([a], ops, more)).toArray();
  assert.deepEqual(
    results.map(({ code, upserted }) => code ?? upserted._id.at(-1)),
    [...'01234567', 146],
  );
  assert.equal(await a.countDocuments(), 8);
});

test('explain takes one update or delete, and changes nothing', async () => {
  const [a, b] = twoCollections();
  await b.insertOne({ _id: 1 });
  const explain = (...ops) => server.admin({ explain: command([a, b], ops) });
  assert.equal((await explain(remove(1, 1))).queryPlanner.namespace, b.namespace);
  await assert.rejects(explain(insert(1)), { code: 20 });
  await assert.rejects(explain(remove(1), remove(2)), { code: 16 });
  assert.deepEqual(await ids(b), [1]);
});

test('the counters and the profiler take each statement under its own collection', async (t) => {
  const own = await startServer(t);
  await own.db('x').command({ profile: 2 });
  await own.admin(command(['x.a', 'y.b'], [insert(1), insert(2), insert(1, 1), raise(1), remove(2)]));
  const { opcounters } = await own.admin({ serverStatus: 1 });
  assert.partialDeepStrictEqual(opcounters, { insert: 3, update: 1, delete: 1 });
  const entries = await own.db('x').collection('system.profile').find({ op: 'bulkWrite', ns: 'x.a' }).toArray();
  assert.equal(entries.length, 3);
  assert.partialDeepStrictEqual(entries, [{ ninserted: 2 }, { nMatched: 1 }, { ndeleted: 1 }]);
});

test('every statement needs its privilege on its own collection', async (t) => {
  const { root, userWith } = await startGuarded(t);
  const admin = (await userWith('readWrite@x', 'read@y')).db('admin');
  for (const second of [insert(1, 1), raise(1, 1), remove(1, 1)]) {
    await assertRefused(admin.command(command(['x.a', 'y.b'], [insert(1), second])));
  }
  await assertRefused(admin.command({ explain: command(['y.b'], [remove(1)]) }));
  await assertRefused(admin.command(command(['x.a'], [insert(1)], { bypassDocumentValidation: true })));
  assert.deepEqual(await ids(root.db('x').collection('a')), []);
  const allowed = command(['x.a', 'y.b'], [insert(1), raise(1), remove(1)], { cursor: { batchSize: 1 } });
  assert.equal((await admin.runCursorCommand(allowed).toArray()).length, 3);
});

test('sent again in a set, each statement takes effect once and gives the same result', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(1);
  await set.primary();
  const session = set.client.startSession();
  const ops = [raise(1, 0, { upsert: true }), insert(2, 1), insert(3, 1), raise(1), remove(2, 1), insert(2)];
  const send = async (count) => {
    const retryable = command(['x.a', 'y.b'], ops.slice(0, count), { txnNumber: Long.ONE });
    return (await set.client.db('admin').command(retryable, { session })).cursor.firstBatch;
  };
  const [begun, whole, again] = [await send(2), await send(6), await send(6)];
  assert.deepEqual(whole.slice(0, 2), begun);
  assert.deepEqual(again, whole);
  assert.deepEqual(await set.client.db('x').collection('a').find().toArray(), [{ _id: 1, n: 2 }, { _id: 2 }]);
  assert.deepEqual(await ids(set.client.db('y').collection('b')), [3]);
});
