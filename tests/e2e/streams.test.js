// What a change stream shows, on a single server. The shapes and codes are those that mongod gives in a replica set.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Double, Long, MongoClient, Timestamp } from 'mongodb';
import mongoose from 'mongoose';
import { assertRefused, startGuarded } from './support/access.js';
import { setLifetime } from './support/backlog.js';
import { run, secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';
import { aggregateStream, brief, drain, IMAGES_ON, take, tokenNow, watch, WITH_IMAGES } from './support/streams.js';

const server = await sharedServer();
const fresh = () => server.freshDb().collection('c');
const briefs = async (stream) => (await drain(stream)).map(brief);

function withoutStamps({ _id, clusterTime, wallTime, ...rest }) {
  assert.ok(typeof _id._data === 'string' && clusterTime instanceof Timestamp && wallTime instanceof Date);
  return rest;
}

describe('events', () => {
  test('each write has its shape, and one that changes nothing or fails has none', async (t) => {
    const c = fresh();
    const stream = await watch(t, c);
    await c.insertOne({ _id: 1, a: 1, b: 1 });
    await assert.rejects(c.insertOne({ _id: 1 }), { code: 11000 });
    await c.updateOne({}, { $set: { a: 1 } });
    await c.updateOne({}, { $set: { a: 2 }, $unset: { b: 1 } });
    await c.replaceOne({}, { z: 1 });
    await c.findOneAndDelete({});
    await c.db.collection('other').insertOne({});
    await c.drop();
    const ns = { db: c.dbName, coll: 'c' };
    const about = { ns, documentKey: { _id: 1 } };
    const updateDescription = { updatedFields: { a: 2 }, removedFields: ['b'], truncatedArrays: [] };
    assert.deepEqual((await drain(stream)).map(withoutStamps), [
      { operationType: 'insert', fullDocument: { _id: 1, a: 1, b: 1 }, ...about },
      { operationType: 'update', ...about, updateDescription },
      { operationType: 'replace', fullDocument: { _id: 1, z: 1 }, ...about },
      { operationType: 'delete', ...about },
      { operationType: 'drop', ns },
      { operationType: 'invalidate' },
    ]);
  });

  test('updateDescription follows the operators, and for a pipeline the difference', async (t) => {
    const c = fresh();
    const stream = await watch(t, c, { showExpandedEvents: true }, [{ $match: { operationType: 'update' } }]);
    const start = { a: { b: 1, c: 'x'.repeat(40) }, l: [1, 2, 3], m: [{ x: 1 }, { x: 2 }], n: {}, e: [], f: [] };
    for (const [update, updatedFields, more] of [
      [{ $set: { 'a.b': 5, 'q.r': 1 } }, { q: { r: 1 }, 'a.b': 5 }],
      [{ $set: { a: { ...start.a, b: 2 } } }, { a: { ...start.a, b: 2 } }],
      [{ $unset: { 'a.b': 1, 'l.1': 1 } }, { 'l.1': null }, { removedFields: ['a.b'] }],
      [{ $push: { l: { $each: [4, 5] } } }, { 'l.3': 4, 'l.4': 5 }],
      [{ $push: { l: { $each: [0], $position: 0 } } }, { l: [0, 1, 2, 3] }],
      [{ $addToSet: { l: 4 } }, { 'l.3': 4 }],
      [{ $push: { e: 1 }, $addToSet: { f: 1 } }, { e: [1], 'f.0': 1 }],
      [{ $pop: { l: 1 } }, { l: [1, 2] }],
      [{ $max: { 'm.$[].x': 2 } }, { 'm.0.x': 2 }],
      [{ $inc: { 'm.$[].x': 1 } }, { m: [{ x: 2 }, { x: 3 }] }],
      [{ $rename: { 'a.b': 'k' } }, { k: 1 }, { removedFields: ['a.b'] }],
      [{ $set: { 'n.0': 2 } }, { 'n.0': 2 }, { disambiguatedPaths: { 'n.0': ['n', '0'] } }],
      [[{ $set: { 'a.b': 7, 'm.x': 2 } }], { 'a.b': 7, 'm.0': { x: 2 } }],
      [[{ $set: { l: [1, 2] } }], {}, { truncatedArrays: [{ field: 'l', newSize: 2 }] }],
    ]) {
      await c.replaceOne({ _id: 1 }, start, { upsert: true });
      await c.updateOne({}, update);
      const [{ updateDescription }] = await take(stream, 1);
      const expected = { updatedFields, removedFields: [], truncatedArrays: [], disambiguatedPaths: {}, ...more };
      assert.equal(JSON.stringify(updateDescription), JSON.stringify(expected));
    }
  });

  test('a database and the server show their collections, and only the database ends with dropDatabase', async (t) => {
    const c = fresh();
    const [ofDatabase, ofServer] = [await watch(t, c.db), await watch(t, server.client)];
    await c.insertOne({ _id: 1 });
    await server.db(`${c.dbName}x`).collection('c').insertOne({ _id: 2 });
    await server.db('admin').collection('own').insertOne({ _id: 3 });
    await c.db.collection('system.js').insertOne({ _id: 4 });
    await c.rename('d');
    await c.db.dropDatabase();
    const ending = ['rename c', 'drop d', 'dropDatabase'];
    assert.deepEqual(await briefs(ofDatabase), ['insert 1', ...ending, 'invalidate']);
    assert.deepEqual(await briefs(ofServer), ['insert 1', 'insert 2', ...ending]);
  });

  test('showExpandedEvents adds the changes of schema', async (t) => {
    const c = fresh();
    const stream = await watch(t, c.db, { showExpandedEvents: true });
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 5 });
    await setLifetime(c.db, 'c', 9);
    await c.dropIndex('at_1');
    await c.db.createCollection('v', { viewOn: 'c' });
    const events = await drain(stream);
    const spec = { v: 2, key: { at: 1 }, name: 'at_1' };
    assert.deepEqual(
      events.map((event) => [brief(event), event.operationDescription]),
      [
        ['create c', { idIndex: { v: 2, key: { _id: 1 }, name: '_id_' } }],
        ['createIndexes c', { indexes: [{ ...spec, expireAfterSeconds: 5 }] }],
        ['modify c', { index: { name: 'at_1', expireAfterSeconds: 9 } }],
        ['dropIndexes c', { indexes: [{ ...spec, expireAfterSeconds: 9 }] }],
        ['create v', { viewOn: 'c', pipeline: [] }],
      ],
    );
    assert.deepEqual(events[2].stateBeforeChange, {
      collectionOptions: { uuid: events[0].collectionUUID },
      indexOptions: { expireAfterSeconds: 5 },
    });
  });

  test('$merge writes documents, $out replaces its target, and a cap deletes', async (t) => {
    const c = fresh();
    const capped = await c.db.createCollection('capped', { capped: true, size: 4096, max: 1 });
    const [ofTarget, ofCapped] = [await watch(t, c.db.collection('target')), await watch(t, capped)];
    await c.insertOne({ _id: 1 });
    for (const [n, whenMatched] of ['merge', 'merge', 'replace'].entries()) {
      await c.aggregate([{ $set: { n } }, { $merge: { into: 'target', whenMatched } }]).toArray();
    }
    await c.aggregate([{ $out: 'target' }]).toArray();
    await capped.insertMany([{ _id: 1 }, { _id: 2 }]);
    const types = (await drain(ofTarget)).map((event) => event.operationType);
    assert.deepEqual(types, ['insert', 'update', 'replace', 'rename', 'invalidate']);
    assert.deepEqual(await briefs(ofCapped), ['insert 1', 'delete 1', 'insert 2']);
  });
});

describe('expiry', () => {
  test('the reaper marks its deletes, and keeps the type of _id and, if asked to, the document', async (t) => {
    for (const keepsImages of [true, false]) {
      const c = await server.freshDb().createCollection('c', keepsImages ? IMAGES_ON : {});
      await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
      const stream = await watch(t, c, { ...WITH_IMAGES, promoteValues: false }, [{ $match: { expired: true } }]);
      const documents = [new Double(1), new Long(2), 'three'].map((_id) => ({ _id, at: new Date(0) }));
      await c.insertOne({ _id: 0 });
      await c.deleteOne({ _id: 0 });
      await c.insertMany(documents);
      assert.deepEqual(
        (await take(stream, 3)).map(withoutStamps),
        documents.map((document) => ({
          operationType: 'delete',
          ns: { db: c.dbName, coll: 'c' },
          documentKey: { _id: document._id },
          expired: true,
          fullDocumentBeforeChange: keepsImages ? document : null,
        })),
      );
    }
  });

  test('so does a writer that needs the key, a purge, and an index build', async (t) => {
    const c = await server.freshDb().createCollection('c', IMAGES_ON);
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await c.createIndex({ code: 1 }, { unique: true, sparse: true });
    await c.db.command({ collMod: 'c', index: { name: 'at_1', removal: { paused: true } } });
    const at = secondsFromNow(-60);
    await c.insertMany([{ _id: 1, at }, { _id: 2, at, code: 'x' }, { _id: 3, at }, { _id: 4, until: at }]);
    const stream = await watch(t, c, WITH_IMAGES);
    await c.insertMany([{ _id: 1 }, { _id: 5, code: 'x' }]);
    await c.db.command({ expiryPurge: 'c' });
    await c.createIndex({ until: 1 }, { expireAfterSeconds: 0, background: true });
    const events = await drain(stream);
    assert.deepEqual(events.map(brief), ['expire 1', 'insert 1', 'expire 2', 'insert 5', 'expire 3', 'expire 4']);
    assert.deepEqual(events[2].fullDocumentBeforeChange, { _id: 2, at, code: 'x' });
  });

  test('a backlog gives each event once, while the reaper and a longer lifetime both remove it', async (t) => {
    const own = await startServer(t, { parameters: { ttlMonitorSleepSecs: 3600 } });
    const c = own.db().collection('c');
    await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await c.insertMany(Array.from({ length: 3000 }, (_, _id) => ({ _id, at: new Date(0) })));
    const stream = await watch(t, c);
    await own.admin({ setParameter: 1, ttlMonitorSleepSecs: 0 });
    await setLifetime(c.db, 'c', 2 ** 31 - 1);
    assert.deepEqual(await briefs(stream), Array.from({ length: 3000 }, (_, id) => `expire ${id}`));
    assert.ok((await own.admin({ serverStatus: 1 })).metrics.ttl.rangeDeletes > 0);
  });
});

describe('images', () => {
  test('they are those of the moment, a look-up is of now, and a missing one fails only if required', async (t) => {
    const c = fresh();
    await c.insertOne({ _id: 1, n: 0 });
    const resumeAfter = await tokenNow(c);
    await c.updateOne({}, { $inc: { n: 1 } });
    await c.db.command({ collMod: 'c', ...IMAGES_ON });
    await c.updateOne({}, { $inc: { n: 1 } });
    await c.updateOne({}, { $inc: { n: 1 } });
    const images = async (options, stages) =>
      (await drain(await watch(t, c, { resumeAfter, ...options }, stages))).map((event) =>
        [event.fullDocumentBeforeChange, event.fullDocument].map((image) => image && image.n).join(),
      );
    assert.deepEqual(await images({ ...WITH_IMAGES, fullDocument: 'whenAvailable' }), [',', '1,2', '2,3']);
    assert.deepEqual(await images({ fullDocument: 'updateLookup' }), [',3', ',3', ',3']);
    await assert.rejects(images({ fullDocument: 'required' }), { code: 47 });
    const required = { fullDocumentBeforeChange: 'required' };
    await assert.rejects(images(required, [{ $match: { 'fullDocumentBeforeChange.n': 2 } }]), { code: 47 });
    assert.deepEqual(await images(required, [{ $match: { 'updateDescription.updatedFields.n': 3 } }]), ['2,']);
    await c.deleteOne({});
    assert.deepEqual(await images({ fullDocument: 'updateLookup' }), [',', ',', ',', ',']);
  });

  test('large events fill several batches, and are split on request; each token resumes exactly', async (t) => {
    const c = await server.freshDb().createCollection('c', IMAGES_ON);
    const start = await tokenNow(c);
    const text = 'x'.repeat(9 << 20);
    await c.insertOne({ _id: 1, text });
    await c.replaceOne({}, { text, n: 1 });
    const stages = [{ $changeStreamSplitLargeEvent: {} }];
    const seen = [];
    for (let resumeAfter = start; seen.length < 4; ) {
      const { cursor } = await aggregateStream(c.db, 'c', { resumeAfter, ...WITH_IMAGES }, { stages, batchSize: 9 });
      seen.push(cursor.firstBatch.map((event) => [event.operationType, event.splitEvent?.fragment].join()));
      resumeAfter = cursor.postBatchResumeToken;
    }
    assert.deepEqual(seen, [['insert,'], ['replace,1'], [',2'], []]);
    const [, first, second] = await take(await watch(t, c, { resumeAfter: start, ...WITH_IMAGES }, stages), 3);
    assert.ok(first.fullDocument.text === text && second.fullDocumentBeforeChange.text === text);
    await assert.rejects(async () => drain(await watch(t, c, { resumeAfter: start, ...WITH_IMAGES })), { code: 10334 });
  });
});

describe('resuming', () => {
  test('a batch that ends with the latest commit has the token of its last event', async (t) => {
    const quiet = await startServer(t); // No other test commits there.
    const c = await quiet.db().createCollection('c');
    const start = await tokenNow(c);
    await c.insertMany([{ _id: 1 }, { _id: 2 }]);
    const read = async (resumeAfter) => (await aggregateStream(c.db, 'c', { resumeAfter }, { batchSize: 9 })).cursor;
    const { firstBatch, postBatchResumeToken } = await read(start);
    assert.deepEqual(postBatchResumeToken, firstBatch[1]._id);
    assert.deepEqual((await read(postBatchResumeToken)).firstBatch, []);
  });

  test('from any event, by token or by time', async (t) => {
    const c = fresh();
    const stream = await watch(t, c, { batchSize: 2 });
    await c.insertMany([{ _id: 1 }, { _id: 2 }, { _id: 3 }]);
    await c.insertOne({ _id: 4 });
    await c.rename('d');
    await c.db.collection('d').insertOne({ _id: 5 });
    const events = await drain(stream);
    assert.equal(events.length, 6);
    for (const [position, { _id }] of events.slice(0, -1).entries()) {
      assert.ok(_id._data < events[position + 1]._id._data);
      const { cursor } = await aggregateStream(c.db, 'c', { resumeAfter: _id }, { batchSize: 9 });
      assert.deepEqual([cursor.firstBatch, cursor.id], [events.slice(position + 1), 0]);
    }
    const byTime = await watch(t, c, { startAtOperationTime: events[3].clusterTime });
    assert.deepEqual(await drain(byTime), events.slice(3));
    await assert.rejects(watch(t, c, { resumeAfter: events[5]._id }), { code: 260 });
    assert.deepEqual(await briefs(await watch(t, c.db.collection('d'), { startAfter: events[5]._id })), ['insert 5']);
  });

  test('the token moves past what the pipeline drops, and that of another collection is refused', async (t) => {
    const c = fresh();
    const [all, none] = [await watch(t, c.db), await watch(t, c, {}, [{ $match: { never: true } }])];
    await c.db.collection('other').insertOne({});
    await c.insertOne({});
    const [ofOther, last] = await drain(all);
    assert.deepEqual(await drain(none), []);
    assert.ok(none.resumeToken._data > last._id._data);
    await assert.rejects(watch(t, c, { resumeAfter: ofOther._id }), { code: 280 });
  });

  test('a getMore waits until there is an event, or it is killed', async (t) => {
    const c = fresh();
    const client = await MongoClient.connect(server.uri);
    t.after(() => client.close());
    const stream = await watch(t, c);
    const patient = client.db(c.dbName).collection('c').watch([], { maxAwaitTimeMS: 600_000 });
    const getMores = { currentOp: 1, op: 'getmore', ns: c.namespace };
    const waiting = () => waitFor('the getMore', async () => (await server.admin(getMores)).inprog[0]);
    const first = patient.next();
    await waiting();
    await c.insertOne({ _id: 1 });
    assert.deepEqual([await first], await drain(stream));
    const second = assert.rejects(patient.next(), { code: 11601 });
    await server.admin({ killOp: 1, op: (await waiting()).opid });
    await second;
  });
});

test('what cannot be a stream is refused with its code, and records nothing', async (t) => {
  const own = await startServer(t);
  const db = own.db();
  await db.createCollection('view', { viewOn: 'c' });
  const token = { _data: `82${'0'.repeat(34)}` };
  for (const [code, options, stages = [], name = 'c', on = db] of [
    [6188500, 1],
    [40415, { unknown: 1 }],
    [2, { fullDocument: 'off' }],
    [2, { fullDocumentBeforeChange: 'updateLookup' }],
    [14, { showExpandedEvents: 1 }],
    [40647, { resumeAfter: {} }],
    [9, { resumeAfter: { _data: 'zz' } }],
    [50811, { resumeAfter: { _data: '82'.repeat(19) } }],
    [50865, { resumeAfter: token, startAfter: token }],
    [40674, { startAfter: token, startAtOperationTime: new Timestamp({ t: 1, i: 1 }) }],
    [72, { allChangesForCluster: true }, [], 1],
    [73, {}, [], 1, own.db('admin')],
    [73, {}, [], 'system.profile'],
    [166, {}, [], 'view'],
    [20, {}, [{ $limit: 1 }]],
    [40324, {}, [{ $nothing: 1 }]],
    [40602, {}, [{ $changeStream: {} }]],
    [7182802, {}, [{ $changeStreamSplitLargeEvent: {} }, { $match: {} }]],
  ]) {
    await assert.rejects(aggregateStream(on, name, options, { stages }), { code }, JSON.stringify([options, stages]));
  }
  const pipeline = [{ $changeStream: {} }];
  await assert.rejects(db.collection('c').aggregate([{ $unionWith: { coll: 'c', pipeline } }]).next(), { code: 31441 });
  await assert.rejects(db.createCollection('v', { viewOn: 'c', pipeline }), { code: 167 });
  await assert.rejects(db.createCollection('v', { viewOn: 'c', ...IMAGES_ON }), { code: 72 });
  await assert.rejects(db.createCollection('d', { changeStreamPreAndPostImages: {} }), { code: 40414 });
  await db.command({ aggregate: 'c', pipeline, explain: true });
  assert.equal((await own.admin({ serverStatus: 1 })).changeStreams.watched, 0);
});

test('a pipeline may reshape an event, but not its token', async (t) => {
  const c = fresh();
  const shaped = await watch(t, c, {}, [{ $set: { n: '$fullDocument.n' } }, { $project: { n: 1 } }]);
  const broken = await watch(t, c, {}, [{ $unset: '_id' }]);
  await c.insertOne({ n: 7 });
  assert.deepEqual((await drain(shaped)).map(Object.keys), [['_id', 'n']]);
  await assert.rejects(drain(broken), { code: 280, errorLabels: ['NonResumableChangeStreamError'] });
});

test('a stream needs a role that reads all of its scope, for as long as it runs, and never shows users', async (t) => {
  const { root, userWith } = await startGuarded(t);
  const reader = await userWith('read@shop');
  const everything = await watch(t, await userWith('readAnyDatabase@admin'));
  const ofShop = await watch(t, reader.db('shop'));
  await assertRefused(watch(t, reader));
  await assertRefused(watch(t, reader.db('other')));
  await assertRefused(watch(t, reader.db('other').collection('c')));
  await assertRefused(watch(t, (await userWith('backup@admin')).db('shop').collection('c')));
  await assertRefused(watch(t, await userWith('read@admin')));
  await root.db('shop').collection('c').insertOne({ _id: 1 });
  assert.deepEqual(await briefs(ofShop), ['insert 1']);
  await root.db('admin').command({ updateUser: reader.name, roles: [] });
  await assertRefused(drain(ofShop));
  assert.deepEqual(await briefs(everything), ['insert 1']);
});

describe('other clients', { concurrency: true }, () => {
  test('Mongoose', async (t) => {
    const connection = await mongoose.createConnection(server.uri, { dbName: fresh().dbName }).asPromise();
    const Token = connection.model('Token', new mongoose.Schema({ created: { type: Date, expires: 1 } }));
    await Token.init();
    const resumeAfter = await tokenNow(server.db(connection.name).collection('tokens'));
    const stream = Token.watch([{ $match: { expired: true } }], { resumeAfter });
    t.after(() => stream.close().then(() => connection.close()));
    const { promise, resolve, reject } = Promise.withResolvers();
    stream.on('change', resolve).on('error', reject);
    const token = await Token.create({ created: 0 });
    assert.equal(brief(await promise), `expire ${token.id}`);
  });

  test('PyMongo', async () => {
    const output = await run('/usr/bin/python3', ['tests/e2e/clients/watch.py', server.uri]);
    assert.equal(output, 'insert None\ndelete True\n');
  });
});
