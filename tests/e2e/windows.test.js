// Window stages on long inputs: against their definitions, on the disk, at their limits, and while documents expire.
// recorded/windows.jsonl holds mongod's answers for each operator.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { beforeDeadline, sharedServer } from './support/index.js';

const server = await sharedServer({ parameters: { internalQueryMaxBlockingSortMemoryUsageBytes: 20_000 } });
const range = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const windowed = (output, more) => ({ $setWindowFields: { sortBy: { _id: 1 }, output, ...more } });

async function holding(documents) {
  const collection = server.freshDb().collection('c');
  await collection.insertMany(documents);
  return collection;
}

test('windows that go to the disk give what their definitions do, unless the disk is forbidden', async () => {
  const rows = range(3000, (i) => ({ _id: i, part: i % 2, v: (i * 7919) % 1009, padding: 'x'.repeat(50) }));
  const collection = await holding(rows);
  const sum = (all) => all.reduce((a, b) => a + b, 0);
  const output = {
    sum: { $sum: '$v', window: { documents: [-400, 300] } },
    max: { $max: '$v', window: { range: [-600, 0] } },
    least: { $minN: { input: '$v', n: 3 }, window: { documents: [0, 200] } },
    rest: { $sum: '$v', window: { documents: ['current', 'unbounded'] } },
    far: { $shift: { output: '$v', by: 1000, default: -1 } },
  };
  const expected = [0, 1].flatMap((part) => {
    const own = rows.filter((row) => row.part === part);
    const values = (from, to) => own.slice(Math.max(0, from), to + 1).map((row) => row.v);
    return own.map((row, i) => ({
      ...row,
      sum: sum(values(i - 400, i + 300)),
      max: Math.max(...values(i - 300, i)),
      least: values(i, i + 200)
        .sort((a, b) => a - b)
        .slice(0, 3),
      rest: sum(values(i, own.length)),
      far: own[i + 1000]?.v ?? -1,
    }));
  });
  for (const partitionBy of ['$part', { $mod: ['$_id', 2] }]) {
    assert.deepEqual(await collection.aggregate([windowed(output, { partitionBy })]).toArray(), expected);
  }

  const inMemory = (spec) => collection.aggregate([windowed({ spec })], { allowDiskUse: false }).toArray();
  assert.equal((await inMemory({ $sum: '$v', window: { documents: [-5, 5] } })).length, rows.length);
  await assert.rejects(inMemory(output.rest), { code: 292 });
});

test('a huge number leaves no trace once it is out of the window', async () => {
  const collection = await holding([1e300, 0.5, 1.5, 2.5].map((v, _id) => ({ _id, v })));
  const window = { documents: [-1, 0] };
  const output = { sum: { $sum: '$v', window }, spread: { $stdDevPop: '$v', window } };
  assert.deepEqual(await collection.aggregate([windowed(output), { $skip: 2 }]).toArray(), [
    { _id: 2, v: 1.5, sum: 2, spread: 0.5 },
    { _id: 3, v: 2.5, sum: 4, spread: 0.5 },
  ]);
});

test('outputs and the documents that $densify makes are bounded', async () => {
  const collection = await holding([{ _id: 0 }]);
  const outputs = (count) => [windowed(Object.fromEntries(range(count, (i) => [`n${i}`, { $sum: 1 }])))];
  assert.equal((await collection.aggregate(outputs(1000)).next()).n999, 1);
  await assert.rejects(collection.aggregate(outputs(1001)).next(), { code: 2 });

  const upTo = (end) => [{ $densify: { field: '_id', range: { step: 1, bounds: [0, end] } } }, { $count: 'n' }];
  assert.deepEqual(await collection.aggregate(upTo(500_001)).toArray(), [{ n: 500_001 }]);
  await assert.rejects(collection.aggregate(upTo(500_002)).toArray(), { code: 5897900 });
});

test('a document that expires while a window holds it is not delivered, and counts in no later window', async () => {
  const stages = [windowed({ all: { $count: {} } }), { $unset: 'until' }];
  const { collection, cursor } = await beforeDeadline(async (until) => {
    const codes = await holding(range(4, (_id) => ({ _id, ...(_id % 2 === 1 && { until }) })));
    await codes.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
    const opened = codes.aggregate(stages, { batchSize: 1 });
    assert.deepEqual(await opened.next(), { _id: 0, all: 4 });
    return { collection: codes, cursor: opened };
  });
  assert.deepEqual(await cursor.toArray(), [{ _id: 2, all: 4 }]);
  assert.deepEqual(await collection.aggregate(stages).toArray(), [
    { _id: 0, all: 2 },
    { _id: 2, all: 2 },
  ]);
});
