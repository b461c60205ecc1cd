// Popular libraries at their usual work, unchanged. examples.test.js has express-session and libmongoc.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { MongoBackend } from '@agendajs/mongo-backend';
import { Agenda } from 'agenda';
import mongoose from 'mongoose';
import { RateLimiterMongo, RateLimiterRes } from 'rate-limiter-flexible';
import { HOUR_S } from './support/backlog.js';
import { beforeDeadline, inTime, run, sharedServer, sleepUntil, waitFor } from './support/index.js';

const server = await sharedServer();

describe('Mongoose', { concurrency: true }, () => {
  async function connect(t) {
    const connection = await mongoose
      .createConnection(server.uri, { dbName: server.freshDb().databaseName })
      .asPromise();
    t.after(() => connection.close());
    return connection;
  }

  const tokenSchema = (expires) =>
    new mongoose.Schema({
      value: { type: String, unique: true },
      user: { type: mongoose.Schema.Types.ObjectId, ref: 'User' },
      created: { type: Date, default: Date.now, expires },
    });

  test('a token is populated and unique while it lives, and its value is free once it expires', async (t) => {
    const { Token, token } = await beforeDeadline(async (deadline, lifetimeS) => {
      const connection = await connect(t);
      const User = connection.model('User', new mongoose.Schema({ name: String }));
      const Model = connection.model('Token', tokenSchema(`${lifetimeS}s`));
      await Model.init();
      const ada = await User.create({ name: 'ada' });
      const first = await Model.create({ value: 'abc', user: ada, created: deadline - lifetimeS * 1000 });

      assert.equal((await Model.findOne({ value: 'abc' }).populate('user')).user.name, 'ada');
      await assert.rejects(Model.create({ value: 'abc' }), { code: 11000, keyValue: { value: 'abc' } });
      return { Token: Model, token: first };
    });
    assert.equal(await Token.findById(token.id), null);
    await Token.create({ value: 'abc' });
  });

  test('syncIndexes keeps indexes that match the schema and replaces a changed lifetime', async (t) => {
    const Daily = (await connect(t)).model('Token', tokenSchema('1d'));
    await Daily.init();
    await Daily.create({ value: 'old', created: Date.now() - 2 * 3600_000 }, { value: 'new' });
    assert.deepEqual(await Daily.syncIndexes(), []);

    const Hourly = Daily.db.model('Hourly', tokenSchema('1h').set('autoIndex', false), 'tokens');
    assert.deepEqual(await Hourly.syncIndexes(), ['created_1']);
    assert.deepEqual(await Hourly.distinct('value'), ['new']);
  });

  test('a time-series schema makes a time series, whose readings expire one by one', async (t) => {
    const timeseries = { timeField: 'at', metaField: 'sensor', granularity: 'seconds' };
    const Reading = await beforeDeadline(async (deadline) => {
      const fields = { at: Date, sensor: { room: String }, value: Number };
      const schema = new mongoose.Schema(fields, { timeseries, expireAfterSeconds: HOUR_S });
      const Model = (await connect(t)).model('Reading', schema);
      await Model.init();
      const reading = (value, laterMs) => ({ at: deadline - HOUR_S * 1000 + laterMs, sensor: { room: 'hall' }, value });
      await Model.create(reading(1, 0));
      await Model.insertMany([reading(2, 1800_000)]);
      assert.deepEqual(await Model.distinct('value'), [1, 2]);
      return Model;
    });
    const [{ type, options }] = await Reading.db.db.listCollections({ name: 'readings' }).toArray();
    assert.deepEqual([type, options.expireAfterSeconds], ['timeseries', HOUR_S]);
    const left = await Reading.find({ 'sensor.room': 'hall' });
    assert.deepEqual(left.map(({ value }) => value), [2]);
  });

  test('saving an array from a stale copy is a version error', async (t) => {
    const Post = (await connect(t)).model('Post', new mongoose.Schema({ tags: [String] }, { timestamps: true }));
    const post = await Post.create({ tags: ['a', 'b'] });
    const stale = await Post.findById(post.id);
    post.tags.pull('a');
    await post.save();
    stale.tags.set(1, 'c');
    await assert.rejects(stale.save(), { name: 'VersionError' });
    assert.deepEqual((await Post.findById(post.id).lean()).tags, ['b']);
  });
});

test('rate-limiter-flexible admits exactly its points of a burst, and again in the next window', async () => {
  await inTime(async (duration) => {
    const dbName = server.freshDb().databaseName;
    const options = { storeClient: server.client, dbName, tableName: 'limits', disableIndexesCreation: true };
    const limiter = new RateLimiterMongo({ ...options, points: 5, duration });
    await limiter.createIndexes();
    const limits = server.db(dbName).collection('limits');

    for (let window = 0; window < 2; window++) {
      const started = Date.now();
      const burst = await Promise.allSettled(Array.from({ length: 20 }, () => limiter.consume('ada')));
      const stored = await limits.findOne();
      if (Date.now() >= started + duration * 1000) {
        return false;
      }
      const refusals = burst.filter(({ status }) => status === 'rejected').map(({ reason }) => reason);
      assert.equal(refusals.length, 15);
      refusals.forEach((refusal) => assert.ok(refusal instanceof RateLimiterRes, refusal));
      await sleepUntil(stored.expire);
      assert.equal(await limits.countDocuments(), 0);
    }
    return true;
  });
});

test('two Agenda workers run each job once, and a TTL index clears the finished ones', async (t) => {
  const db = server.freshDb();
  const jobs = db.collection('agendaJobs');
  const done = [];
  // Agenda leaves a timer of half the lock lifetime behind each job, which holds this process up.
  const options = { processEvery: 100, defaultLockLifetime: 20_000 };
  const workers = [1, 2].map(() => new Agenda({ backend: new MongoBackend({ mongo: db }), ...options }));
  t.after(() => Promise.all(workers.map((worker) => worker.stop())));
  for (const worker of workers) {
    worker.define('send', async (job) => void done.push(job.attrs.data.n));
    await worker.start();
  }

  const numbers = [...Array(20).keys()];
  await Promise.all(numbers.map((n) => workers[0].now('send', { n })));
  await workers[0].schedule('in 1 hour', 'send', { n: 'later' });
  await workers[0].schedule('in 1 hour', 'send', { n: 'cancelled' });
  assert.equal(await workers[1].cancel({ data: { n: 'cancelled' } }), 1);
  await waitFor('the jobs', async () => (await jobs.countDocuments({ lastFinishedAt: { $type: 'date' } })) === 20);

  await jobs.createIndex({ lastFinishedAt: 1 }, { expireAfterSeconds: 1 });
  await waitFor('the finished jobs to expire', async () => (await jobs.countDocuments()) === 1);
  assert.deepEqual(
    done.sort((a, b) => a - b),
    numbers,
  );
  assert.equal((await jobs.findOne()).data.n, 'later');
});

test('PyMongo keeps shopping carts', async () => {
  await run('/usr/bin/python3', ['tests/e2e/clients/carts.py', server.uri]);
  assert.equal((await server.db('pymongo').collections()).length, 4);
});
