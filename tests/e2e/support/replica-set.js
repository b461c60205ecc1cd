// Server processes that form a replica set, each with a direct client, and a client of the whole set.
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { MongoClient } from 'mongodb';
import { Server, waitFor } from './index.js';

const NAME = 'tide';
const DIRECT = { directConnection: true, readPreference: 'secondaryPreferred', serverSelectionTimeoutMS: 5000 };

/** A loopback address of one's own, so that no other test takes a server's port while that is stopped. */
export const privateHost = () => `127.${randomInt(1, 255)}.${randomInt(1, 255)}.1`;

/** Settings under which a busy machine's pauses cause no election. */
export const STEADY = { electionTimeoutMillis: 4000 };

export const address = (server) => `${server.host}:${server.port}`;

/** The reply to hello; nothing if the server is stopped, or is opening a new copy of the data. */
export async function hello(server) {
  return server.isRunning ? server.admin({ hello: 1 }).catch(() => ({})) : {};
}

export class ReplicaSet {
  members = [];
  client;
  #options;
  #host = privateHost();

  /** The caller ends it with close(). `options(position)` gives more options for each Server. */
  constructor(options = () => ({})) {
    this.#options = options;
  }

  /** Starts a server, which is not yet in the configuration. */
  async startMember(more = {}) {
    const { args = [], ...options } = { ...this.#options(this.members.length), ...more };
    const flags = ['--replSet', NAME, '--quiet', '--wiredTigerCacheSizeGB', '0.25', ...args];
    const server = await Server.start({ host: this.#host, client: DIRECT, ...options, args: flags });
    this.members.push(server);
    return server;
  }

  /** Starts servers until there are `size`, and makes them a set. `roles` has more fields for each member. */
  async initiate(size, { settings = size > 1 ? STEADY : {}, client, roles = [] } = {}) {
    while (this.members.length < size) {
      await this.startMember();
    }
    const members = this.members.map((server, _id) => ({ _id, host: address(server), ...roles[_id] }));
    await this.members[0].admin({ replSetInitiate: { _id: NAME, members, settings } });
    await this.connect(client);
  }

  async connect(options) {
    this.client = await MongoClient.connect(this.uri, { serverSelectionTimeoutMS: 60_000, ...options });
  }

  get uri() {
    return `mongodb://${this.members.map(address).join(',')}/?replicaSet=${NAME}`;
  }

  async primary() {
    return waitFor('a primary', async () => {
      const replies = await Promise.all(this.members.map(hello));
      return this.members[replies.findIndex((reply) => reply.isWritablePrimary)];
    });
  }

  async secondaries() {
    const primary = await this.primary();
    return this.members.filter((server) => server !== primary);
  }

  /** Starts a stopped member again, at its address; with `empty`, as if its disk had been replaced. */
  async revive(server, { empty = false, ...options } = {}) {
    if (empty) {
      await rm(server.dbpath, { recursive: true });
    }
    await server.launch({ port: server.port, ...options });
  }

  async reconfigure(edit) {
    const admin = this.client.db('admin');
    const { config } = await admin.command({ replSetGetConfig: 1 });
    edit(config);
    await admin.command({ replSetReconfig: { ...config, version: config.version + 1 } });
  }

  /** Waits until every member is up, and votes if it should. */
  async awaitHealth() {
    await waitFor('every member to vote', async () => {
      const primary = await this.primary();
      const asked = [{ replSetGetStatus: 1 }, { replSetGetConfig: 1 }].map((command) => primary.admin(command));
      const [status, { config } = {}] = await Promise.all(asked).catch(() => []);
      const hasRole = (votes, i) => votes === (config.members[i]?.votes === 1);
      return status?.members.every(({ state, votes }, i) => hasRole(votes, i) && (state === 1 || state === 2));
    });
  }

  /** Waits until all members have applied the same entries, then compares everything that they hold. */
  async assertAlike(name) {
    await this.awaitHealth();
    const copies = await waitFor('the members to reach the same time', async () => {
      const all = await Promise.all(this.members.map((server) => describe(server.db(name)).catch(() => ({}))));
      const times = all.flatMap((copy) => copy.times ?? [undefined]);
      return times.every((time) => time && isDeepStrictEqual(time, times[0])) && all;
    });
    assert.ok(copies[0].collections.length > 0);
    for (const copy of copies) {
      assert.deepEqual(copy, copies[0]);
      copy.collections.forEach(({ errors }) => assert.deepEqual(errors, []));
    }
  }

  async close() {
    await this.client?.close();
    const ends = await Promise.allSettled(this.members.map((server) => server.close()));
    const failure = ends.find(({ reason }) => reason);
    if (failure) {
      throw failure.reason;
    }
  }
}

/** A set without members yet, which ends with the test. */
export function newSet(t) {
  const set = new ReplicaSet();
  t.after(() => set.close());
  return set;
}

/** A database as one member holds it, and that member's time before and after the look. */
async function describe(db) {
  const before = await db.command({ ping: 1 });
  // A member's time moves just before it writes an entry, so the hash waits until that entry is written.
  const readConcern = { afterClusterTime: before.operationTime };
  const { md5, collections: hashes } = await db.command({ dbHash: 1, readConcern });
  const listed = await db.listCollections().toArray();
  const collections = [];
  for (const name of Object.keys(hashes)) {
    const { errors, nrecords, keysPerIndex } = await db.command({ validate: name });
    collections.push({ name, errors, nrecords, keysPerIndex, indexes: await db.collection(name).indexes() });
  }
  const after = await db.command({ ping: 1 });
  return { md5, hashes, listed, collections, times: [before.operationTime, after.operationTime] };
}
