// The limits of 256 and 512 MiB in docs/limits.md: work well within each, and work beyond it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sharedServer } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';

const MIB = 2 ** 20;
const server = await sharedServer({ parameters: { maxWorkingMemoryBytes: 2000 * MIB } });
const text = 'x'.repeat(4 * MIB);

const list = (length, make) => Array.from({ length }, (_, i) => make(i));
const fields = (count, name, value) => Object.fromEntries(list(count, (i) => [name(i), value]));
const deepPath = (i) => `${i}${'.a'.repeat(170)}`;
const aggregate = (...pipeline) => ({ aggregate: 'c', pipeline, cursor: {} });
/** Makes `count` strings of 8 MiB, and keeps only their lengths. */
const lengths = (count, string) => list(count, () => ({ $strLenBytes: { $concat: [string, string] } }));

// A number that is taken, one that is refused, the refusal, and the command for a number.
const CASES = {
  'a parsed filter': [
    100,
    100_000,
    /filter needs more than 256/,
    (n) => ({ count: 'c', query: { $or: Array(n).fill(fields(36, (i) => i.toString(36), null)) } }),
  ],
  'parsed expressions': [
    4,
    60,
    /constants need more than 256/,
    (n) => aggregate({ $project: { n: { $let: { vars: { text }, in: lengths(n, '$$text') } } } }),
  ],
  'an expression for one document': [
    4,
    60,
    /expression needs more than 256/,
    (n) => aggregate({ $project: { n: lengths(n, '$text') } }),
  ],
  'a pipeline for one document': [
    4,
    200,
    /take more than 512/,
    (n) => aggregate(...list(n, (i) => ({ $set: { i } })), { $project: { i: 1 } }),
  ],
  'an update': [
    100,
    40_000,
    /update needs more than 512/,
    (n) => ({ findAndModify: 'c', update: { $unset: fields(n, deepPath, 1) }, fields: { _id: 1 } }),
  ],
};

for (const [what, [within, beyond, message, make]] of Object.entries(CASES)) {
  test(`the memory of ${what} is bounded`, async () => {
    const db = server.freshDb();
    await db.collection('c').insertOne({ text });
    await assert.rejects(db.command(make(beyond)), { code: 146, message });
    await db.command(make(within));
    await db.dropDatabase();
  });
}

test('a commit in a replica set may have 256 MiB with its index keys', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(1);
  const collection = set.client.db('test').collection('c');
  await collection.createIndexes(list(5, (i) => ({ key: { text: 1, numbers: 1, [`f${i}`]: 1 } })));
  const insert = (count) => collection.insertOne({ text, numbers: list(count, (i) => i) });
  await assert.rejects(insert(14), { code: 10334, message: /at most 256/ });
  await insert(1);
  assert.equal(await collection.countDocuments(), 1);
});
