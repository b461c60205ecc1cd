// Clients that remember what was acknowledged. Each has prepare(db); step(db), which may fail when the server dies and
// then leaves its outcome open; and check(db), which compares the data with what is known and settles what was open.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ids } from '../e2e/support/index.js';

const ACCOUNTS_A_WRITER = 600;
const NEVER = new Date('2200-01-01');

/** Facts by name, each with the values that it may have: one, or two while a change is unanswered. */
class Facts {
  #values = new Map();

  /** The acknowledged value. Nothing may be open. */
  get(name) {
    return this.#values.get(name)?.[0];
  }

  async change(names, value, send) {
    names.forEach((name) => this.#values.set(name, [this.get(name), value]));
    await send();
    names.forEach((name) => this.#values.set(name, [value]));
  }

  /** `found` maps names to values, and lacks those that are undefined. */
  check(what, found) {
    for (const name of new Set([...this.#values.keys(), ...found.keys()])) {
      const allowed = this.#values.get(name) ?? [undefined];
      const problem = `an acknowledged write was lost: ${what} ${name} is ${found.get(name)}`;
      assert.ok(allowed.includes(found.get(name)), `${problem}, not ${allowed.map(String).join(' or ')}`);
    }
    this.#values = new Map([...found].map(([name, value]) => [name, [value]]));
  }
}

/** Inserts, replaces and deletes accounts of its own, singly and in batches. */
export function writer(number, random) {
  const versions = new Facts();
  const first = number * ACCOUNTS_A_WRITER;
  const note = (version) => `${version}`.padEnd(version % 50 === 0 ? 40_000 : 600, `${version * 7919} `);
  const account = (_id, version) => ({ _id, version, code: `${_id}`, tags: [version, _id], note: note(version) });
  let version = 0;
  return {
    activity: 'writing',
    prepare: (db) => db.collection('accounts').createIndex({ tags: 1 }),
    step(db) {
      const accounts = db.collection('accounts');
      const count = random.chance(0.2) ? 20 : 1;
      const start = first + random.int(0, ACCOUNTS_A_WRITER - count);
      const chosen = Array.from({ length: count }, (_, i) => start + i);
      if (random.chance(0.15)) {
        return versions.change(chosen, undefined, () => accounts.deleteMany({ _id: { $in: chosen } }));
      }
      version++;
      const writes = chosen.map((_id) =>
        versions.get(_id) === undefined
          ? { insertOne: { document: account(_id, version) } }
          : { replaceOne: { filter: { _id }, replacement: account(_id, version) } },
      );
      return versions.change(chosen, version, () => accounts.bulkWrite(writes));
    },
    async check(db) {
      const own = { _id: { $gte: first, $lt: first + ACCOUNTS_A_WRITER } };
      const found = await db.collection('accounts').find(own).toArray();
      found.forEach((document) => assert.deepEqual(document, account(document._id, document.version)));
      versions.check('the version of account', new Map(found.map((document) => [document._id, document.version])));
    },
  };
}

/** Keeps the reaper busy with logins that last a moment, and renews one of each batch for good. */
export function logins(random) {
  const renewed = new Facts();
  let next = 0;
  return {
    activity: 'renewing',
    async prepare(db) {
      await db.collection('logins').createIndex({ until: 1 }, { expireAfterSeconds: 0 });
      await db.collection('logins').createIndex({ user: 1 });
    },
    async step(db) {
      const until = new Date(Date.now() + random.int(0, 60));
      const batch = Array.from({ length: random.pick([10, 300]) }, () => ({ _id: next++, until, user: next % 97 }));
      await db.collection('logins').insertMany(batch);
      const { _id } = random.pick(batch);
      let result;
      await renewed.change([_id], true, async () => {
        result = await db.collection('logins').updateOne({ _id }, { $set: { until: NEVER } });
      });
      if (result.matchedCount === 0) {
        await renewed.change([_id], undefined, () => {});
      }
    },
    async check(db) {
      assert.deepEqual(await ids(db.collection('logins'), { until: { $lt: new Date() } }), [], 'expired logins show');
      const found = await ids(db.collection('logins'), { until: NEVER });
      renewed.check('the renewal of login', new Map(found.map((_id) => [_id, true])));
    },
  };
}

/** Builds and drops indexes on the accounts while they are written. */
export function builder(random) {
  const built = new Facts();
  const specs = [
    { name: 'code', key: { code: 1 }, unique: true },
    { name: 'both', key: { version: -1, tags: 1 } },
  ];
  return {
    activity: 'building or dropping an index',
    prepare: () => {},
    step(db) {
      const spec = random.pick(specs);
      return built.get(spec.name)
        ? built.change([spec.name], undefined, () => db.collection('accounts').dropIndex(spec.name))
        : built.change([spec.name], true, () => db.collection('accounts').createIndexes([spec]));
    },
    async check(db) {
      const names = (await db.collection('accounts').indexes()).map(({ name }) => name);
      const found = specs.filter(({ name }) => names.includes(name));
      built.check('the existence of index', new Map(found.map(({ name }) => [name, true])));
    },
  };
}

/** Moves a TTL back and forth across the age of some events. Raising it must first remove them. */
export function modifier(writeConcern) {
  const AGE_S = 50_000_000;
  const facts = new Facts();
  let [next, doomedBefore, changes] = [0, 0, 0];
  const setLifetime = (db, expireAfterSeconds) =>
    facts.change(['at'], expireAfterSeconds, () =>
      db.command({ collMod: 'events', index: { name: 'at', expireAfterSeconds }, writeConcern }),
    );
  return {
    activity: 'collMod',
    async prepare(db) {
      const events = db.collection('events');
      const index = { name: 'at', expireAfterSeconds: 2 * AGE_S };
      await facts.change(['at'], index.expireAfterSeconds, () => events.createIndex({ at: 1 }, index));
      await events.insertOne({ _id: 'young', at: new Date() });
    },
    async step(db) {
      const at = new Date(Date.now() - AGE_S * 1000);
      await db.collection('events').insertMany(Array.from({ length: 100 }, () => ({ _id: next++, at })));
      await setLifetime(db, AGE_S / 2 + changes++);
      doomedBefore = next;
      await setLifetime(db, 2 * AGE_S + changes++);
      await sleep(1);
    },
    async check(db) {
      const events = db.collection('events');
      facts.check('the TTL of index', new Map([['at', (await events.indexes())[1].expireAfterSeconds]]));
      assert.deepEqual(await ids(events, { _id: { $lt: doomedBefore } }), [], 'expired events have come back');
      assert.equal(await events.countDocuments({ _id: 'young' }), 1, 'a live event was removed');
    },
  };
}
