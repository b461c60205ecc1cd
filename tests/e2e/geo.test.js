// docs/indexes.md, "Geospatial": operators, the two kinds of index, and where they meet other features.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Random } from '../differential/generate/random.js';
import { isValid, pauseRemoval, storedCount } from './support/backlog.js';
import { searchFiles } from './support/decode-files.js';
import { ids, secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { begin } from './support/transactions.js';

const server = await sharedServer();

const STRICT = { type: 'name', properties: { name: 'urn:x-mongodb:crs:strictwinding:EPSG:4326' } };
const shape = (type, coordinates) => ({ type, coordinates });
const point = (x, y) => shape('Point', [x, y]);
const ring = (low, high) => [[low, low], [high, low], [high, high], [low, high], [low, low]];
const square = (low, high) => shape('Polygon', [ring(low, high)]);
const within = ($geometry) => ({ $geoWithin: { $geometry } });
const intersects = ($geometry) => ({ $geoIntersects: { $geometry } });
const near = (x, y, more) => ({ $near: { $geometry: point(x, y), ...more } });
const inOrder = (collection, filter, options) => collection.find(filter, options).map(({ _id }) => _id).toArray();
const range = (count) => Array.from({ length: count }, (_, i) => i);

/** A collection with these indexes, whose documents have the locations in `at`, and count from 0. */
async function places(locations, ...keys) {
  const collection = await server.freshDb().createCollection('places');
  for (const key of keys) {
    await collection.createIndex(key);
  }
  if (locations.length > 0) {
    await collection.insertMany(locations.map((at, _id) => ({ _id, at })));
  }
  return collection;
}

async function work(collection, command) {
  const { executionStats } = await collection.db.command({ explain: command, verbosity: 'executionStats' });
  return { keys: executionStats.totalKeysExamined, documents: executionStats.totalDocsExamined };
}

test('each kind of shape matches as it does in mongod, with an index and without', async () => {
  const locations = [
    [1, 1],
    point(5, 5),
    { x: 2.5, y: 2.5 },
    shape('LineString', [[1, 1], [9, 2]]),
    square(1, 2),
    shape('Polygon', [ring(-20, 20), ring(-10, 10)]),
    shape('MultiPoint', [[1, 1], [30, 30]]),
    { type: 'GeometryCollection', geometries: [point(4, 4), square(3, 4)] },
    null,
  ];
  const holed = shape('Polygon', [ring(0, 5), ring(2.2, 2.8)]);
  const outside = { ...shape('Polygon', [ring(-30, 25).reverse()]), crs: STRICT };
  for (const collection of [await places(locations), await places(locations, { at: '2dsphere' })]) {
    for (const [at, expected] of [
      [within(square(0, 5)), [0, 1, 2, 4, 7]],
      [within(holed), [0, 1, 4, 7]],
      [intersects(holed), [0, 1, 3, 4, 6, 7]],
      [intersects(point(1, 1)), [0, 3, 4, 6]],
      [intersects(point(15, 15)), [5]],
      [intersects(shape('LineString', [[8, -15], [8, 8]])), [3, 5]],
      [intersects(outside), [6]],
      [{ $geoWithin: { $centerSphere: [[0, 0], 0.07] } }, [0, 2, 4]],
      [{ $geoWithin: { $centerSphere: [[0, 0], 3] } }, range(8)],
      [{ $geoWithin: { $box: [[5, 0], [0, 5]] } }, [0, 1, 2]],
      [{ $within: { $center: [[2, 2], 1] } }, [2]],
      [{ $geoWithin: { $polygon: [[0, -1], [6, 0], [0, 4]] } }, [0]],
      [{ $geoWithin: { $polygon: ring(1, 5) } }, [0, 1, 2]],
      [{ $geoWithin: { $polygon: [[1, 0], [2, 0], [2, 2], [1, 2]] } }, [0]],
      [{ $not: within(square(0, 5)) }, [3, 5, 6, 8]],
    ]) {
      assert.deepEqual(await ids(collection, { at }), expected, JSON.stringify(at));
      assert.equal((await collection.db.command({ count: 'places', query: { at } })).n, expected.length);
    }
  }
});

test('an index refuses what is no location, in an insert, an update and a build', async () => {
  const bowTie = shape('Polygon', [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]);
  const refusals = {
    '2dsphere': [
      'here', [1], [0, 91], point(181, 0), [point(1, 1)], bowTie, shape('LineString', [[1, 1], [1, 1]]),
      shape('Polygon', [ring(0, 5).slice(1)]), shape('Polygon', [ring(1, 2), ring(0, 5)]),
      shape('Polygon', [ring(0, 5), ring(0, 5)]), shape('Polygon', [ring(0, 5), ring(1, 4), ring(2, 3)]),
      shape('Polygon', Array(10_001).fill(ring(0, 1))), { ...square(0, 1), crs: STRICT }, shape('MultiPoint', []),
    ].map((at) => [at, 16755]),
    '2d': [[[1], 13068], [[1, 'a'], 13026], [[181, 0], 13027], [point(1, 1), 16804]],
  };
  for (const [kind, cases] of Object.entries(refusals)) {
    const collection = await places([[1, 2]], { at: kind });
    for (const [at, code] of cases) {
      await assert.rejects(collection.insertOne({ at }), { code, message: /Can't extract geo keys/ });
      await assert.rejects(collection.updateOne({}, { $set: { at } }), { code });
    }
    assert.deepEqual(await collection.find().toArray(), [{ _id: 0, at: [1, 2] }]);
    const unfit = await places([cases[0][0]]);
    await assert.rejects(unfit.createIndex({ at: kind }), { code: cases[0][1] });
    assert.equal((await unfit.indexes()).length, 1);
  }
});

test('a shape has at most 500,000 vertices', async () => {
  const collection = await places([[0, 0]]);
  const many = (count) => ({ at: { $geoWithin: { $polygon: Array(count).fill([0, 0]) } } });
  assert.deepEqual(await ids(collection, many(500_000)), [0]);
  await assert.rejects(ids(collection, many(500_001)), { code: 2 });
  const line = shape('LineString', Array(500_001).fill([0, 0]));
  await assert.rejects(ids(collection, { at: intersects(line) }), { code: 2, message: /500000 vertices/ });
});

test('misplaced operators and wrong options get the codes of mongod', async () => {
  const collection = await places([[1, 2]], { at: '2dsphere' });
  const geoNear = (more) => ({ $geoNear: { near: point(0, 0), distanceField: 'd', ...more } });
  const find = (filter, more) => ({ find: 'places', filter, ...more });
  const aggregate = (...pipeline) => ({ aggregate: 'places', pipeline, cursor: {} });
  const create = (key, more) => ({ createIndexes: 'places', indexes: [{ key, name: 'new', ...more }] });
  for (const [command, code] of [
    [find({ at: within(point(1, 1)) }), 2],
    [find({ at: { ...within(square(0, 1)), $ne: 1 } }), 2],
    [find({ at: { $near: [0, 0] } }), 291],
    [find({ other: near(0, 0) }), 291],
    [find({ at: near(0, 0) }, { hint: '_id_' }), 291],
    [find({ at: near(0, 0) }, { sort: { $natural: 1 } }), 2],
    [find({ $or: [{ at: near(0, 0) }, { a: 1 }] }), 2],
    [find({ at: near(0, 0), other: near(0, 0) }), 2],
    [find({ at: { ...near(0, 0), $nearSphere: [0, 0] } }), 2],
    [find({ at: near(0, 0, { $maxDistance: -1 }) }), 2],
    [find({ at: { $nearSphere: [0, 0], $maxDistance: -1 } }), 16896],
    [aggregate({ $match: { at: near(0, 0) } }), 5626500],
    [aggregate({ $limit: 1 }, geoNear()), 40603],
    [aggregate(geoNear({ near: '$at' })), 5860402],
    [aggregate(geoNear({ limit: 1 })), 50858],
    [{ collMod: 'places', validator: { at: near(0, 0) } }, 5626500],
    [create({ a: 1, b: '2d' }), 16801],
    [create({ a: '2d' }, { min: 1, max: 1 }), 72],
    [create({ a: '2d' }, { collation: { locale: 'fr' } }), 67],
    [create({ a: '2dsphere' }, { expireAfterSeconds: 1 }), 67],
    [create({ a: '2dsphere' }, { finestIndexedLevel: 31 }), 16748],
  ]) {
    await assert.rejects(collection.db.command(command), { code }, JSON.stringify(command));
  }
  await collection.createIndex({ other: '2dsphere' });
  await assert.rejects(collection.aggregate([geoNear()]).toArray(), { code: 27 });
});

test('$geoNear gives the distances of mongod, to the nearest part of each shape', async () => {
  const locations = [point(3, 0), square(-1, 1), shape('MultiPoint', [[5, 0], [1, 0]]), point(12.345, -45.678)];
  const collection = await places([...locations, shape('LineString', [[2, -1], [2, 3]])], { at: '2dsphere' });
  const ask = (options, ...rest) =>
    collection.aggregate([{ $geoNear: { distanceField: 'd', ...options } }, ...rest]).toArray();
  const found = await ask({ near: point(0, 0), includeLocs: 'to' });
  assert.deepEqual(
    found.map(({ _id, d }) => [_id, d.toFixed(6)]),
    [[1, '0.000000'], [2, '111318.845021'], [4, '222637.690043'], [0, '333956.535064'], [3, '5227304.968604']],
  );
  found.forEach(({ at, to }) => assert.deepEqual(to, at));
  const options = { near: [0, 0], spherical: true, minDistance: 0.04, maxDistance: 0.06, distanceMultiplier: 0 };
  const [only, ...others] = await ask(options, { $set: { radians: { $meta: 'geoNearDistance' } } });
  assert.deepEqual([only._id, only.d, only.radians.toFixed(12), others], [0, 0, '0.052359877560', []]);

  const nearest = [{ $geoNear: { near: '$$at', distanceField: 'd', query: { _id: { $ne: 0 } } } }, { $limit: 1 }];
  const join = { $lookup: { from: 'places', let: { at: '$at' }, pipeline: nearest, as: 'next' } };
  const [{ next }] = await collection.aggregate([{ $match: { _id: 0 } }, join]).toArray();
  assert.equal(next[0]._id, 4);
});

/** Scattered points, a dense town, and a crowd on each of two spots in one leaf cell. Some have a second location. */
function crowded(r) {
  const around = (center, size) => center.map((each) => each + size * (r.fraction() - 0.5));
  const spots = [() => around([0, 0], 170), () => around([10, 10], 0.001), () => [10, 10], () => [10, 10 + 1e-11]];
  return range(300).map((_id) => ({ _id, k: _id % 3, stops: r.list(1, _id % 5 ? 1 : 3, () => ({ at: r.pick(spots)() })) }))
    .map(({ stops, ...rest }) => ({ ...rest, stops: stops.length === 1 ? stops[0] : stops }));
}

test('a search gives each document once, nearest first, whatever the batches and the index', async () => {
  const documents = crowded(new Random(1));
  const angle = ([x, y], [toX, toY]) => {
    const [sin, cos] = [Math.sin, Math.cos].map((each) => (degrees) => each((degrees * Math.PI) / 180));
    return 2 * Math.asin(Math.sqrt(sin((toY - y) / 2) ** 2 + cos(y) * cos(toY) * sin((toX - x) / 2) ** 2));
  };
  const flat = ([x, y], [toX, toY]) => Math.hypot(toX - x, toY - y);
  for (const [key, operator, measure, k] of [
    [{ 'stops.at': '2dsphere' }, '$nearSphere', angle, { $exists: true }],
    [{ k: -1, 'stops.at': '2dsphere' }, '$nearSphere', angle, { $in: [0, 2] }],
    [{ k: 1, 'stops.at': '2dsphere' }, '$nearSphere', angle, { $gt: 0 }],
    [{ k: 1, 'stops.at': '2dsphere' }, '$nearSphere', angle, { $ne: 1 }],
    [{ k: -1, 'stops.at': '2dsphere' }, '$nearSphere', angle, { $exists: true }],
    [{ 'stops.at': '2d', k: -1 }, '$near', flat, { $ne: 1 }],
    [{ 'stops.at': '2d' }, '$nearSphere', angle, 1],
  ]) {
    const collection = await places([], key);
    await collection.insertMany(documents);
    for (const [center, batchSize, $minDistance] of [[[10, 10], 7, 0], [[-170, -10], 1000, 0], [[10.0001, 10], 50, 1e-6]]) {
      const distanceOf = (_id) => Math.min(...[documents[_id].stops].flat().map(({ at }) => measure(center, at)));
      const found = await inOrder(collection, { 'stops.at': { [operator]: center, $minDistance }, k }, { batchSize });
      const expected = (await ids(collection, { k })).filter((_id) => distanceOf(_id) >= $minDistance);
      assert.deepEqual(found.toSorted((a, b) => a - b), expected);
      assert.deepEqual(found.filter((_id, i) => i > 0 && distanceOf(_id) < distanceOf(found[i - 1]) - 1e-7), []);
    }
  }
});

test('the work follows the matches, not the collection', async () => {
  const r = new Random(2);
  const scattered = range(3000).map(() => [r.fraction(), r.fraction()]);
  for (const kind of ['2dsphere', '2d']) {
    const collection = await places([...scattered, ...Array(2000).fill([0.2, 0.2])], { at: kind });
    for (const center of [[0.5, 0.5], [0.2, 0.2], [40, 40]]) {
      const nearest = await work(collection, { find: 'places', filter: { at: { $nearSphere: center } }, limit: 5 });
      assert.ok(nearest.documents === 5 && nearest.keys < 600, JSON.stringify(nearest));
    }
    const query = { at: { $geoWithin: { $centerSphere: [[0.7, 0.7], 0.001] } } };
    const matches = (await ids(collection, query)).length;
    const found = await work(collection, { find: 'places', filter: query });
    assert.ok(matches > 10 && found.documents === matches && found.keys < 4 * matches, JSON.stringify(found));
    assert.equal((await work(collection, { count: 'places', query })).documents, 0);
  }
});

test('a value that few places have does not send a search beyond its maximum distance', async () => {
  const r = new Random(3);
  const collection = await places([], { at: '2dsphere', k: 1 });
  await collection.insertMany(range(2000).map((k) => ({ k, at: k === 7 ? [0.5, 0.5] : [r.fraction(), r.fraction()] })));
  const filter = { at: near(0.5, 0.5, { $maxDistance: 100 }), k: 7 };
  const { keys, documents } = await work(collection, { find: 'places', filter });
  assert.ok(documents === 1 && keys < 400, `${keys} keys and ${documents} documents`);
});

test('an update that moves its matches outwards meets each once', async () => {
  const collection = await places(range(2500).map((i) => [i / 1000, 0]), { at: '2d' });
  const { modifiedCount } = await collection.updateMany({ at: { $near: [0, 0] } }, { $inc: { 'at.0': 3, moves: 1 } });
  assert.deepEqual([modifiedCount, await collection.distinct('moves')], [2500, [1]]);
  assert.equal((await collection.findOneAndDelete({ at: { $near: [4.0001, 0] } }))._id, 1000);
  assert.ok(await isValid(collection.db, 'places'));
});

test('a compound geo index does not answer for the documents that have no location', async () => {
  const collection = await places([], { k: 1, at: '2dsphere' });
  await collection.insertMany([{ _id: 0, k: 1 }, { _id: 1, k: 1, at: [0, 0] }]);
  assert.deepEqual(await ids(collection, { k: 1 }), [0, 1]);
  assert.deepEqual(await inOrder(collection, { k: { $gt: 0 } }, { sort: { k: 1, _id: 1 } }), [0, 1]);
});

test('expired documents are hidden at once, and their locations leave every file', async (t) => {
  const own = await startServer(t);
  const collection = own.db('test').collection('places');
  await collection.createIndexes([{ key: { at: 1 }, expireAfterSeconds: 0 }, { key: { spot: '2dsphere' } }, { key: { pair: '2d' } }]);
  await pauseRemoval(collection);
  const secret = Buffer.from('@$sEcReT'); // As a big-endian double, which is how keys hold it, this is about 10.2.
  const x = secret.readDoubleBE();
  await collection.insertMany([
    { _id: 0, at: secondsFromNow(-1), spot: point(x, 1), pair: [x, 1] },
    { _id: 1, at: secondsFromNow(-1), spot: square(1, 11), pair: [[1, 1], [2, 2]] },
    { _id: 2, at: secondsFromNow(3600), spot: point(3, 3), pair: [3, 3] },
  ]);
  for (const query of [{ spot: near(0, 0) }, { spot: intersects(square(0, 20)) }, { pair: { $near: [0, 0] } }, { pair: { $geoWithin: { $box: [[0, 0], [20, 20]] } } }]) {
    assert.deepEqual(await inOrder(collection, query), [2]);
    assert.equal((await collection.db.command({ count: 'places', query })).n, 1);
  }
  assert.equal(searchFiles(own.dbpath, /sEcReT/g).size, 1);

  await collection.db.command({ collMod: 'places', index: { name: 'at_1', removal: { paused: false } } });
  await waitFor('the reaper', async () => (await storedCount(collection)) === 1);
  const { valid, keysPerIndex } = await collection.db.command({ validate: 'places' });
  assert.deepEqual([valid, keysPerIndex.spot_2dsphere, keysPerIndex.pair_2d], [true, 1, 1]);
  const removed = new Date();
  await waitFor('erasure', async () => (await own.admin({ expiryErase: 1 })).erasedThrough >= removed);
  assert.equal(searchFiles(own.dbpath, /sEcReT/g).size, 0);

  await own.restart({ kill: true });
  assert.deepEqual(await inOrder(own.db('test').collection('places'), { spot: near(0, 0) }), [2]);
});

test('a transaction finds its own shapes, and nobody else does before it commits', async (t) => {
  const collection = await places(range(100).map((i) => point(i / 10, 1)), { at: '2dsphere' });
  const session = begin(t, server.client);
  await collection.insertOne({ _id: 100, at: square(-3, 2) }, { session });
  await collection.updateOne({ _id: 99 }, { $set: { at: point(0.1, 0.1) } }, { session });
  await collection.deleteOne({ _id: 0 }, { session });
  const ask = async (options) => [
    await inOrder(collection, { at: near(0, 0) }, { limit: 3, ...options }),
    await inOrder(collection, { at: intersects(point(-1, -1)) }, options),
  ];
  assert.deepEqual(await ask({ session }), [[100, 99, 1], [100]]);
  assert.deepEqual(await ask({}), [[0, 1, 2], []]);
  await session.commitTransaction();
  assert.deepEqual(await ask({}), [[100, 99, 1], [100]]);
});

test('a secondary answers from its own geo indexes', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(2);
  const collection = set.client.db('test').collection('places');
  await collection.insertOne({ _id: 0, at: point(5, 5), pair: [500, 500] });
  await collection.createIndexes([{ key: { at: '2dsphere' } }, { key: { pair: '2d' }, min: 0, max: 1000 }]);
  await collection.insertOne({ _id: 1, at: square(-3, 2), pair: [1, 1] });
  await set.assertAlike('test');
  const [secondary] = await set.secondaries();
  const copy = secondary.db('test').collection('places');
  assert.deepEqual(await inOrder(copy, { at: near(0, 0) }), [1, 0]);
  assert.deepEqual(await inOrder(copy, { at: intersects(point(1, 1)) }), [1]);
  assert.deepEqual(await inOrder(copy, { pair: { $near: [900, 900] } }), [0, 1]);
});

test('an index refuses a document that gives its path very many meanings', async () => {
  const nested = (levels) => range(levels).reduce((inner) => [{ 0: inner }], 1);
  const collection = await places([nested(8)], { [`at${'.0'.repeat(150)}`]: '2dsphere' });
  await assert.rejects(collection.insertOne({ at: nested(9) }), { code: 16746 });
  await assert.rejects(collection.insertOne({ at: nested(70) }), { code: 16746 });
});
