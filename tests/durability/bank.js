// Transactions for the kill, power-cut and fault runs: transfers between accounts in three collections of two
// databases, beside documents that expire. What each try saw and was told goes to history.js.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient, MongoNetworkError } from 'mongodb';
import { ids, waitFor } from '../e2e/support/index.js';
import { checkHistory } from './history.js';

export const BANK_DATABASES = ['bank', 'vault'];

const ACCOUNTS = [...Array(9).keys()];
const HOLD_MAX_MS = 80;
const LATE_RESEND_MS = 3000;
const PATIENCE_MS = 60_000;
const NEVER = new Date('2200-01-01');
const CONFLICT_CODES = [112, 251]; // WriteConflict and NoSuchTransaction
const SNAPSHOT_GONE_CODES = [239, 246]; // SnapshotTooOld and SnapshotUnavailable

const stateOf = ({ version, balance, writer }) => ({ version, balance, writer });
const isTransient = (error) => error.hasErrorLabel?.('TransientTransactionError');

/** The driver can wait for ever on a connection that it closed in the middle of a read. */
function unlessLost(read) {
  let timer;
  const lost = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new MongoNetworkError('the driver never ended a read')), PATIENCE_MS);
  });
  return Promise.race([read, lost]).finally(() => clearTimeout(timer));
}

/** A session that runs one transaction after another, by the rules that drivers follow. */
class Teller {
  #session;
  #totals;
  /** The attempt whose commit is to be sent, or sent again, at `#dueMs`. */
  #open;
  #dueMs = 0;

  constructor(session, totals) {
    this.#session = session;
    this.#totals = totals;
  }

  /** Goes on with an open commit, or else calls `begin`. Throws if a fault gets in the way. */
  step(begin) {
    return !this.#open ? begin(this) : Date.now() < this.#dueMs ? sleep(5) : this.settle();
  }

  /** Commits if `body(options)` gives true. With `resendMs`, the answer is taken for lost and asked for again then. */
  async transact(attempt, body, resendMs) {
    const session = this.#session;
    session.startTransaction();
    try {
      attempt.hasSentCommit = await body({ session });
    } catch (error) {
      assert.ok(typeof error.code !== 'number' || isTransient(error), error);
      return this.#noteFailure(error);
    } finally {
      await (attempt.hasSentCommit || session.abortTransaction());
    }
    if (attempt.hasSentCommit) {
      [this.#open, this.#dueMs] = [attempt, 0];
      await this.settle();
    }
    if (attempt.isCommitted && resendMs !== undefined) {
      [this.#open, this.#dueMs] = [attempt, Date.now() + resendMs];
      this.#totals['commits repeated']++;
    }
    return undefined;
  }

  /** Sends the open commit, if there is one. It stays open if its outcome is still unknown. */
  async settle() {
    const attempt = this.#open;
    try {
      if (attempt) {
        await this.#session.commitTransaction();
        attempt.isCommitted = true;
      }
      this.#open = undefined;
    } catch (error) {
      if (isTransient(error)) {
        assert.ok(
          !attempt.isCommitted,
          `an acknowledged write was lost: the commit of ${attempt.id} now gives ${error}`,
        );
        this.#open = undefined;
      }
      this.#noteFailure(error);
    }
  }

  #noteFailure(error) {
    const isConflict = isTransient(error) && CONFLICT_CODES.includes(error.code);
    this.#totals[isConflict ? 'conflicts' : 'cut off']++;
    if (!isConflict) {
      throw error;
    }
  }
}

export class Bank {
  totals = {
    transfers: 0,
    audits: 0,
    'snapshot reads': 0,
    'snapshots gone': 0,
    conflicts: 0,
    'cut off': 0,
    'commits in doubt': 0,
    'commits repeated': 0,
    'outlived a deadline': 0,
  };
  /** One for each client: a function that makes a step, and throws if a fault gets in its way. */
  steps;
  #client;
  #random;
  #tellers = [];
  #events = new EventEmitter();
  #ledgers;
  #receipts;
  /** Each transfer inserts one that soon expires, and some transfers save the one that is next to go. */
  #holds;
  #before;
  #attempts = [];
  #acknowledged = new Map();
  #touches = { acknowledged: 0, sent: 0 };
  #nextId = 0;

  /** `options` go to MongoClient, and `writeConcern` among them to each commit. The caller ends it with close(). */
  constructor(uri, options, random) {
    this.#client = new MongoClient(uri, { ...options, monitorCommands: true });
    this.#client.on('commandFailed', ({ commandName, failure }) => {
      this.totals['commits in doubt'] += commandName === 'commitTransaction' && !CONFLICT_CODES.includes(failure.code);
    });
    this.#random = random;
    const [bank, vault] = BANK_DATABASES.map((name) => this.#client.db(name));
    this.#ledgers = [bank.collection('checking'), bank.collection('savings'), vault.collection('deposits')];
    this.#receipts = vault.collection('receipts');
    this.#holds = bank.collection('holds');
    const sometimes = () => (random.chance(0.1) ? random.int(0, 20) : undefined);
    this.steps = [
      this.#transferring(sometimes),
      this.#transferring(sometimes),
      this.#transferring(() => LATE_RESEND_MS), // So that a commit is repeated after a restart or a failover.
      this.#employ((teller) => this.#audit(teller)),
      () => this.#readSnapshot(),
      () => this.#touch(),
    ];
  }

  async prepare() {
    await this.#reconnect();
    await this.#holds.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
    await this.#receipts.createIndex({ amount: 1 });
    this.#before = new Map(ACCOUNTS.map((_id) => [_id, { version: 0, balance: 1000, writer: 'nobody' }]));
    for (const [_id, state] of this.#before) {
      await this.#ledger(_id).createIndex({ balance: 1 });
      await this.#ledger(_id).insertOne({ _id, ...state, changes: 0, touches: 0 });
    }
  }

  /** Resolves just before the commit of a transfer is sent. Fails if the transfers are stuck. */
  nextCommit() {
    return once(this.#events, 'commit', { signal: AbortSignal.timeout(PATIENCE_MS) });
  }

  /** Call it while the server is well and no step runs. It resolves what was open, and begins a new history. */
  async check() {
    await this.#reconnect();
    for (const teller of this.#tellers) {
      await teller.settle();
    }
    const accounts = (await Promise.all(this.#ledgers.map((ledger) => ledger.find().toArray()))).flat();
    const after = new Map(accounts.map((account) => [account._id, stateOf(account)]));
    checkHistory({
      attempts: this.#attempts,
      before: this.#before,
      after,
      receipts: new Set(await ids(this.#receipts)),
    });
    this.#checkCounters(accounts);
    const committed = this.#attempts.filter(({ isCommitted }) => isCommitted);
    await this.#checkSavedHolds(committed);
    for (const { dbName, collectionName } of [...this.#ledgers, this.#receipts, this.#holds]) {
      assert.deepEqual((await this.#client.db(dbName).command({ validate: collectionName })).errors, []);
    }
    committed.forEach(({ transfer }) => this.totals[transfer === undefined ? 'audits' : 'transfers']++);
    await this.#receipts.deleteMany();
    await this.#holds.deleteMany({ until: NEVER });
    [this.#before, this.#attempts] = [after, []];
  }

  /** Fails unless each of these totals is at least so high: a run in which little happened shows nothing. */
  assertAtLeast(least) {
    for (const [name, count] of Object.entries(least)) {
      assert.ok(this.totals[name] >= Math.floor(count), `too few ${name}: ${JSON.stringify(this.totals)}`);
    }
  }

  close() {
    return this.#client.close();
  }

  #reconnect() {
    return waitFor('the bank to connect', () =>
      this.#client
        .db('admin')
        .command({ ping: 1 })
        .catch(() => false),
    );
  }

  #ledger(account) {
    return this.#ledgers[account % this.#ledgers.length];
  }

  #employ(begin) {
    const defaultTransactionOptions = { readConcern: { level: 'snapshot' } };
    const teller = new Teller(this.#client.startSession({ defaultTransactionOptions }), this.totals);
    this.#tellers.push(teller);
    return () => teller.step(begin);
  }

  #record(transfer) {
    const id = `t${this.#nextId++}`;
    this.#attempts.push({
      id,
      transfer,
      reads: new Map(),
      writes: new Map(),
      acknowledged: new Map(this.#acknowledged),
    });
    return this.#attempts.at(-1);
  }

  /** A client that tries each transfer until it has committed. */
  #transferring(resendMs) {
    let last;
    return this.#employ(async (teller) => {
      const attempt = this.#record(last && !last.isCommitted ? last.transfer : this.#nextId);
      last = attempt;
      await teller.transact(attempt, (options) => this.#transfer(attempt, options), resendMs());
      for (const [account, { version }] of attempt.isCommitted ? attempt.writes : []) {
        this.#acknowledged.set(account, Math.max(version, this.#acknowledged.get(account) ?? 0));
      }
    });
  }

  async #transfer(attempt, options) {
    const random = this.#random;
    const amount = random.int(1, 99);
    const from = random.pick(ACCOUNTS);
    const to = random.pick(ACCOUNTS.filter((other) => other !== from));
    for (const _id of [from, to]) {
      attempt.reads.set(_id, stateOf(await this.#ledger(_id).findOne({ _id }, options)));
    }
    if (random.chance(0.3)) {
      const save = { $set: { until: NEVER, saver: attempt.id } };
      const hold = await this.#holds.findOneAndUpdate({ until: { $lt: NEVER } }, save, {
        ...options,
        sort: { until: 1 },
      });
      attempt.savedHold = hold?._id;
    }
    for (const [_id, { version, balance }] of attempt.reads) {
      const state = { version: version + 1, balance: balance + (_id === to ? amount : -amount), writer: attempt.id };
      attempt.writes.set(_id, state);
      await this.#ledger(_id).updateOne({ _id }, { $set: state, $inc: { changes: 1 } }, options);
    }
    await this.#holds.insertOne({ _id: attempt.id, until: new Date(Date.now() + random.int(0, HOLD_MAX_MS)) }, options);
    await this.#receipts.insertOne({ _id: attempt.id, amount }, options);
    if (random.chance(0.1)) {
      return false;
    }
    this.#events.emit('commit');
    return true;
  }

  /** Reads every account through its index, between two looks at the holds, some of which expire meanwhile. */
  #audit(teller) {
    const attempt = this.#record();
    return teller.transact(attempt, async (options) => {
      const look = () => this.#holds.find({ until: { $lt: NEVER } }, { ...options, sort: { _id: 1 } }).toArray();
      const [startedMs, holds] = [Date.now(), await look()];
      for (const ledger of this.#ledgers) {
        const accounts = await ledger.find({}, { ...options, hint: { balance: 1 }, batchSize: 2 }).toArray();
        assert.equal(accounts.length, ACCOUNTS.length / this.#ledgers.length, 'a snapshot shows each account once');
        accounts.forEach((account) => attempt.reads.set(account._id, stateOf(account)));
      }
      this.totals['outlived a deadline'] += holds.some(({ until }) => until > startedMs && until < Date.now());
      assert.deepEqual(await look(), holds, 'the holds changed inside a transaction');
      return true;
    });
  }

  /** Reads every account at one time outside any transaction, from a secondary if there is one. */
  async #readSnapshot() {
    const [attempt, session] = [this.#record(), this.#client.startSession({ snapshot: true })];
    try {
      for (const ledger of this.#ledgers) {
        const accounts = await unlessLost(ledger.find({}, { session, readPreference: 'secondaryPreferred' }).toArray());
        accounts.forEach((account) => attempt.reads.set(account._id, stateOf(account)));
      }
      this.totals['snapshot reads']++;
    } catch (error) {
      if (!SNAPSHOT_GONE_CODES.includes(error.code)) {
        throw error;
      }
      this.totals['snapshots gone']++;
    } finally {
      await session.endSession();
    }
    await sleep(5);
  }

  /** Writes to an account outside any transaction, which none may overwrite. */
  async #touch() {
    const [attempt, _id] = [this.#record(), this.#random.pick(ACCOUNTS)];
    this.#touches.sent++;
    attempt.reads.set(_id, stateOf(await this.#ledger(_id).findOneAndUpdate({ _id }, { $inc: { touches: 1 } })));
    this.#touches.acknowledged++;
    await sleep(5);
  }

  #checkCounters(accounts) {
    accounts.forEach(({ _id, changes, version }) =>
      assert.equal(changes, version, `a change to account ${_id} was doubled`),
    );
    const touches = accounts.reduce((sum, account) => sum + account.touches, 0);
    assert.ok(touches >= this.#touches.acknowledged, 'an acknowledged write was lost: a touch of an account');
    assert.ok(touches <= this.#touches.sent, 'a touch of an account was doubled');
    this.#touches = { acknowledged: touches, sent: touches };
  }

  async #checkSavedHolds(committed) {
    const found = await this.#holds.find({ until: NEVER }).toArray();
    assert.deepEqual(
      found.map(({ _id, saver }) => `${_id} by ${saver}`).sort(),
      committed
        .filter(({ savedHold }) => savedHold)
        .map(({ savedHold, id }) => `${savedHold} by ${id}`)
        .sort(),
      'the holds that are saved are not those that committed transactions saved',
    );
  }
}
