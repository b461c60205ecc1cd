// Plants secrets wherever a value can be stored, removes them in every way, and looks for them in the files.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { searchFiles } from './decode-files.js';

const SEED = process.env.EBB_SEED ?? '1';
const PATTERN = /sEcReT[0-9a-f]{20}/g;
const PADDING = 'compressible '.repeat(20);
const NEVER = new Date('2200-01-01');

let drawn = 0;
const draw = () => createHash('sha256').update(`${SEED} ${drawn++}`).digest('hex');
export const newSecret = () => `sEcReT${draw().slice(0, 20)}`;

export function assertStored(server, secrets) {
  const found = searchFiles(server.dbpath, PATTERN);
  assert.ok(secrets.length > 0);
  assert.deepEqual(secrets.filter((secret) => !found.has(secret)).slice(0, 5), [], `seed ${SEED}: not in the files`);
}

export function assertErased(server, secrets) {
  const found = searchFiles(server.dbpath, PATTERN);
  const places = new Set(secrets.filter((secret) => found.has(secret)).map((secret) => found.get(secret)));
  assert.deepEqual([...places], [], `seed ${SEED}: removed secrets are still in these files`);
}

/** One database's worth. After remove(), `doomed` must leave the files and `kept` must stay. */
export class Plot {
  doomed = [];
  kept = [];
  #fates = { expire: [], update: [], delete: [], take: [], keep: [] };

  constructor(name) {
    this.name = name;
  }

  #secret(stays = false) {
    const secret = newSecret();
    (stays ? this.kept : this.doomed).push(secret);
    return secret;
  }

  #token() {
    const fates = ['expire', 'expire', 'expire', 'update', 'update', 'delete', 'delete', 'keep', 'keep'];
    const fate = this.#fates.take.length < 3 ? 'take' : fates[parseInt(draw().slice(0, 4), 16) % fates.length];
    const _id = this.#secret(fate === 'keep' || fate === 'update');
    this.#fates[fate].push(_id);
    return { _id, code: this.#secret(fate === 'keep'), body: PADDING + this.#secret(fate === 'keep'), at: NEVER };
  }

  /** `settle()` is called half way, to put what has been written into table files. */
  async plant(client, settle) {
    const db = client.db(this.name);
    const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
    await db.collection('tokens').createIndexes([{ key: { at: 1 }, expireAfterSeconds: 0 }, { key: { code: 1 } }]);
    await db.collection('tokens').insertMany(many(300, () => this.#token()));
    // These leave by range deletes, whose bounds are their ids.
    await db.collection('runs').createIndex({ at: 1 }, { expireAfterSeconds: 3600 });
    const at = new Date(Date.now() - 1000);
    await db.collection('runs').insertMany(many(600, (i) => ({ _id: `${1000 + i}${this.#secret()}`, at })));
    // Only overwritten: no delete shows that the older values are dead.
    await db.collection('notes').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await db.collection('notes').insertMany(many(50, (_id) => ({ _id, body: PADDING + this.#secret() })));
    await db.createCollection('dropped', { validator: { a: { $ne: this.#secret() } } });
    await db.collection('dropped').createIndex({ a: 1 }, { partialFilterExpression: { b: this.#secret() } });
    await db.collection('dropped').insertMany(many(50, () => ({ _id: this.#secret(), a: this.#secret() })));
    await settle();
    await db.collection('tokens').insertMany(many(300, () => this.#token()));
    await db.collection('tokens').updateOne({ _id: this.#secret() }, { $set: { at: NEVER, n: 1 } }, { upsert: true });
  }

  /** Returns a time by which everything was removed. */
  async remove(client) {
    const db = client.db(this.name);
    const tokens = db.collection('tokens');
    const among = (fate) => ({ _id: { $in: this.#fates[fate] } });
    await tokens.updateMany(among('expire'), { $set: { at: new Date() } });
    await tokens.updateMany(among('update'), { $set: { code: 'used', body: 'used' } });
    await tokens.deleteMany({ $or: [among('delete'), { n: 1 }] });
    for (const _id of this.#fates.take) {
      await tokens.findOneAndDelete({ _id });
    }
    await db.collection('notes').updateMany({}, { $set: { body: 'blank' } });
    await db.command({ collMod: 'runs', index: { keyPattern: { at: 1 }, expireAfterSeconds: 0 } });
    await db.collection('dropped').drop();
    return new Date(Date.now() + 1);
  }

  async assertSurvivors(server) {
    const ids = await server.db(this.name).collection('tokens').distinct('_id');
    assert.deepEqual(ids.sort(), [...this.#fates.keep, ...this.#fates.update].sort());
    assertStored(server, this.kept);
  }
}
