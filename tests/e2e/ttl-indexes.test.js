// Which documents a TTL index expires, and which TTL indexes and changes to them are refused.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Decimal128, Double, Int32, Long, ObjectId, Timestamp } from 'mongodb';
import { DAY_S, HOUR_S, setLifetime } from './support/backlog.js';
import { ids, secondsFromNow, sharedServer } from './support/index.js';

const server = await sharedServer();
const past = secondsFromNow(-2 * HOUR_S);
const future = secondsFromNow(2 * HOUR_S);
const hour = { expireAfterSeconds: HOUR_S };
const typed = { promoteValues: false };

const RULES = [
  {
    rule: 'the deadline is the date plus the seconds',
    gone: [{ at: secondsFromNow(-HOUR_S) }, { at: past }],
    kept: [{ at: secondsFromNow(-HOUR_S / 2) }, { at: future }],
  },
  {
    rule: 'with 0 seconds the date is the deadline',
    indexes: [{ key: { at: 1 }, expireAfterSeconds: 0 }],
    gone: [{ at: new Date() }],
    kept: [{ at: secondsFromNow(HOUR_S / 2) }],
  },
  {
    rule: 'only a date expires',
    gone: [{ at: past }],
    kept: [
      {},
      ...[null, past.toISOString(), +past, Long.fromNumber(+past), true, { at: past }].map((at) => ({ at })),
      { at: new Timestamp({ t: 1, i: 1 }) },
      { at: ObjectId.createFromTime(1) },
    ],
  },
  {
    rule: 'dates before 1970 expire, and distant ones do not wrap round',
    gone: [{ at: new Date(-1) }, { at: new Date(-8.64e15) }],
    kept: [{ at: new Date(8.64e15) }],
  },
  {
    rule: 'in an array the earliest date counts',
    gone: [{ at: [past] }, { at: [future, past] }, { at: ['text', 1, past, null] }],
    kept: [{ at: [] }, { at: [future, 1, 'text'] }, { at: [[past]] }, { at: [{ at: past }] }],
  },
  {
    rule: 'a dotted path goes through documents and arrays of them',
    indexes: [{ key: { 'a.at': 1 }, ...hour }],
    gone: [{ a: { at: past } }, { a: [{ at: future }, { at: past }] }, { a: [{ at: [past] }] }],
    kept: [{ a: past }, { a: { at: future } }, { a: [[{ at: past }]] }, { at: past }],
  },
  {
    rule: 'a path may name a position',
    indexes: [{ key: { 'at.1': 1 }, ...hour }],
    gone: [{ at: [future, past] }],
    kept: [{ at: [past, future] }, { at: [past] }],
  },
  {
    rule: 'a path may lead into _id',
    indexes: [{ key: { '_id.at': 1 }, ...hour }],
    gone: [{ _id: { at: past } }],
    kept: [{ _id: { at: future } }],
  },
  {
    rule: 'of several indexes the earliest deadline wins',
    indexes: [
      { key: { at: 1 }, expireAfterSeconds: DAY_S },
      { key: { seen: 1 }, ...hour },
    ],
    gone: [
      { at: future, seen: past },
      { at: secondsFromNow(-2 * DAY_S), seen: future },
    ],
    kept: [{ at: past, seen: future }, { at: past }],
  },
  {
    rule: 'a partial index expires only what its filter matches',
    indexes: [{ key: { at: 1 }, partialFilterExpression: { guest: true }, ...hour }],
    gone: [{ at: past, guest: true }],
    kept: [{ at: past, guest: false }, { at: past }, { at: future, guest: true }],
  },
  ...[{ key: { at: -1 } }, { sparse: true }, { unique: true }, { hidden: true }, { collation: { locale: 'fr' } }].map(
    (options) => ({
      rule: `an index with ${JSON.stringify(options)} expires`,
      indexes: [{ key: { at: 1 }, ...hour, ...options }],
      gone: [{ at: past }],
      kept: [{ at: future }, {}],
    }),
  ),
  {
    rule: 'a capped collection expires',
    create: { capped: true, size: 65536 },
    gone: [{ at: past }],
    kept: [{ at: future }],
  },
];

for (const { rule, create, indexes = [{ key: { at: 1 }, ...hour }], gone, kept } of RULES) {
  test(rule, async () => {
    const db = server.freshDb();
    const documents = () => [...kept.map((d, n) => ({ n, ...d })), ...gone.map((d) => ({ n: -1, ...d }))];
    const indexedFirst = await db.createCollection('indexedFirst', create);
    await indexedFirst.createIndexes(indexes);
    await indexedFirst.insertMany(documents());
    const filledFirst = await db.createCollection('filledFirst', create);
    await filledFirst.insertMany(documents());
    await filledFirst.createIndexes(indexes);

    assert.deepEqual(await indexedFirst.distinct('n'), [...kept.keys()]);
    assert.deepEqual(await filledFirst.distinct('n'), [...kept.keys()]);
  });
}

test('a clustered collection expires by a date in _id, until collMod turns that off', async () => {
  const db = server.freshDb();
  const events = await db.createCollection('events', { clusteredIndex: { key: { _id: 1 }, unique: true }, ...hour });
  const oldId = ObjectId.createFromTime(1);
  await events.insertMany([past, future, oldId, new Date(-1000)].map((_id) => ({ _id })));
  assert.deepEqual(await ids(events), [oldId, new Date(-1000), future]);

  await db.command({ collMod: 'events', expireAfterSeconds: 'off' });
  assert.equal(await events.countDocuments({ _id: past }), 0);
  await events.insertOne({ _id: past });
  assert.equal(await events.countDocuments({ _id: past }), 1);
});

test('a TTL index serves queries', async () => {
  const logins = server.freshDb().collection('logins');
  await logins.createIndex({ at: 1 }, hour);
  await logins.insertMany(Array.from({ length: 100 }, (_, i) => ({ _id: i, at: new Date(+future + i) })));
  const query = () => logins.find({ at: { $gte: new Date(+future + 97) } }).sort({ at: -1 });
  assert.deepEqual(
    await query()
      .map((d) => d._id)
      .toArray(),
    [99, 98, 97],
  );
  assert.equal((await query().explain('executionStats')).executionStats.totalDocsExamined, 3);
});

test('a renamed collection and the target of $out keep their TTL', async () => {
  const db = server.freshDb();
  await db.collection('first').createIndex({ at: 1 }, hour);
  const renamed = await db.collection('first').rename('second');
  await renamed.insertMany([
    { _id: 1, at: past },
    { _id: 2, at: future },
  ]);
  assert.deepEqual(await ids(renamed), [2]);

  await db
    .aggregate([
      {
        $documents: [
          { _id: 3, at: past },
          { _id: 4, at: future },
        ],
      },
      { $out: 'second' },
    ])
    .toArray();
  assert.deepEqual(await ids(renamed), [4]);
});

describe('createIndexes', () => {
  const REFUSED = [
    ['a compound index', { key: { at: 1, user: 1 } }, 67],
    ['an index on _id', { key: { _id: 1 } }, 197],
    ['a descending index on _id', { key: { _id: -1 } }, 197],
    ['a misspelt option', { expiresAfterSeconds: 1 }, 197],
    ...[-1, 2 ** 31, NaN, Infinity, '60', null, true].map((s) => [
      `${typeof s} seconds ${s}`,
      { expireAfterSeconds: s },
      67,
    ]),
    ['a field that has a plain index', { key: { plain: 1 } }, 85],
    ['other seconds for an existing TTL index', { key: { timed: 1 }, name: 'timed_1', expireAfterSeconds: 1 }, 85],
    ['another name for an existing TTL index', { key: { timed: 1 } }, 85],
  ];
  for (const [what, options, code] of REFUSED) {
    test(`refuses ${what} with code ${code}`, async () => {
      const db = server.freshDb();
      await db.collection('c').createIndexes([{ key: { plain: 1 } }, { key: { timed: 1 }, ...hour }]);
      const index = { key: { at: 1 }, name: 'wanted', ...hour, ...options };
      await assert.rejects(db.command({ createIndexes: 'c', indexes: [index] }), { code });
      assert.equal((await db.collection('c').indexes()).length, 3);
    });
  }

  test('refuses a hashed TTL index, which would never expire anything', async () => {
    await assert.rejects(server.freshDb().collection('c').createIndex({ at: 'hashed' }, hour), /hashed/);
  });

  test('refuses a view', async () => {
    const view = await server.freshDb().createCollection('view', { viewOn: 'c', pipeline: [] });
    await assert.rejects(view.createIndex({ at: 1 }, hour), { code: 166 });
  });

  test('stores seconds of any number type as an int, and accepts the same index again', async () => {
    const SECONDS = [
      [1.9, 1],
      [-0.5, 0],
      [Long.fromInt(7), 7],
      [new Decimal128('60.7'), 61],
      [2 ** 31 - 1, 2 ** 31 - 1],
    ];
    for (const [given, stored] of SECONDS) {
      const db = server.freshDb();
      const create = (expireAfterSeconds) =>
        db.command({ createIndexes: 'c', indexes: [{ key: { at: 1 }, name: 'ttl', expireAfterSeconds }] });
      await create(given);
      const { cursor } = await db.command({ listIndexes: 'c' }, typed);
      assert.deepEqual(cursor.firstBatch[1].expireAfterSeconds, new Int32(stored));
      assert.equal((await create(new Double(stored))).numIndexesAfter, 2);
    }
  });
});

describe('collMod', () => {
  async function loginsWithIndex(options) {
    const db = server.freshDb();
    const logins = db.collection('logins');
    await logins.insertMany([
      { _id: 1, at: past },
      { _id: 2, at: future },
    ]);
    await logins.createIndexes([{ key: { at: 1 }, ...options }, { key: { a: 1, b: 1 } }]);
    return { db, logins };
  }

  test('shortens the lifetime at once, and reports both values as longs', async () => {
    const { db, logins } = await loginsWithIndex({ expireAfterSeconds: DAY_S });
    assert.deepEqual(await ids(logins), [1, 2]);
    assert.deepEqual(await db.command({ collMod: 'logins', index: { name: 'at_1', ...hour } }, typed), {
      expireAfterSeconds_old: Long.fromInt(DAY_S),
      expireAfterSeconds_new: Long.fromInt(HOUR_S),
      ok: new Double(1),
    });
    assert.deepEqual(await ids(logins), [2]);
    assert.equal((await logins.indexes())[1].expireAfterSeconds, HOUR_S);
  });

  test('makes a plain index a TTL index', async () => {
    const { db, logins } = await loginsWithIndex({});
    assert.deepEqual(await setLifetime(db, 'logins', HOUR_S), { expireAfterSeconds_new: HOUR_S, ok: 1 });
    assert.deepEqual(await ids(logins), [2]);
  });

  test('clamps seconds to the largest int', async () => {
    const { db } = await loginsWithIndex(hour);
    assert.equal((await setLifetime(db, 'logins', 2 ** 40)).expireAfterSeconds_new, 2 ** 31 - 1);
  });

  const REFUSED = [
    ['negative seconds', { name: 'at_1', expireAfterSeconds: -1 }, 72],
    ['NaN seconds', { name: 'at_1', expireAfterSeconds: NaN }, 72],
    ['seconds as a string', { name: 'at_1', expireAfterSeconds: '1' }, 14],
    ['an unknown index', { name: 'none', ...hour }, 27],
    ['a compound index', { name: 'a_1_b_1', ...hour }, 72],
    ['the _id index', { name: '_id_', ...hour }, 72],
    ['a request that names no index', hour, 72],
    ['a request that changes nothing', { name: 'at_1' }, 72],
  ];
  for (const [what, index, code] of REFUSED) {
    test(`refuses ${what} with code ${code}`, async () => {
      const { db, logins } = await loginsWithIndex({ expireAfterSeconds: DAY_S });
      await assert.rejects(db.command({ collMod: 'logins', index }), { code });
      assert.deepEqual(await ids(logins), [1, 2]);
    });
  }

  test('refuses an unknown collection, and seconds for a collection that is not clustered', async () => {
    const { db } = await loginsWithIndex(hour);
    await assert.rejects(setLifetime(db, 'none', 1), { code: 26 });
    await assert.rejects(db.command({ collMod: 'logins', ...hour }), { code: 72 });
  });
});
