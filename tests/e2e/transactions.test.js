// Transactions on a single server, through the driver. replica-transactions.test.js has what needs a set.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Long } from 'mongodb';
import {
  Server,
  beforeDeadline,
  ids,
  inTime,
  sharedServer,
  sleepUntil,
  startServer,
  waitFor,
} from './support/index.js';
import { UNAUTHORIZED, startGuarded } from './support/access.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';
import { take, watch } from './support/streams.js';
import { CONFLICT, GONE, begin, sendIn } from './support/transactions.js';

const server = await sharedServer();
const { freshDb } = server;
const range = (count, make) => Array.from({ length: count }, (_, i) => make(i));

async function filled(documents = [{ _id: 1, n: 0 }]) {
  const db = freshDb();
  await db.collection('c').insertMany(documents);
  return { db, c: db.collection('c') };
}

async function assertValid(db, name) {
  assert.equal((await db.command({ validate: name })).valid, true);
}

test('a transaction reads its own writes through every index, in both directions, and nobody else does', async (t) => {
  const { db, c } = await filled(range(300, (i) => ({ _id: i * 2, a: i % 17, tags: `t${i % 5}` })));
  const twin = db.collection('twin');
  await twin.insertMany(await c.find().toArray());
  await Promise.all([c, twin].map((each) => each.createIndexes([{ key: { a: 1, _id: -1 } }, { key: { tags: 1 } }])));
  const session = begin(t, server.client);
  const read = async (each, way, options) => [
    await each.find({}, { sort: { _id: way }, batchSize: 40, ...options }).toArray(),
    await each
      .find({ a: { $in: [1, 5, 18, 20] } }, { sort: { a: way, _id: -way }, hint: 'a_1__id_-1', ...options })
      .toArray(),
    await each.find({ tags: { $gt: 't2' } }, { sort: { _id: 1 }, hint: 'tags_1', ...options }).toArray(),
    await each.find({}, { sort: { $natural: way }, ...options }).toArray(),
    await each.countDocuments({}, options),
    await each.distinct('a', {}, options),
  ];
  const before = await read(c, 1);
  for (const [each, options] of [
    [c, { session }],
    [twin, {}],
  ]) {
    await each.insertMany(range(100, (i) => ({ _id: 605 - i * 6, a: i % 20, tags: ['t3', 't9'] })), options);
    const moved = await each.updateMany({ a: { $gte: 0 } }, { $inc: { a: 1 } }, { hint: 'a_1__id_-1', ...options });
    assert.equal(moved.modifiedCount, 400);
    await each.deleteMany({ _id: { $mod: [7, 0] } }, options);
    await each.insertOne({ _id: 14, a: 5 }, options);
  }
  for (const way of [1, -1]) {
    assert.deepEqual(await read(c, way, { session }), await read(twin, way));
  }
  assert.deepEqual(await read(c, 1), before);
  await session.commitTransaction();
  assert.deepEqual(await read(c, 1), await read(twin, 1));
  await assertValid(db, 'c');
});

test('the snapshot holds for collections that are touched later, altered, renamed, dropped or made', async (t) => {
  const { db, c } = await filled();
  const names = ['written', 'indexed', 'renamed', 'dropped'];
  for (const name of names) {
    await db.collection(name).insertOne({ _id: 1, a: 1 });
  }
  const session = begin(t, server.client);
  await c.findOne({}, { session });
  await db.collection('written').deleteOne({});
  await db.collection('indexed').createIndex({ a: 1 });
  await db.collection('renamed').rename('other');
  await db.collection('dropped').drop();
  await db.collection('dropped').insertOne({ _id: 2, a: 1 });
  for (const name of names) {
    assert.deepEqual(await db.collection(name).find({ a: 1 }, { session }).toArray(), [{ _id: 1, a: 1 }], name);
  }
  assert.equal(await db.collection('other').findOne({}, { session }), null);
  const join = [{ $lookup: { from: 'written', localField: '_id', foreignField: 'a', as: 'found' } }];
  assert.equal((await c.aggregate(join, { session }).next()).found.length, 1);
  await assert.rejects(db.collection('indexed').insertOne({}, { session }), CONFLICT);
});

test('a change of schema waits for the transactions that have written there', async (t) => {
  const { db, c } = await filled();
  await db.collection('other').insertOne({});
  const name = c.collectionName;
  for (const [where, change] of [
    [db, { createIndexes: name, indexes: [{ key: { n: 1 }, name: 'n' }] }],
    [db, { collMod: name, validationLevel: 'moderate' }],
    [db, { dropIndexes: name, index: 'n' }],
    [server.client.db('admin'), { renameCollection: `${db.databaseName}.other`, to: c.namespace, dropTarget: true }],
    [db, { drop: name }],
  ]) {
    const session = begin(t, server.client);
    await c.insertOne({ n: 5 }, { session });
    await assert.rejects(where.command({ ...change, maxTimeMS: 50 }), { code: 50 });
    await Promise.all([where.command(change), session.commitTransaction()]);
  }
});

test('steering does not wait, and fails the commit', async (t) => {
  const { db, c } = await filled();
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  const session = begin(t, server.client);
  await db.collection('fresh').insertOne({}, { session });
  await c.insertOne({ n: 5 }, { session });
  await db.command({ collMod: c.collectionName, index: { name: 'until_1', removal: { paused: true } } });
  await assert.rejects(session.commitTransaction(), CONFLICT);
  assert.deepEqual(await db.listCollections({ name: 'fresh' }).toArray(), []);
});

test('the second writer of a document or a unique key fails at once, also if the first has put it back', async (t) => {
  const { c } = await filled();
  await c.createIndex({ code: 1 }, { unique: true, sparse: true });
  for (const write of [
    (session) => c.updateOne({ _id: 1 }, { $inc: { n: 1 } }, { session }),
    (session) => c.insertOne({ code: 'a' }, { session }),
  ]) {
    const [first, second, third] = range(3, () => begin(t, server.client));
    await c.findOne({}, { session: third });
    await write(first);
    await assert.rejects(write(second), CONFLICT);
    await assert.rejects(second.commitTransaction(), GONE);
    await first.commitTransaction();
    await assert.rejects(write(third), CONFLICT);
  }
  const session = begin(t, server.client);
  await c.findOne({}, { session });
  for (const n of [1, -1]) {
    await c.updateOne({ _id: 1 }, { $inc: { n } });
  }
  await assert.rejects(c.deleteOne({ _id: 1 }, { session }), CONFLICT);
});

test('the commit finds a conflict that no intent has seen', async () => {
  const { db, c } = await filled();
  await c.createIndex({ code: 1 }, { unique: true, sparse: true });
  for (const write of [
    { update: 'c', updates: [{ q: { _id: 1 }, u: { $inc: { n: 1 } } }] },
    { insert: 'c', documents: [{ _id: 2 }] },
    { insert: 'c', documents: [{ code: 'a' }] },
  ]) {
    // Writes are remembered only while a transaction is open, and this one begins after its snapshot.
    const { atClusterTime } = await db.command({ distinct: 'c', key: 'n', readConcern: { level: 'snapshot' } });
    await db.command(write);
    const send = sendIn(db.databaseName);
    await send(server, 1, { find: 'c', startTransaction: true, readConcern: { level: 'snapshot', atClusterTime } });
    await send(server, 1, write);
    await assert.rejects(send(server, 1, { commitTransaction: 1 }), CONFLICT);
  }
  assert.deepEqual([await c.countDocuments(), (await c.findOne({ _id: 1 })).n], [3, 1]);
});

test('a plain write waits for the transaction, and can time out', async (t) => {
  const { c } = await filled();
  const session = begin(t, server.client);
  await c.updateOne({ _id: 1 }, { $set: { n: 10 } }, { session });
  await assert.rejects(c.deleteOne({ _id: 1 }, { maxTimeMS: 30 }), { code: 50 });
  const waiting = c.updateOne({ _id: 1 }, { $inc: { n: 1 } });
  await waitFor('the write to wait', async () => (await server.admin({ currentOp: 1, op: 'update' })).inprog.length);
  await session.commitTransaction();
  await waiting;
  assert.equal((await c.findOne()).n, 11);
});

test('on a hot key, transactions and plain writers all get their turn', async () => {
  const { c } = await filled();
  let [plain, isOver] = [0, false];
  const writers = range(3, async () => {
    for (; !isOver; plain++) {
      await c.updateOne({ _id: 1 }, { $inc: { n: 1 } });
    }
  });
  const add = async (session) => {
    const { n } = await c.findOne({ _id: 1 }, { session });
    await c.updateOne({ _id: 1 }, { $set: { n: n + 1 } }, { session });
  };
  await Promise.all(
    range(4, () =>
      server.client.withSession(async (session) => {
        for (let i = 0; i < 5; i++) {
          await session.withTransaction(add);
        }
      }),
    ),
  );
  isOver = true;
  await Promise.all(writers);
  assert.equal((await c.findOne()).n, plain + 20);
});

test('a deadline that passes leaves reads as they were, fails a change, and holds up no removal', async (t) => {
  const db = freshDb();
  const c = db.collection('c');
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  const [reader, refresher, inserter] = range(3, () => begin(t, server.client));
  const until = await inTime(async (scale) => {
    const deadline = new Date(Date.now() + 300 * scale);
    await c.replaceOne({ _id: 1 }, { until: deadline }, { upsert: true });
    await c.findOne({}, { session: reader });
    await c.updateOne({ _id: 1 }, { $set: { until: new Date(Date.now() + 3600_000) } }, { session: refresher });
    await c.insertOne({ _id: 2, until: deadline }, { session: inserter });
    if (Date.now() < deadline) {
      return deadline;
    }
    for (const session of [reader, refresher, inserter]) {
      await session.abortTransaction();
      session.startTransaction();
    }
    return undefined;
  });
  await sleepUntil(until);
  await waitFor('the removal', async () => (await db.command({ collStats: 'c' })).count === 0);
  assert.equal(await c.countDocuments({}, { session: reader }), 1);
  assert.equal(await c.countDocuments({}, { session: inserter }), 2);
  await reader.commitTransaction();
  await inserter.commitTransaction();
  await assert.rejects(refresher.commitTransaction(), CONFLICT);
  assert.deepEqual(await ids(c), []);
});

test('a collection and its indexes come with the commit, and a failed write aborts', async (t) => {
  const db = freshDb();
  const c = db.collection('c');
  for (const commits of [false, true]) {
    const session = begin(t, server.client);
    await db.createCollection('c', { validator: { code: { $exists: true } }, session });
    await c.createIndex({ code: 1 }, { unique: true, session });
    await c.insertOne({ _id: 1, code: ['a', 'b'] }, { session });
    assert.deepEqual(await db.listCollections().toArray(), []);
    if (commits) {
      await session.commitTransaction();
    } else {
      await assert.rejects(c.insertMany([{}, { code: 'z' }], { ordered: false, session }), { code: 121 });
      await assert.rejects(session.commitTransaction(), GONE);
    }
  }
  await assert.rejects(c.insertOne({ code: 'b' }), { code: 11000 });
  await assertValid(db, 'c');
});

test('what mongod refuses in a transaction is refused, and aborts it where mongod does', async (t) => {
  const { db, c } = await filled();
  await db.createCollection('capped', { capped: true, size: 4096 });
  const stage = (one) => ({ aggregate: 'c', pipeline: [one], cursor: {} });
  for (const [command, code, aborts] of [
    [{ count: 'c' }, 263, false],
    [{ drop: 'c' }, 263, false],
    [{ find: 'c', readConcern: { level: 'local' } }, 72, false],
    [{ insert: 'c', documents: [{}], writeConcern: { w: 1 } }, 72, false],
    [{ find: 'capped', tailable: true }, 72, true],
    [{ findAndModify: 'capped', update: {}, upsert: true }, 263, true],
    [{ insert: 'system.js', documents: [{}] }, 50791, true],
    [{ create: 'c' }, 48, true],
    [{ create: 'v', viewOn: 'c' }, 263, true],
    [{ createIndexes: 'c', indexes: [{ key: { a: 1 }, name: 'a' }] }, 263, true],
    [stage({ $out: 'o' }), 263, true],
    [stage({ $changeStream: {} }), 263, true],
  ]) {
    const session = begin(t, server.client);
    await c.findOne({}, { session });
    await assert.rejects(db.command(command, { session }), { code }, JSON.stringify(command));
    await (aborts ? assert.rejects(session.commitTransaction(), GONE) : session.commitTransaction());
  }
});

test('statements may be numbered, as by the old mongo shell, but only in a transaction', async () => {
  const db = freshDb();
  const send = sendIn(db.databaseName);
  await send(server, 1, { insert: 'c', documents: [{ _id: 1 }], startTransaction: true, stmtId: 0 });
  await send(server, 1, { commitTransaction: 1, stmtId: 1 });
  await assert.rejects(db.command({ insert: 'c', documents: [{ _id: 2 }], stmtId: 0 }), { code: 238, message: /stmtId/ });
  assert.deepEqual(await db.collection('c').distinct('_id'), [1]);
});

test('events carry the transaction, and keep the order of its statements across collections', async (t) => {
  const { db, c } = await filled();
  const session = begin(t, server.client);
  await c.updateOne({ _id: 1 }, { $set: { n: 1 } }, { session });
  const stream = await watch(t, db);
  await db.collection('d').insertOne({ _id: 2 }, { session });
  await c.deleteOne({ _id: 1 }, { session });
  await session.commitTransaction();
  const events = await take(stream, 3);
  const shown = events.map((event) => `${event.operationType} ${event.ns.coll}`);
  assert.deepEqual(shown, ['update c', 'insert d', 'delete c']);
  const own = [{ $listLocalSessions: {} }, { $match: { '_id.id': session.id.id } }];
  const { _id: lsid } = await db.aggregate(own).next();
  assert.equal(lsid.uid.length(), 32);
  for (const event of events) {
    assert.deepEqual([event.lsid, event.txnNumber], [lsid, session.serverSession.txnNumber]);
    assert.deepEqual(event.clusterTime, events[0].clusterTime);
  }
  assert.deepEqual(await take(await watch(t, db, { resumeAfter: events[0]._id }), 2), events.slice(1));
});

test('a commit is remembered across a crash, and one that never came is not', async (t) => {
  const own = await startServer(t);
  const [done, undone] = [sendIn(), sendIn()];
  await done(own, 5, { insert: 'c', documents: [{ _id: 1 }], startTransaction: true });
  await undone(own, 5, { insert: 'd', documents: [{ _id: 2 }], startTransaction: true });
  await done(own, 5, { commitTransaction: 1 });
  await own.restart({ kill: true });
  await done(own, 5, { commitTransaction: 1 });
  await assert.rejects(done(own, 5, { abortTransaction: 1 }), { code: 256 });
  await assert.rejects(done(own, 5, { find: 'c', startTransaction: true }), { code: 117 });
  await assert.rejects(done(own, 4, { find: 'c', startTransaction: true }), { code: 225 });
  await assert.rejects(undone(own, 5, { commitTransaction: 1 }), GONE);
  assert.deepEqual(await own.db().listCollections().map(({ name }) => name).toArray(), ['c']);
  assert.deepEqual(await ids(own.db().collection('c')), [1]);
});

test('a transaction is listed, and ends with its cursors when its session is killed or goes on', async (t) => {
  const { db, c } = await filled([{}, {}, {}]);
  const session = begin(t, server.client);
  const { cursor } = await db.command({ find: 'c', batchSize: 1 }, { session, promoteLongs: false });
  const listed = (options) =>
    server
      .db('admin')
      .aggregate([{ $currentOp: options }, { $match: { type: 'idleSession', lsid: session.id } }])
      .toArray();
  assert.equal((await listed({}))[0].transaction.parameters.autocommit, false);
  assert.deepEqual(await listed({ idleSessions: false }), []);
  await server.admin({ killSessions: [session.id] });
  await assert.rejects(c.findOne({}, { session }), GONE);
  await assert.rejects(db.command({ getMore: Long.fromValue(cursor.id), collection: 'c' }), { code: 43 });

  const send = sendIn(db.databaseName);
  await send(server, 1, { insert: 'c', documents: [{ _id: 1 }], startTransaction: true });
  await send(server, 2, { find: 'c', startTransaction: true });
  await assert.rejects(send(server, 1, { commitTransaction: 1 }), { code: 225 });
  await c.insertOne({ _id: 1 });
  await send(server, 2, { abortTransaction: 1 });
});

test('the number, size and lifetime of transactions are limited', async (t) => {
  const own = await startServer(t, { parameters: { maxTransactions: 1 } });
  const c = own.db().collection('c');
  await c.insertOne({ _id: 1 });
  const large = begin(t, own.client);
  const grow = (n) => c.replaceOne({ _id: 1 }, { n, text: 'x'.repeat(15 << 20) }, { session: large });
  await grow(1);
  await assert.rejects(c.findOne({}, { session: begin(t, own.client) }), { code: 96 });
  await grow(2);
  await grow(3);
  await assert.rejects(grow(4), { code: 257 });

  const slow = begin(t, own.client);
  await c.deleteOne({ _id: 1 }, { session: slow });
  await own.admin({ setParameter: 1, transactionLifetimeLimitSeconds: 1 });
  assert.equal((await c.updateOne({ _id: 1 }, { $set: { n: 1 } })).modifiedCount, 1);
  await assert.rejects(slow.commitTransaction(), { ...GONE, message: /transactionLifetimeLimitSeconds/ });
  const { currentOpen, totalStarted, totalAborted } = (await own.admin({ serverStatus: 1 })).transactions;
  assert.deepEqual([currentOpen, totalStarted, totalAborted], [0, 2, 2]);
});

test('a snapshot can be read again by its time, until the window has passed', async (t) => {
  const own = await startServer(t);
  const [db, c] = [own.db(), own.db().collection('c')];
  await c.insertMany(range(3, (_id) => ({ _id })));
  const readConcern = { level: 'snapshot' };
  const cursor = c.find({}, { readConcern, batchSize: 1 });
  await cursor.next();
  const { atClusterTime } = await db.command({ distinct: 'c', key: '_id', readConcern });
  await c.drop();
  assert.deepEqual(await cursor.toArray(), [{ _id: 1 }, { _id: 2 }]);
  const again = () => db.command({ distinct: 'c', key: '_id', readConcern: { ...readConcern, atClusterTime } });
  assert.deepEqual((await again()).values, [0, 1, 2]);
  await own.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: 0, transactionLifetimeLimitSeconds: 1 });
  await waitFor('the window to pass', () => again().then(() => false, ({ code }) => code === 239));
});

test('a $merge from a snapshot does not put back what has expired since', async () => {
  const db = freshDb();
  const c = db.collection('c');
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  const atClusterTime = await beforeDeadline(async (until) => {
    await c.replaceOne({ _id: 1 }, { until }, { upsert: true });
    const reply = await db.command({ distinct: 'c', key: '_id', readConcern: { level: 'snapshot' } });
    assert.deepEqual(reply.values, [1]);
    return reply.atClusterTime;
  });
  for (const into of ['c', 'other']) {
    const pipeline = [{ $unset: 'until' }, { $merge: into }];
    await db.command({ aggregate: 'c', pipeline, cursor: {}, readConcern: { level: 'snapshot', atClusterTime } });
  }
  assert.deepEqual([await ids(c), await ids(db.collection('other'))], [[], [1]]);
});

test('a cascade spares the children of an _id that a transaction expires, removes and inserts again', async (t) => {
  const db = freshDb();
  const expiryRules = [{ name: 'children', cascade: 'until_1', to: 'children', foreignField: 'parent' }];
  const [c, children] = [await db.createCollection('c', { expiryRules }), db.collection('children')];
  await c.createIndexes([
    { key: { until: 1 }, expireAfterSeconds: 0 },
    { key: { name: 1 }, unique: true },
  ]);
  await c.insertMany(['a', 'b'].map((_id) => ({ _id, name: _id })));
  await children.insertOne({ _id: 'old', parent: 'b' });
  const session = begin(t, server.client);
  await c.updateMany({}, { $set: { until: new Date(0) } }, { session });
  await c.insertMany([{ name: 'a' }, { name: 'b' }, { _id: 'a', name: 'again' }], { session });
  await children.insertOne({ _id: 'new', parent: 'a' }, { session });
  await session.commitTransaction();
  await db.command({ expiryPurge: 'c' });
  assert.deepEqual(await ids(children), ['new']);
});

test('another user can neither see, use nor end a transaction', async (t) => {
  const { userWith } = await startGuarded(t);
  const [owner, other] = [await userWith('readWrite@test'), await userWith('readWrite@test')];
  const send = sendIn();
  const as = (client, command) => send({ client, db: (name) => client.db(name) }, 1, command);
  await as(owner, { insert: 'c', documents: [{ _id: 1 }], startTransaction: true });
  for (const command of [{ find: 'c' }, { commitTransaction: 1 }, { abortTransaction: 1 }]) {
    await assert.rejects(as(other, command), UNAUTHORIZED);
  }
  const listed = (client) => client.db('admin').command({ currentOp: 1, $ownOps: true, type: 'idleSession' });
  assert.deepEqual((await listed(other)).inprog, []);
  await other.db('admin').command({ killSessions: [(await listed(owner)).inprog[0].lsid] });
  await as(owner, { commitTransaction: 1 });
  assert.deepEqual(await ids(other.db('test').collection('c')), [1]);
});

test('a transaction that does not fit the disk leaves nothing', { skip: mountObstacle() }, async (t) => {
  const disk = await mountSmallDisk(32);
  const own = await Server.start({ args: ['--quiet', '--dbpath', disk.dbpath] });
  t.after(() => own.close().finally(disk.unmount));
  const c = own.db().collection('c');
  await own.client.withSession(async (session) => {
    session.startTransaction();
    await c.insertMany(range(30, (_id) => ({ _id, text: 'x'.repeat(1 << 20) })), { session });
    await assert.rejects(session.commitTransaction(), { code: 14031 });
    await session.withTransaction(() => c.insertOne({ _id: 1 }, { session }));
  });
  assert.deepEqual(await ids(c), [1]);
});
