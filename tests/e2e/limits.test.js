// Both sides of the limits in docs/limits.md. Those on users, connections, sessions, indexes and stages are tested
// beside their subjects.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { BSON, UUID } from 'mongodb';
import { sharedServer, startServer, waitFor } from './support/index.js';
import { Wire, body, documentOf, int32, message, sequence } from './support/wire.js';

const KIB = 1024;
const MIB = 1024 * KIB;
const server = await sharedServer();

const list = (length, make) => Array.from({ length }, (_, i) => make(i));
const fields = (count, value) => Object.fromEntries(list(count, (i) => [`f${i}`, value]));
const nested = (levels) => (levels === 1 ? {} : { a: nested(levels - 1) });
/** What `make(text)` gives for the text that brings it to that many bytes of BSON. */
const sized = (size, make) => make('x'.repeat(size - BSON.calculateObjectSize(make(''))));
const aggregate = (...pipeline) => ({ aggregate: 1, pipeline: [{ $documents: [{}] }, ...pipeline], cursor: {} });
const compute = (expression) => aggregate({ $project: { type: { $type: expression } } });
const update = (u) => ({ update: 'c', updates: [{ q: { _id: 0 }, u, upsert: true }] });
/** `count` copies of a string of one MiB, less `short` bytes. */
const mebibytes = (count, short = 0) => ({
  $let: { vars: { s: 'x'.repeat(MIB) }, in: { $concat: [...list(count - 1, () => '$$s'), 'x'.repeat(MIB - short)] } },
});

const codeOf = (reply) => reply.code ?? reply.writeErrors?.[0].code ?? 0;

// The greatest number that is taken, the error for one more, and the command for a number.
const BOUNDARIES = {
  'bytes of a document': [16 * MIB, 10334, (n) => ({ insert: 'c', documents: [sized(n, (a) => ({ _id: 1, a }))] })],
  'bytes of a command': [16 * MIB + 16 * KIB, 10334, (n, $db) => sized(n, (comment) => ({ ping: 1, comment, $db }))],
  'bytes of a result': [
    16 * MIB + 15 * KIB,
    10334,
    (n) => aggregate({ $project: { a: mebibytes(17, 17 * MIB - n + BSON.calculateObjectSize({ a: '' })) } }),
  ],
  'levels of a document': [180, 15, (n) => ({ insert: 'c', documents: [nested(n)] })],
  'levels of a command': [200, 15, (n) => ({ ping: 1, comment: nested(n - 1) })],
  'statements of a write': [100_000, 16, (n) => ({ insert: 'c', documents: list(n, () => ({ _id: 1 })) }), 11000],
  'bytes of a database’s name': [63, 73, (n) => ({ find: 'c', $db: 'd'.repeat(n) })],
  'bytes of a namespace': [255, 73, (n, db) => ({ create: 'c'.repeat(n - db.length - 1) })],
  'parts of a path in a filter': [199, 5729100, (n) => ({ find: 'c', filter: { [list(n, () => 'a').join('.')]: 1 } })],
  'fields of a sort': [32, 13103, (n) => ({ find: 'c', sort: fields(n, 1) })],
  'fields of a projection': [10_000, 2, (n) => ({ find: 'c', projection: { _id: 1, ...fields(n - 1, 1) } })],
  'bytes of a regex': [32 * KIB, 51091, (n) => ({ find: 'c', filter: { a: { $regex: '(?x)'.padEnd(n) } } })],
  'variables in scope': [10_000, 2, (n) => compute({ $let: { vars: fields(n, 1), in: 1 } })],
  'variables of a stage': [
    1000,
    2,
    (n) => aggregate({ $lookup: { from: 'c', let: fields(n, 1), pipeline: [], as: 'a' } }),
  ],
  'stages with nested ones': [
    10_000,
    7749501,
    (n) => {
      const skips = (count) => list(count, () => ({ $skip: 0 }));
      return aggregate({ $facet: { ...fields(9, skips(1000)), last: skips(n - 9002) } });
    },
  ],
  'bytes of a computed value': [64 * MIB, 146, (n) => compute(mebibytes(65, 65 * MIB - n))],
  'nulls that pad an array': [1_500_000, 34, (n) => update({ $set: { [`a.${n}`]: 1 } })],
  'fields of an index': [32, 13103, (n) => ({ createIndexes: 'c', indexes: [{ key: fields(n, 1), name: 'i' }] })],
  'bytes of an index’s spec': [
    MIB,
    67,
    (n) => ({
      createIndexes: 'c',
      indexes: [sized(n, (a) => ({ key: { a: 1 }, name: 'i', partialFilterExpression: { a } }))],
    }),
  ],
  'bytes of a validator': [4 * MIB, 2, (n) => ({ collMod: 'c', validator: sized(n, (a) => ({ a })) })],
  'bytes of the profiler’s filter': [16 * KIB, 2, (n) => ({ profile: 0, filter: sized(n, (ns) => ({ ns })) })],
  'sessions in a command': [10_000, 16, (n) => ({ endSessions: list(n, () => ({ id: new UUID() })) })],
  'levels of customData': [100, 2, (n) => ({ createUser: 'u', pwd: 'p', roles: [], customData: nested(n) })],
  'names in usersInfo': [1000, 16, (n) => ({ usersInfo: list(n, (i) => `u${i}`) })],
};

for (const [what, [greatest, refusal, make, outcome = 0]] of Object.entries(BOUNDARIES)) {
  test(`${what}: ${greatest} and no more`, async (t) => {
    const db = server.freshDb();
    const wire = await Wire.open(t, server.port);
    await db.collection('c').insertOne({ _id: 0, a: [] });
    const send = (n) => {
      const command = make(n, db.databaseName);
      return wire.command({ ...command, $db: command.$db ?? db.databaseName });
    };
    assert.equal(codeOf(await send(greatest + 1)), refusal);
    assert.equal(codeOf(await send(greatest)), outcome);
    await db.dropDatabase();
  });
}

test('a message may have 48,000,000 bytes', async (t) => {
  const wire = await Wire.open(t, server.port);
  const filler = { q: { _id: 1 }, limit: 1, hint: 'x'.repeat(16_000_000) };
  const make = (hint) =>
    message([body({ delete: 'absent', $db: 'test' }), sequence('deletes', [filler, filler, { ...filler, hint }])]);
  const largest = make('x'.repeat(48_000_000 - make('').length));
  assert.equal(documentOf(await wire.exchange(largest)).ok, 1);
  assert.equal(await wire.exchange(int32(48_000_001)), null);
});

test('the matches of a document, and its entries in an index, may have 64 MiB', async () => {
  const db = server.freshDb();
  const text = 'x'.repeat(MIB);
  await db.collection('big').insertMany(list(65, (_id) => ({ _id, key: 1, text })));
  const matches = (stage) => db.command(aggregate(stage, { $project: { count: { $size: '$found' } } }));
  const first = (count) => ({ _id: { $lt: count } });
  const walk = { from: 'big', startWith: 1, connectFromField: 'none', connectToField: 'key', as: 'found' };
  for (const [code, stage] of [
    [4568, (count) => ({ $lookup: { from: 'big', pipeline: [{ $match: first(count) }], as: 'found' } })],
    [40099, (count) => ({ $graphLookup: { ...walk, restrictSearchWithMatch: first(count) } })],
  ]) {
    assert.equal((await matches(stage(63))).cursor.firstBatch[0].count, 63);
    await assert.rejects(matches(stage(65)), { code });
  }

  await db.collection('c').createIndex({ text: 1, numbers: 1 });
  await db.collection('c').insertOne({ text, numbers: list(63, (i) => i) });
  await assert.rejects(db.collection('c').insertOne({ text, numbers: list(65, (i) => i) }), { code: 201 });
  await db.dropDatabase();
});

test('1,000 databases may be profiled', async (t) => {
  const own = await startServer(t);
  for (let i = 0; i < 1000; i++) {
    await own.db(`d${i}`).command({ profile: 1 });
  }
  await assert.rejects(own.db('more').command({ profile: 1 }), { code: 2 });
});

test('a result that grows without end is stopped', async () => {
  const db = server.freshDb();
  const doubled = (times) => ({
    $reduce: { input: { $range: [0, times] }, initialValue: 'x', in: { $concat: ['$$value', '$$value'] } },
  });
  const pushed = (count) =>
    aggregate(
      { $set: { n: { $range: [0, count] }, text: mebibytes(1) } },
      { $unwind: '$n' },
      { $group: { _id: null, all: { $push: '$text' } } },
      { $project: { n: { $size: '$all' } } },
    );
  for (const [within, beyond] of [
    [compute({ $range: [0, 100_000] }), compute({ $range: [0, 2 ** 31 - 1] })],
    [compute(doubled(20)), compute(doubled(60))],
    [pushed(10), pushed(100)],
  ]) {
    await db.command(within);
    await assert.rejects(db.command(beyond), { code: 146 });
  }
  const push = update({ $push: { a: 'x'.repeat(9 * MIB) } });
  assert.equal(codeOf(await db.command(push)), 0);
  assert.equal(codeOf(await db.command(push)), 10334);
});

test('a regex search is given up, however its work is spread over the text', async () => {
  const db = server.freshDb();
  const search = async (regex, input) => {
    const { cursor } = await db.command(aggregate({ $project: { found: { $regexMatch: { regex, input } } } }));
    return cursor.firstBatch[0].found;
  };
  assert.equal(await search('\\w\\d$', `${'a'.repeat(200_000)}1`), true);
  assert.equal(await search('^(a+)+$', `${'a'.repeat(19)}b`), false);
  await assert.rejects(search('^(a+)+$', `${'a'.repeat(50)}b`), { code: 51156 });
  // Few steps at each of a million places, but each step runs to the end.
  await assert.rejects(search('[a-z]*\\d', 'a'.repeat(MIB)), { code: 51156 });
});

test('a shape is refused if too many of its edges run close together', async () => {
  const collection = server.freshDb().collection('c');
  await collection.insertOne({ place: [0, 0] });
  const withinStar = (vertices, innerRadius) => {
    const ring = list(vertices, (i) => {
      const [radius, angle] = [i % 2 ? innerRadius : 10, (2 * Math.PI * i) / vertices];
      return [radius * Math.cos(angle), radius * Math.sin(angle)];
    });
    const $geometry = { type: 'Polygon', coordinates: [[...ring, ring[0]]] };
    return collection.countDocuments({ place: { $geoWithin: { $geometry } } });
  };
  assert.equal(await withinStar(1000, 1), 1);
  assert.equal(await withinStar(40_000, 9.999), 1);
  await assert.rejects(withinStar(40_000, 1), { code: 2, message: /pairs of its edges/ });
});

test('maxTimeMS ends the comparison of two lines of long edges', async () => {
  const collection = server.freshDb().collection('c');
  const zigzag = (shift) => ({
    type: 'LineString',
    coordinates: list(20_000, (i) => [10 * (i % 2), 10 * (i % 2) + i / 20_000 + shift]),
  });
  await collection.insertOne({ place: zigzag(0) });
  const filter = { place: { $geoIntersects: { $geometry: zigzag(1.001) } } };
  await assert.rejects(collection.findOne(filter, { maxTimeMS: 200 }), { code: 50 });
});

test('a query of very many points finds the line that one of them is on, in little memory', async (t) => {
  const own = await startServer(t, { parameters: { maxWorkingMemoryBytes: 150 * MIB } });
  const collection = own.db().collection('c');
  const line = (_id, x) => ({ _id, place: { type: 'LineString', coordinates: list(2, (y) => [x, y]) } });
  await collection.createIndex({ place: '2dsphere' });
  await collection.insertMany([line('hit', 0), line('missed', -1)]);
  const coordinates = list(50_000, (i) => [(i % 250) / 5, Math.floor(i / 250) / 5]);
  const filter = { place: { $geoIntersects: { $geometry: { type: 'MultiPoint', coordinates } } } };
  assert.deepEqual(await collection.distinct('_id', filter), ['hit']);
});

test('maxTimeMS ends a search for many phrases in one long text', async () => {
  const collection = server.freshDb().collection('c');
  await collection.createIndex({ text: 'text' });
  await collection.insertOne({ text: `word ${'- '.repeat(2 * MIB)}` });
  const $search = `word ${list(1000, (i) => `-"${i} - -"`).join(' ')}`;
  await assert.rejects(collection.findOne({ $text: { $search } }, { maxTimeMS: 50 }), { code: 50 });
});

test('distinct gives at most 16 MiB', async () => {
  const collection = server.freshDb().collection('c');
  await collection.insertOne({ a: 'x'.repeat(15 * MIB) });
  assert.equal((await collection.distinct('a')).length, 1);
  await collection.insertOne({ a: 'y'.repeat(MIB) });
  await assert.rejects(collection.distinct('a'), { code: 17217 });
});

test('views stack 19 deep', async () => {
  const db = server.freshDb();
  const create = (level) => db.createCollection(`v${level}`, { viewOn: `v${level - 1}` });
  for (let level = 1; level <= 19; level++) {
    await create(level);
  }
  await assert.rejects(create(20), { code: 165 });
});

test('the profile keeps its newest MiB', async () => {
  const db = server.freshDb();
  await db.command({ profile: 2 });
  for (let i = 0; i < 40; i++) {
    await db.collection('c').findOne({ i, padding: 'x'.repeat(40 * KIB) });
  }
  await db.command({ profile: 0 });
  const kept = await db.collection('system.profile').distinct('command.filter.i');
  assert.deepEqual(kept, list(25, (i) => 15 + i));
});

test('cursors and collections are counted', async (t) => {
  const own = await startServer(t, { parameters: { maxCursors: 2, maxCollections: 2 } });
  const db = own.db();
  const open = () => db.command({ find: 'a', batchSize: 0 }, { useBigInt64: true });
  await db.collection('a').insertOne({});
  const [{ cursor }] = [await open(), await open()];
  await assert.rejects(open(), { code: 96, message: /maxCursors/ });
  await db.command({ killCursors: 'a', cursors: [cursor.id] });
  await open();

  await db.createCollection('b');
  await assert.rejects(db.collection('c').insertOne({}), { code: 96, message: /maxCollections/ });
  await db.dropCollection('b');
  await db.collection('c').insertOne({});
});

test('when working memory runs out, large work is refused and small work carries on', async (t) => {
  const own = await startServer(t, { parameters: { maxWorkingMemoryBytes: 40 * MIB } });
  const db = own.db();
  const text = 'x'.repeat(100 * KIB);
  const sort = (count) => ({
    ...aggregate({ $set: { n: { $range: [0, count] }, text } }, { $unwind: '$n' }, { $sort: { n: -1 } }),
    cursor: { batchSize: 1 },
  });
  await assert.rejects(db.command(sort(900)), { code: 146, message: /maxWorkingMemoryBytes/ });

  // Each of these cursors holds 5 MiB or more.
  const cursors = [];
  await assert.rejects(async () => {
    while (cursors.length < 9) {
      cursors.push((await db.command(sort(50), { useBigInt64: true })).cursor.id);
    }
  }, { code: 146 });
  assert.ok(cursors.length >= 2);
  await db.collection('c').insertOne({ _id: 1 });
  assert.deepEqual(await db.collection('c').findOne(), { _id: 1 });
  const wire = await Wire.open(t, own.port);
  assert.equal(await wire.exchange(Buffer.concat([int32(48_000_000), Buffer.alloc(47_000_000)])), null);

  await db.command({ killCursors: '$cmd.aggregate', cursors });
  await waitFor('the memory to return', async () => (await own.admin({ serverStatus: 1 })).mem.workingBytes < MIB);
  await db.command(sort(50));
});

test('a client may rest for ever between messages, but not stall in one', async (t) => {
  const own = await startServer(t);
  await own.db().collection('c').insertOne({ text: 'x'.repeat(15 * MIB) });
  const [resting, trickling] = [await Wire.open(t, own.port), await Wire.open(t, own.port)];
  await resting.command({ ping: 1 });
  await own.admin({ setParameter: 1, messageTransferTimeoutMillis: 200 });

  const closed = trickling.exchange(int32(MIB));
  while ((await Promise.race([closed, sleep(20, 'open')])) === 'open') {
    await trickling.send(Buffer.of(0));
  }
  assert.equal(await closed, null);

  const deaf = connect(own.port, '127.0.0.1').on('error', () => {});
  t.after(() => deaf.destroy());
  await once(deaf, 'connect');
  deaf.write(Buffer.concat(list(4, () => message([body({ find: 'c', $db: 'test' })]))));
  await waitFor('both in the log', () => /200 ms to send.*200 ms to take/s.test(own.log));
  assert.equal((await resting.command({ ping: 1 })).ok, 1);
});

test('under --auth, a connection that never speaks is closed', async (t) => {
  const own = await startServer(t, { args: ['--auth'], parameters: { messageTransferTimeoutMillis: 1000 } });
  assert.equal(await (await Wire.open(t, own.port)).receive(), null);
});
