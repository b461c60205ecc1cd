// One long random history of a collection, on two servers. The generated cases each start from fresh documents, so they
// never meet what only a past leaves behind: cached documents, patches, swept runs and gaps of deleted keys.
//
// The *subject* is Ebb, with indexes, large documents and a TTL. The *reference* has none of these, and deletes what
// the subject lets expire. It may be a mongod or another Ebb.
import assert from 'node:assert/strict';
import { Random } from './generate/random.js';

const STATES = ['ready', 'ready', 'ready', 'done'];
const PAGE = Array.from({ length: 2000 }, (_, line) => `${line * line}`).join();
const PAST = new Date(0);
const RUN_MAX = 1500;
const LARGE_EVERY = 50;
const RIVALS = 12;

class Side {
  constructor(server, isSubject) {
    Object.assign(this, { server, isSubject });
  }

  get jobs() {
    return this.server.db().collection('jobs');
  }

  get page() {
    return this.isSubject ? PAGE : '';
  }

  insert(jobs) {
    return this.jobs.insertMany(jobs.map((one) => (one.page ? { ...one, page: this.page } : one)));
  }

  async expire(filter) {
    return this.isSubject
      ? (await this.jobs.updateMany(filter, { $set: { until: PAST } })).matchedCount
      : (await this.jobs.deleteMany(filter)).deletedCount;
  }

  /** As text, so that the order of fields counts. */
  show(answer) {
    return JSON.stringify(answer, (name, value) => (name === 'page' ? value === this.page : value));
  }
}

function job(r, _id) {
  const page = _id % LARGE_EVERY === 0 && { page: true };
  return { _id, state: r.pick(STATES), rank: _id * 2 + r.int(0, 1), head: '', seen: [], ...page, tail: '', hits: 0 };
}

const text = (r) => 'x'.repeat(r.int(0, 70));
const direction = (r) => r.pick([1, -1]);
const recentId = (r) => r.int(Math.max(0, r.end - 2 * RUN_MAX), r.end);

/** A large document, or a small one that is used often enough to be cached. */
function hotId(r) {
  const id = Math.max(0, r.end - r.int(1, 4) * LARGE_EVERY);
  return id - (id % LARGE_EVERY) + r.int(0, 1);
}

/** Some leave a few survivors. */
function run(r) {
  const ids = r.either(
    () => ({ $lt: recentId(r) }),
    () => ({ $gte: recentId(r) }),
    () => ({ $gte: r.end - 2 * RUN_MAX, $lt: recentId(r) }),
  );
  return { _id: { ...ids, ...r.maybe(0.3, () => ({ $not: { $mod: [499, 0] } })) } };
}

function edit(r) {
  return r.either(
    () => ({ $inc: { hits: 1 } }),
    () => ({ $set: { head: text(r) } }),
    () => ({ $set: { tail: text(r) } }),
    () => ({ $set: { head: text(r), tail: text(r), state: r.pick(STATES) } }),
    () => ({ $push: { seen: r.int(0, 9) } }),
    () => ({ $pop: { seen: -1 }, $inc: { hits: 2 } }),
  );
}

/** Each draws its choices, and gives the function that takes the step on one side. */
const STEPS = {
  add(r) {
    const jobs = r.list(RUN_MAX / 2, RUN_MAX, () => job(r, r.end++));
    return async (side) => (await side.insert(jobs)).insertedCount;
  },
  expire(r) {
    const filter = run(r);
    return (side) => side.expire(filter);
  },
  delete(r) {
    const filter = run(r);
    return async ({ jobs }) => (await jobs.deleteMany(filter)).deletedCount;
  },
  revive(r) {
    const one = job(r, Math.min(r.either(() => hotId(r), () => recentId(r)), r.end - 1));
    return async (side) => [await side.expire({ _id: one._id }), (await side.insert([one])).insertedCount];
  },
  take(r) {
    const options = { sort: { rank: direction(r) }, returnDocument: 'after' };
    return ({ jobs }) => jobs.findOneAndUpdate({ state: 'ready' }, { $set: { state: 'done' } }, options);
  },
  edit(r) {
    const [_id, edits] = [hotId(r), r.list(1, 4, () => edit(r))];
    const writes = edits.map((update) => ({ updateOne: { filter: { _id }, update } }));
    return async ({ jobs }) => [(await jobs.bulkWrite(writes)).modifiedCount, await jobs.findOne({ _id })];
  },
  hit(r) {
    const _id = hotId(r);
    return async ({ jobs }) => {
      const hit = async () => (await jobs.findOneAndUpdate({ _id }, { $inc: { hits: 1 } }))?.hits;
      return (await Promise.all(Array.from({ length: RIVALS }, hit))).sort();
    };
  },
  read(r) {
    const _id = hotId(r);
    return ({ jobs }) => jobs.findOne({ _id });
  },
  readEnd(r) {
    const [filter, field] = r.pick([
      [{}, '_id'],
      [{ state: r.pick(STATES) }, 'rank'],
      [{ state: r.pick(STATES) }, '_id'],
    ]);
    const sort = { [field]: direction(r) };
    return ({ jobs }) => jobs.find(filter, { sort, limit: 3 }).toArray();
  },
  count(r) {
    const state = r.pick(STATES);
    return ({ jobs }) => jobs.countDocuments({ state });
  },
};
const SHARES = { add: 2, expire: 2, delete: 1, revive: 3, take: 5, edit: 10, hit: 2, read: 6, readEnd: 6, count: 3 };
const DECK = Object.entries(SHARES).flatMap(([name, share]) => Array(share).fill(name));

/** Throws at the first difference. Half-way the subject is killed. */
export async function compareHistory(subject, reference, { seed, steps }) {
  const sides = [new Side(subject, true), new Side(reference, false)];
  const take = async (step, label) => {
    const [actual, expected] = await Promise.all(sides.map(async (side) => side.show(await step(side))));
    assert.equal(actual, expected, `seed ${seed}, ${label}`);
  };
  const check = async () => {
    await take(({ jobs }) => jobs.find().sort({ _id: 1 }).toArray(), 'all documents');
    assert.ok((await subject.db().command({ validate: 'jobs' })).valid);
  };
  await sides[0].jobs.createIndexes([
    { key: { until: 1 }, expireAfterSeconds: 0 },
    { key: { state: 1 } },
    { key: { state: 1, rank: 1 } },
  ]);
  const r = Object.assign(new Random(seed), { end: 0 });
  await take(STEPS.add(r), 'the first documents');
  for (let number = 1; number <= steps; number++) {
    const name = r.deal(DECK);
    await take(STEPS[name](r), `step ${number}, ${name}`);
    if (number === Math.floor(steps / 2)) {
      await subject.restart({ kill: true });
      await check();
    }
  }
  await check();
  await subject.db().command({ compact: 'jobs' });
  await check();
}
