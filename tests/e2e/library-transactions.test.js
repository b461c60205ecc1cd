// Libraries that use transactions, at their usual work beside TTL indexes: on a replica set, and on a single server.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { betterAuth } from 'better-auth';
import { mongodbAdapter } from 'better-auth/adapters/mongodb';
import { oneTimeToken } from 'better-auth/plugins/one-time-token';
import { MongoClient } from 'mongodb';
import mongoose from 'mongoose';
import { inTime, secondsFromNow, sharedServer, sleepUntil, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';

const server = await sharedServer();
const set = new ReplicaSet();
after(() => set.close());
await set.initiate(3);
await set.primary();

const ADA = { name: 'Ada', email: 'ada@example.com', password: 'correct horse' };
let databases = 0;

/** `commits()` counts the transactions that it has committed. */
async function startAuth(t, uri, { lifetimeS = 3600, ...more } = {}) {
  const client = await MongoClient.connect(uri, { monitorCommands: true });
  t.after(() => client.close());
  let commits = 0;
  client.on('commandSucceeded', ({ commandName }) => (commits += commandName === 'commitTransaction'));
  const db = client.db(`auth${++databases}`);
  for (const name of ['session', 'verification']) {
    await db.collection(name).createIndex({ expiresAt: 1 }, { expireAfterSeconds: 0, name: 'ttl' });
  }
  let [asked, answered] = [0, 0];
  client.on('connectionCheckOutStarted', () => asked++).on('connectionCheckedIn', () => answered++);
  const { api, $context } = betterAuth({
    database: mongodbAdapter(db, { client }),
    baseURL: 'http://localhost',
    secret: 'known to nobody but the tests of Ebb, 0123456789',
    // A real hash is slow on purpose, and says nothing about the database.
    emailAndPassword: {
      enabled: true,
      password: { hash: (text) => text, verify: (given) => given.hash === given.password },
    },
    session: { expiresIn: lifetimeS, disableSessionRefresh: true },
    plugins: [oneTimeToken({ expiresIn: lifetimeS / 60 })],
    logger: { disabled: true },
    telemetry: { enabled: false },
    ...more,
  });
  // It builds its indexes in the background, and does not repeat a transaction that meets a new index.
  await $context;
  await waitFor("better-auth's indexes", () => asked > 0 && answered === asked);
  const signIn = async () => {
    const { headers } = await api.signInEmail({ body: ADA, returnHeaders: true });
    return { headers: new Headers({ cookie: headers.getSetCookie()[0].split(';')[0] }) };
  };
  const count = (...names) => Promise.all(names.map((name) => db.collection(name).countDocuments()));
  return { api, db, signIn, count, commits: () => commits };
}

async function openShop(t, uri) {
  const connection = await mongoose.createConnection(uri, { dbName: `shop${++databases}` }).asPromise();
  t.after(() => connection.close());
  const Code = connection.model('Code', new mongoose.Schema({ _id: String, until: { type: Date, expires: 0 } }));
  const Wallet = connection.model('Wallet', new mongoose.Schema({ credit: Number }));
  await Promise.all([Code.init(), Wallet.init()]);
  const { id } = await Wallet.create({ credit: 0 });

  /** Whether the code was there to be redeemed. `beforeCommit` is called in each try that finds it. */
  async function redeem(code, beforeCommit) {
    const session = await connection.startSession();
    const work = async () => {
      if (!(await Code.findByIdAndDelete(code, { session }))) {
        return false;
      }
      const wallet = await Wallet.findById(id).session(session);
      wallet.credit += 10;
      await wallet.save();
      await beforeCommit?.();
      return true;
    };
    return session.withTransaction(work).finally(() => session.endSession());
  }
  return { Code, redeem, credit: async () => (await Wallet.findById(id)).credit };
}

for (const [where, { uri }] of Object.entries({ 'on a set': set, 'on a single server': server })) {
  describe(where, { concurrency: true }, () => {
    test('better-auth signs up and in, takes a one-time token once, and its sessions and tokens expire', async (t) => {
      const { api, signIn, count, login, unused, lastDeadline } = await inTime(async (scale) => {
        const auth = await startAuth(t, uri, { lifetimeS: 2 * scale });
        const firstDeadline = secondsFromNow(2 * scale);
        const use = async () => {
          await auth.api.signUpEmail({ body: ADA });
          assert.ok(auth.commits() > 0);
          const headers = await auth.signIn();
          assert.equal((await auth.api.getSession(headers)).user.name, 'Ada');
          const [body, spare] = [
            await auth.api.generateOneTimeToken(headers),
            await auth.api.generateOneTimeToken(headers),
          ];
          const tries = await Promise.allSettled([1, 2, 3].map(() => auth.api.verifyOneTimeToken({ body })));
          assert.deepEqual(tries.map(({ value, reason }) => value?.user.name ?? reason.message).sort(), [
            'Ada',
            'Invalid token',
            'Invalid token',
          ]);
          assert.deepEqual(await auth.count('session', 'verification'), [2, 1]);
          return { ...auth, login: headers, unused: spare, lastDeadline: secondsFromNow(2 * scale) };
        };
        const outcome = use();
        await Promise.allSettled([outcome]);
        return Date.now() < firstDeadline && outcome;
      });
      await sleepUntil(lastDeadline);
      assert.deepEqual(await count('user', 'account', 'session', 'verification'), [1, 1, 0, 0]);
      assert.equal(await api.getSession(login), null);
      await assert.rejects(api.verifyOneTimeToken({ body: unused }), { message: 'Invalid token' });
      await signIn();
    });

    test('a better-auth sign-up that fails halfway leaves no user', async (t) => {
      let refuses = true;
      const before = () => assert.ok(!refuses, 'no accounts today');
      const { api, count } = await startAuth(t, uri, { databaseHooks: { account: { create: { before } } } });
      await assert.rejects(api.signUpEmail({ body: ADA }), /no accounts today/);
      assert.deepEqual(await count('user', 'account', 'session'), [0, 0, 0]);
      refuses = false;
      await api.signUpEmail({ body: ADA });
      assert.deepEqual(await count('user', 'account', 'session'), [1, 1, 1]);
    });

    test('Mongoose redeems each code once, however many try at the same time', async (t) => {
      const { Code, redeem, credit } = await openShop(t, uri);
      await Code.create([...'abc'].map((_id) => ({ _id, until: secondsFromNow(3600) })));
      await assert.rejects(
        redeem('a', () => assert.fail('declined')),
        /declined/,
      );
      const outcomes = await Promise.all([...'abcabcabc'].map((code) => redeem(code)));
      assert.deepEqual([outcomes.filter(Boolean).length, await credit(), await Code.countDocuments()], [3, 30, 0]);
    });

    test('Mongoose gives no credit for a code that expires before the commit', async (t) => {
      const { Code, redeem, credit } = await openShop(t, uri);
      await inTime(async (lifetimeS) => {
        const { id, until } = await Code.create({ _id: `${lifetimeS}`, until: secondsFromNow(lifetimeS) });
        let wasFound = false;
        assert.equal(await redeem(id, () => sleepUntil(until).then(() => (wasFound = true))), false);
        return wasFound;
      });
      assert.equal(await credit(), 0);
    });
  });
}
