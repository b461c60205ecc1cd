// A short page tells a client that there is no more. So a document that a getMore leaves out must not use up a limit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOUR_S } from './support/backlog.js';
import { beforeDeadline, secondsFromNow, sharedServer } from './support/index.js';

const server = await sharedServer();
const sort = { n: 1 };
const batchSize = 1;
const page = [{ $sort: sort }, { $skip: 1 }, { $limit: 4 }];
const join = { $lookup: { from: 'c', localField: '_id', foreignField: '_id', as: 'self' } };
const pipeline = (c, ...stages) => c.aggregate(stages, { batchSize });

test('documents that expire in a sort are replaced by the next, and none comes twice', async () => {
  const full = [1, 4, 5, 6];
  const cases = [
    [(c) => c.find({}, { sort, skip: 1, limit: 4, batchSize, projection: { n: 1 } }), full],
    [(c) => c.find({}, { sort: { $natural: 1 }, skip: 1, limit: 4, batchSize }), full],
    [(c) => c.db.collection('v').find({}, { sort, skip: 1, limit: 4, batchSize }), full],
    [(c) => pipeline(c, ...page, join), full],
    [(c) => pipeline(c, join, { $match: { self: { $size: 1 } } }, ...page), full],
    [(c) => c.find({ _id: { $lt: 6 } }, { sort, skip: 1, limit: 4, batchSize }), [1, 4, 5]],
    // Here the limit counts documents and the cursor rows, so the page stands.
    [(c) => pipeline(c, ...page, { $set: { two: [1, 2] } }, { $unwind: '$two' }), [1, 1, 4, 4]],
  ];
  const cursors = await beforeDeadline(async (soon) => {
    const db = server.freshDb();
    const c = db.collection('c');
    const later = secondsFromNow(HOUR_S);
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await db.createCollection('v', { viewOn: 'c', pipeline: [{ $unset: 'at' }] });
    await c.insertMany([0, 1, 1, 1, 1, 1, 2, 3].map((n, _id) => ({ _id, n, at: [2, 3].includes(_id) ? soon : later })));
    const opened = cases.map(([open]) => open(c));
    await Promise.all(opened.map((cursor) => cursor.hasNext()));
    await c.updateOne({ _id: 1 }, { $set: { n: 1.5 } }); // It has been given, and now sorts among the replacements.
    return opened;
  });
  for (const [i, cursor] of cursors.entries()) {
    const given = (await cursor.toArray()).map(({ _id }) => _id);
    assert.deepEqual(given, cases[i][1], String(cases[i][0]));
  }
});
