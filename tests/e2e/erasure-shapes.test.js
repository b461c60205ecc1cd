// docs/erasure.md, as a sceptic would try it: other ways to store and remove a secret, and cuts of power during rounds.
import assert from 'node:assert/strict';
import { randomBytes, randomInt } from 'node:crypto';
import { test } from 'node:test';
import { Long } from 'mongodb';
import { Power } from '../durability/power.js';
import { ids, sleepUntil, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { assertErased, assertStored, newSecret } from './support/secrets.js';

const NEVER = new Date('2200-01-01');
const TTL = { key: { at: 1 }, expireAfterSeconds: 0 };

async function expiring(collection, documents, ...indexes) {
  await collection.createIndexes([TTL, ...indexes]);
  await collection.insertMany(documents);
}

const inTransaction = (client, work) => client.withSession((session) => session.withTransaction(work));

/** Each plants the secrets that it draws in its own collection, and returns a function that removes them. */
const SHAPES = {
  async large(c, secret) {
    await expiring(c, [{ _id: 1, before: randomBytes(2 ** 17), text: secret(), after: 'x'.repeat(2 ** 17) }]);
    return () => c.updateOne({ _id: 1 }, { $unset: { text: 1 } });
  },
  // Small changes to large documents are stored as patches, which hold the second secret here.
  async patched(c, secret) {
    const pages = Array.from({ length: 4 }, () => ({ page: 'x'.repeat(2 ** 16), text: secret(), note: 'n'.repeat(26) }));
    await expiring(c, pages);
    await c.updateMany({}, { $set: { note: secret() } });
    return () => c.updateMany({}, { $set: { text: 't'.repeat(26), note: '' } });
  },
  async multikey(c, secret) {
    await expiring(c, [{ a: [{ b: secret() }, { b: 'stays' }, { b: secret() }] }], { key: { 'a.b': 1, c: 1 } });
    return () => c.updateOne({}, { $pull: { a: { b: { $ne: 'stays' } } } });
  },
  async keyTakenOver(c, secret) {
    await expiring(c, [{ _id: 1, text: secret(), at: NEVER }]);
    return async () => {
      await c.updateOne({ _id: 1 }, { $set: { at: new Date(0) } });
      await c.insertOne({ _id: 1 });
    };
  },
  async committed(c, secret, client) {
    const other = client.db('other').collection('committed');
    await expiring(c, [{ _id: 1, text: secret() }]);
    await other.insertOne({});
    return () =>
      inTransaction(client, async (session) => {
        await c.replaceOne({ _id: 1 }, {}, { session });
        await other.insertOne({}, { session });
      });
  },
  async aborted(c, secret, client) {
    const _id = secret();
    await expiring(c, [{ _id }]);
    await inTransaction(client, async (session) => {
      await c.insertOne({ copy: _id }, { session });
      await session.abortTransaction();
    });
    return () => c.deleteOne({ _id });
  },
  async bulkWrite(c, secret, client) {
    await expiring(c, [{ _id: 1, text: secret() }]);
    const [namespace, filter] = [c.namespace, { _id: secret() }];
    await client.bulkWrite([{ namespace, name: 'updateOne', filter, update: { $set: { a: 1 } }, upsert: true }]);
    return () =>
      client.bulkWrite([
        { namespace, name: 'deleteOne', filter },
        { namespace, name: 'replaceOne', filter: { _id: 1 }, replacement: {} },
      ]);
  },
  async out(c, secret) {
    await c.insertOne({ _id: secret() });
    return () => c.aggregate([{ $project: { _id: 'none' } }, { $out: c.collectionName }]).toArray();
  },
  async merge(c, secret) {
    await expiring(c, [{ text: secret() }]);
    return () => c.aggregate([{ $set: { text: '' } }, { $merge: c.collectionName }]).toArray();
  },
  async renamedOver(c, secret, client) {
    const other = client.db('test').collection('newcomer');
    await Promise.all([c.insertOne({ _id: secret() }), other.insertOne({})]);
    return () => other.rename(c.collectionName, { dropTarget: true });
  },
  async droppedIndex(c, secret) {
    await c.createIndex({ a: 1 }, { name: secret(), partialFilterExpression: { b: secret() } });
    return () => c.dropIndexes();
  },
  async view(c, secret, client) {
    await client.db('test').createCollection('view', { viewOn: 'large', pipeline: [{ $match: { a: secret() } }] });
    return () => c.drop();
  },
  async capped(c, secret, client) {
    await client.db('test').createCollection('capped', { capped: true, size: 4096, max: 1 });
    await c.insertOne({ _id: secret() });
    return async () => {
      await c.insertOne({});
      await c.drop();
    };
  },
  async clustered(c, secret, client) {
    const clusteredIndex = { key: { _id: 1 }, unique: true };
    await client.db('test').createCollection('clustered', { clusteredIndex, expireAfterSeconds: 3600 });
    await c.insertOne({ _id: new Date(Date.now() - 5000), text: secret() });
    return () => client.db('test').command({ collMod: 'clustered', expireAfterSeconds: 1 });
  },
  async needle(c, secret) {
    const straws = Array.from({ length: 3000 }, (_, _id) => ({ _id, text: randomBytes(50).toString('hex') }));
    await expiring(c, straws.with(1234, { _id: 1234, text: secret() }), { key: { text: 1 } });
    return () => c.updateOne({ _id: 1234 }, { $set: { text: '' } });
  },
};

/** With `isAlone`, each shape is the only removal that a round is owed for. */
async function assertShapesAreErased(server, isAlone) {
  const plots = [];
  for (const [name, plant] of Object.entries(SHAPES)) {
    const secrets = [];
    const draw = () => secrets[secrets.push(newSecret()) - 1];
    plots.push({ secrets, remove: await plant(server.db().collection(name), draw, server.client) });
  }
  await server.db().command({ compact: 'needle', force: true });
  await server.admin({ expiryErase: 1 });
  assertStored(server, plots.flatMap(({ secrets }) => secrets));
  await server.admin({ setParameter: 1, eraseWithinSeconds: 10 });
  for (const group of isAlone ? plots.map((plot) => [plot]) : [plots]) {
    for (const { remove } of group) {
      await remove();
    }
    const removed = new Date(Date.now() + 1);
    const step = isAlone ? { expiryErase: 1 } : { expiryReport: 1 };
    await waitFor('erasure', async () => (await server.admin(step)).erasedThrough >= removed);
    assertErased(server, group.flatMap(({ secrets }) => secrets));
  }
}

async function startMember(t, options) {
  const set = new ReplicaSet(() => options ?? {});
  t.after(() => set.close());
  await set.initiate(1);
  return { set, server: await set.primary() };
}

test('each way of removing a secret is enough to have it erased', async (t) => {
  await assertShapesAreErased(await startServer(t), true);
});

test('a member erases them all unasked, and neither a write nor a commit then runs twice', async (t) => {
  const { server } = await startMember(t);
  const counts = server.db().collection('counts');
  await counts.insertOne({ _id: 1, n: 0 });
  const [writer, committer] = [server.client.startSession(), server.client.startSession()];
  const increment = { findAndModify: 'counts', update: { $inc: { n: 1 } }, txnNumber: new Long(100) };
  const write = () => server.db().command(increment, { session: writer });
  await write();
  committer.startTransaction();
  await counts.updateOne({}, { $inc: { n: 10 } }, { session: committer });
  await committer.commitTransaction();

  await assertShapesAreErased(server, false);
  await assert.rejects(write(), { codeName: 'IncompleteTransactionHistory' });
  await committer.commitTransaction();
  assert.equal((await counts.findOne()).n, 11);
});

test('a loss of power in the middle of a round loses no write, and brings no secret back', async (t) => {
  const power = new Power();
  const parameters = { minSnapshotHistoryWindowInSeconds: 0 }; // Or a round would spend most of its time waiting.
  const { set, server } = await startMember(t, { wrapper: power.wrapper, args: ['--dbpath', power.dbpath], parameters });
  t.after(() => power.close());
  const tokens = () => server.db().collection('tokens', { writeConcern: { w: 'majority' } });
  await tokens().createIndexes([TTL]);
  const kept = [];
  for (let cut = 0; cut < Number(process.env.EBB_CUTS ?? 4); cut++) {
    const erased = [];
    const churn = async () => {
      const [_id, secret] = [(kept.at(-1) ?? 0) + 1, newSecret()];
      await tokens().replaceOne({ _id }, { secret }, { upsert: true });
      kept.push(_id);
      await tokens().replaceOne({ _id }, {});
      await server.admin({ expiryErase: 1 });
      erased.push(secret);
    };
    const began = Date.now();
    await churn();
    const last = churn().catch(() => {});
    await sleepUntil(Date.now() + randomInt(Date.now() - began + 1));
    await server.kill();
    await last;
    power.cut();
    assertErased(power, erased);
    await set.revive(server);
    await set.primary();
    assert.deepEqual((await ids(tokens())).slice(0, kept.length), kept);
  }
});
