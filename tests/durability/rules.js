// A client for the kill, power-cut and fault runs, whose documents fall under archive, rollUp, cascade, evict and pull.
import assert from 'node:assert/strict';
import { ids, waitFor } from '../e2e/support/index.js';

const BATCH = 20;
const BUDGET = 100;
const FAR_MS = 4e12;
const TOKEN_MS = 30;

const RULES = [
  { name: 'cold', archive: 'at_1', into: 'oldVisits' },
  { name: 'sums', rollUp: 'at_1', into: 'visitSums', group: { _id: { $mod: ['$_id', 3] }, n: { $count: {} }, sum: { $sum: '$_id' } } },
  { name: 'clicks', cascade: 'at_1', to: 'clicks', foreignField: 'visit' },
  { name: 'budget', evict: 'at_1', maxDocuments: BUDGET },
  { name: 'tokens', pull: 'tokens', afterSeconds: 0 },
];

const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

async function settle(db) {
  await waitFor('the rules to catch up', async () => {
    await db.command({ expiryPurge: 'visits' });
    return (await db.command({ expiryReport: 'visits' })).rules.every(({ pending }) => !pending);
  });
}

/** Each step inserts visits with a click each. Half have expired already, and the budget soon takes the others. */
export function expiring() {
  let nextId = 0;
  let acknowledged = [];
  return {
    activity: 'feeding expiry rules',
    async prepare(db) {
      await db.collection('visits').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
      await db.collection('visits').createIndex({ tokens: 1 });
      await db.collection('clicks').createIndex({ visit: 1 });
      await db.createCollection('oldVisits');
      await db.command({ collMod: 'visits', expiryRules: RULES }, { writeConcern: db.writeConcern });
    },
    async step(db) {
      const batch = Array.from({ length: BATCH }, () => nextId++);
      await db.collection('clicks').insertMany(batch.map((visit) => ({ _id: visit, visit })));
      const tokens = [new Date(Date.now() + TOKEN_MS), new Date(FAR_MS)];
      await db.collection('visits').insertMany(batch.map((_id) => ({ _id, at: new Date(_id % 2 ? FAR_MS + _id : _id), tokens })));
      return acknowledged.push(...batch);
    },
    /** Gives the number of documents that have expired since the last check. */
    async check(db) {
      await settle(db);
      const [live, archived, clicks] = await Promise.all(['visits', 'oldVisits', 'clicks'].map((name) => ids(db.collection(name))));
      const [known, gone, clicked] = [new Set([...live, ...archived]), new Set(archived), new Set(clicks)];
      assert.deepEqual(acknowledged.filter((id) => !known.has(id)), [], 'an acknowledged write was lost: a visit');
      assert.deepEqual(archived.filter((id) => typeof id !== 'number'), [], 'a visit was archived twice');
      assert.deepEqual(live.filter((id) => gone.has(id)), [], 'an archived visit has come back');
      assert.deepEqual(live.filter((id) => !clicked.has(id)), [], 'an acknowledged write was lost: a click');
      assert.deepEqual(clicks.filter((id) => gone.has(id)), [], 'a click has outlived its visit');
      assert.ok(live.length <= BUDGET);
      const keepers = () => ids(db.collection('visits'), { tokens: [new Date(FAR_MS)] });
      await waitFor('each visit to have just its lasting token', async () => (await keepers()).length === live.length);
      const sums = await db.collection('visitSums').find().toArray();
      const rolled = ['n', 'sum'].map((field) => total(sums.map((group) => group[field])));
      assert.deepEqual(rolled, [archived.length, total(archived)], 'the roll-up has not counted each visit once');

      await db.collection('oldVisits').deleteMany();
      await db.collection('visitSums').deleteMany();
      await db.collection('clicks').deleteMany({ _id: { $nin: live } });
      acknowledged = live;
      return archived.length;
    },
  };
}
