// Hashed, text and wildcard indexes where they meet expiry, transactions and cursors, and what their queries cost.
// recorded/index-kinds.jsonl has their answers and refusals.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Decimal128 } from 'mongodb';
import { Random } from '../differential/generate/random.js';
import { ids, sharedServer, startServer, waitFor } from './support/index.js';

const server = await sharedServer();
const SCORE = { $meta: 'textScore' };
const text = ($search) => ({ $text: { $search } });

async function collectionOf(documents, key, options, db = server.freshDb()) {
  const collection = db.collection('c');
  await collection.insertMany(documents);
  await collection.createIndex(key, options);
  return collection;
}

async function work(cursor) {
  const { nReturned, totalKeysExamined, totalDocsExamined } = (await cursor.explain('executionStats')).executionStats;
  return { rows: nReturned, keys: totalKeysExamined, documents: totalDocsExamined };
}

const numbered = (count, make) => Array.from({ length: count }, (_, _id) => ({ _id, ...make(_id) }));

for (const [kind, key, filter] of [
  ['hashed', { w: 'hashed' }, (w) => ({ w })],
  ['text', { w: 'text' }, (w) => text(`${w} zebra`)],
  ['wildcard', { '$**': 1 }, (w) => ({ w })],
]) {
  describe(`a ${kind} index`, () => {
    test('hides expired documents, leaves with them, and outlasts a crash', async (t) => {
      const own = await startServer(t);
      const open = () => own.db('test').collection('c');
      const stored = async () => (await own.db('test').command({ validate: 'c' })).keysPerIndex.i;
      const [past, future] = [new Date(0), new Date(4e12)];
      await collectionOf([{ _id: -1, w: 'cat', at: future }], key, { name: 'i' }, own.db('test'));
      const entries = await stored();
      await open().createIndex({ at: 1 }, { expireAfterSeconds: 0 });
      const steer = (paused) => own.db('test').command({ collMod: 'c', index: { name: 'at_1', removal: { paused } } });
      await steer(true);
      await open().insertMany(numbered(600, () => ({ w: 'cat', list: [1, 2], at: past })));
      assert.ok((await stored()) >= entries + 600);
      assert.deepEqual(await ids(open(), filter('cat')), [-1]);
      assert.equal(await open().countDocuments(filter('cat')), 1);
      if (kind === 'text') {
        assert.deepEqual(await open().find(filter('cat')).sort({ s: SCORE }).project({ _id: 1 }).toArray(), [{ _id: -1 }]);
      }
      await steer(false);
      await waitFor('the sweep', async () => (await stored()) === entries);
      await own.restart({ kill: true });
      assert.deepEqual(await ids(open(), filter('cat')), [-1]);
      assert.equal((await own.db('test').command({ validate: 'c' })).valid, true);
    });

    test("shows a transaction's writes to it alone", async () => {
      const collection = await collectionOf(numbered(2, () => ({ w: 'cat' })), key);
      await server.client.withSession((session) =>
        session.withTransaction(async () => {
          await collection.updateOne({ _id: 0, ...filter('cat') }, { $set: { w: 'dog' } }, { session });
          assert.deepEqual(await collection.distinct('_id', filter('dog'), { session }), [0]);
          assert.deepEqual(await collection.distinct('_id', filter('cat'), { session }), [1]);
          assert.deepEqual(await ids(collection, filter('dog')), []);
        }),
      );
      assert.deepEqual(await ids(collection, filter('dog')), [0]);
    });

    test('does not find an expired field, nor what it held', async () => {
      const db = server.freshDb();
      const rule = { name: 'w', unset: ['w'], at: 'at', afterSeconds: 0 };
      await db.createCollection('c', { expiryRules: [rule] });
      const collection = await collectionOf([{ _id: 1, w: 'cat', at: new Date(4e12) }], key, {}, db);
      await collection.insertMany(numbered(300, (n) => ({ _id: n + 2, w: 'cat', at: new Date(0) })));
      assert.equal(await collection.countDocuments(filter('cat')), 1);
      assert.deepEqual(await ids(collection, filter('cat')), [1]);
    });

    test('reads only the matches', async () => {
      const collection = await collectionOf(numbered(300, (n) => ({ w: `w${n % 100}` })), key);
      const { rows, keys, documents } = await work(collection.find(filter('w7')));
      assert.deepEqual([rows, documents], [3, 3]);
      assert.ok(keys <= 5, `${keys} keys`);
    });
  });
}

test('a hashed index finds a decimal by the double that equals it', async () => {
  const collection = await collectionOf([{ _id: 1, n: new Decimal128('3.5') }], { n: 'hashed' });
  assert.equal(await collection.countDocuments({ n: 3.5 }, { hint: 'n_hashed' }), 1);
});

test('an array spoils the bounds and the order of no other path of a wildcard index', async () => {
  const collection = await collectionOf(numbered(300, (n) => ({ n, list: [n, n + 1000] })), { '$**': 1 });
  assert.deepEqual(await work(collection.find({ n: { $gte: 150, $lt: 152 } })), { rows: 2, keys: 2, documents: 2 });
  const last = collection.find({ n: { $gte: 0 } }, { sort: { n: -1 }, limit: 1, projection: { _id: 0, n: 1 } });
  assert.deepEqual(await work(last), { rows: 1, keys: 1, documents: 0 });
  assert.deepEqual(await ids(collection, { list: { $gt: 500, $lt: 2 } }), [0, 1]);
});

test('a wildcard index does not take a name with a dot for a path', async () => {
  const collection = await collectionOf([{ _id: 1, a: { 'b.c': 1 } }], { '$**': 1 });
  assert.deepEqual(await ids(collection, { 'a.b.c': 1 }), []);
  assert.deepEqual(await ids(collection, { a: { $exists: true } }), [1]);
});

test('$text finds what a search of every document does', async () => {
  const r = new Random(1);
  const words = (most) => r.list(1, most, () => `w${r.int(0, 9)}`);
  const documents = numbered(60, () => ({ w: words(6).join(' ') }));
  const collection = await collectionOf(documents, { w: 'text' });
  for (let round = 0; round < 60; round++) {
    const wanted = words(3);
    const negated = r.chance(0.4) ? words(2) : [];
    const phrases = r.chance(0.4) ? [words(2)] : [];
    const filter = text([...wanted, ...negated.map((w) => `-${w}`), ...phrases.map((p) => `"${p.join(' ')}"`)].join(' '));
    const expected = documents
      .filter(({ w }) => [...wanted, ...phrases.flat()].some((each) => w.includes(each)))
      .filter(({ w }) => !negated.some((each) => w.includes(each)) && phrases.every((p) => w.includes(p.join(' '))))
      .map(({ _id }) => _id);
    const scored = (query) => collection.find(query, { projection: { s: SCORE }, sort: { _id: 1 } }).toArray();
    assert.deepEqual(await ids(collection, filter), expected);
    assert.equal(await collection.countDocuments(filter), expected.length);
    // In an $or, scores are worked out from the documents.
    assert.deepEqual(await scored(filter), await scored({ $or: [filter, { _id: -1 }] }));
  }
});

test('the best matches are found without fetching the others', async () => {
  const collection = await collectionOf(numbered(200, (n) => ({ w: `cat dog ${'x '.repeat(n)}` })), { w: 'text' });
  const best = (words) => collection.find(text(words), { sort: { s: SCORE }, limit: 2, projection: { _id: 1 } });
  assert.deepEqual(await best('cat dog').toArray(), [{ _id: 0 }, { _id: 1 }]);
  assert.deepEqual(await work(best('cat')), { rows: 2, keys: 2, documents: 2 });
  assert.equal((await work(best('cat dog'))).documents, 2);
});

test('a ranked cursor leaves out what has stopped matching since its last batch', async () => {
  const collection = await collectionOf(numbered(5, (n) => ({ w: `cat ${'x '.repeat(n)}` })), { w: 'text' });
  const cursor = collection.find(text('cat dog'), { sort: { s: SCORE }, batchSize: 1, projection: { _id: 1 } });
  assert.deepEqual(await cursor.next(), { _id: 0 });
  await collection.updateOne({ _id: 2 }, { $set: { w: 'cow' } });
  await collection.deleteOne({ _id: 3 });
  assert.deepEqual(await cursor.toArray(), [{ _id: 1 }, { _id: 4 }]);
});

test('a byte order mark or a NUL hides no word', async () => {
  const collection = await collectionOf([{ _id: 1, w: '\ufeffcats\0dogs' }], { w: 'text' });
  assert.deepEqual([await ids(collection, text('cat')), await ids(collection, text('dog'))], [[1], [1]]);
});

test('a search has limits', async () => {
  const collection = await collectionOf([{ _id: 1, w: 'cat' }], { w: 'text' });
  assert.deepEqual(await ids(collection, text('"cat" '.repeat(1000))), [1]);
  await assert.rejects(ids(collection, text('"cat" '.repeat(1001))), { code: 2 });
  assert.deepEqual(await ids(collection, text('cat'.padEnd(2 ** 20))), [1]);
  await assert.rejects(ids(collection, text('cat'.padEnd(2 ** 20 + 1))), { code: 2 });
});
