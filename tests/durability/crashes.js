// Kills a busy server again and again, with or without a loss of power, and checks the data after each start.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { MongoServerError } from 'mongodb';
import { Random } from '../differential/generate/random.js';
import { EBBD, Server } from '../e2e/support/index.js';
import { ReplicaSet, privateHost } from '../e2e/support/replica-set.js';
import { Bank } from './bank.js';
import { builder, logins, modifier, writer } from './clients.js';
import { readings } from './readings.js';
import { expiring } from './rules.js';

/** @typedef {import('./power.js').Power} Power */

const STEPS_MAX = 40;
const COMMITS_BEFORE_KILL = 5;
const DELAY_MAX_MS = 10;
const START_MAX_MS = 150;
const FLAGS = ['--quiet', '--cacheSizeGB', '0.03']; // Small memtables, so that flushes and compactions are struck too.
// The bank's sessions outlast each kill, so its client must give up quickly on a dead server and soon find the next.
const BANK_CLIENT = { serverSelectionTimeoutMS: 300, minHeartbeatFrequencyMS: 10 };

class Run {
  totals = { kills: 0, 'kills while starting': 0, 'acknowledged steps': 0 };
  #set = new ReplicaSet();
  #server;
  #clients;
  #bank;
  #random;
  #options;
  #dbFlags;

  constructor(options) {
    const random = (stream) => new Random(options.seed * 16 + stream);
    this.#options = options;
    this.#random = random(0);
    this.#clients = [
      ...[0, 1].map((number) => writer(number, random(1 + number))),
      logins(random(3)),
      builder(random(4)),
      readings(random(7)),
      modifier(options.writeConcern),
      expiring(),
    ];
  }

  get #db() {
    return this.#server.client.db('crashes', { writeConcern: this.#options.writeConcern });
  }

  async begin() {
    const { power, isMember, writeConcern, seed } = this.#options;
    this.#dbFlags = power ? ['--dbpath', power.dbpath] : [];
    const client = { directConnection: true, retryWrites: false, serverSelectionTimeoutMS: 60_000 };
    const options = { args: [...FLAGS, ...this.#dbFlags], wrapper: power?.wrapper, client };
    this.#server = await (isMember
      ? this.#set.startMember(options)
      : Server.start({ ...options, host: privateHost() }));
    if (isMember) {
      await this.#set.initiate(1);
      await this.#set.client.close();
    }
    for (const each of this.#clients) {
      await each.prepare(this.#db);
    }
    this.#bank = new Bank(this.#server.uri, { ...client, ...BANK_CLIENT, writeConcern }, new Random(seed * 16 + 5));
    await this.#bank.prepare();
  }

  async crash() {
    await this.#workUntilKilled();
    this.#options.power?.cut();
    if (!this.#options.isMember && this.#random.chance(0.1)) {
      await this.#killWhileStarting();
    }
    // Under the brake, what the reaper had not finished is still there to be counted and validated.
    await this.#server.launch({ port: this.#server.port, parameters: { ttlMonitorEnabled: false } });
    await (this.#options.isMember && this.#set.primary());
    await this.#check();
  }

  /** The totals of a run that has ended well. */
  conclude() {
    const { kills } = this.totals;
    this.#bank.assertAtLeast({
      transfers: kills,
      'snapshot reads': kills / 2,
      'cut off': kills,
      'commits in doubt': kills / 10,
      'outlived a deadline': kills / 20,
    });
    return { ...this.totals, transactions: this.#bank.totals };
  }

  async end() {
    await this.#bank?.close();
    await (this.#server?.isRunning && this.#server.kill().catch(() => {}));
    await this.#server?.close();
  }

  #count(name, amount = 1) {
    this.totals[name] = (this.totals[name] ?? 0) + amount;
  }

  async #workUntilKilled() {
    const db = this.#db;
    const enough = Promise.withResolvers();
    let stepsLeft = this.#random.int(1, STEPS_MAX);
    let isKilled = false;
    const countedStep = async (client) => {
      await client.step(db);
      this.#count('acknowledged steps');
      if (--stepsLeft === 0) {
        enough.resolve();
      }
    };
    const work = async (activity, step) => {
      try {
        while (!isKilled) {
          await step();
        }
      } catch (error) {
        // The driver wraps a lost connection of a bulk write as a server's error, but one with no number.
        assert.ok(isKilled && !(error instanceof MongoServerError && typeof error.code === 'number'), error);
        assert.ok(!(error instanceof assert.AssertionError), error);
        this.#count(`cut off: ${activity}`);
      }
    };
    const working = Promise.all([
      ...this.#clients.map((client) => work(client.activity, () => countedStep(client))),
      ...this.#bank.steps.map((step) => work('banking', step)),
    ]);
    await Promise.race([working, enough.promise.then(() => this.#awaitMoment())]);
    isKilled = true;
    await this.#server.kill();
    await working;
    this.#count('kills');
  }

  /** Lets a few transfers commit. Then half of the kills strike just as a commit has been sent. */
  async #awaitMoment() {
    for (let commits = 0; commits < COMMITS_BEFORE_KILL; commits++) {
      await this.#bank.nextCommit();
    }
    await (this.#random.chance(0.5) ? setImmediate() : sleep(this.#random.int(0, DELAY_MAX_MS)));
  }

  async #killWhileStarting() {
    const wrapper = this.#options.power?.wrapper ?? [];
    const place = ['--port', '0', '--dbpath', this.#server.dbpath, ...this.#dbFlags];
    const [program, ...args] = [...wrapper, EBBD, ...place, ...FLAGS];
    const child = spawn(program, [...args, '--setParameter', 'ttlMonitorEnabled=false'], { stdio: 'ignore' });
    const ended = once(child, 'close');
    await sleep(this.#random.int(0, START_MAX_MS));
    child.kill('SIGKILL');
    await ended;
    this.#options.power?.cut();
    this.#count('kills while starting');
  }

  async #check() {
    const db = this.#db;
    const backlog = await db.collection('logins').countDocuments({ until: { $lt: new Date() } });
    this.#count('left the reaper with work', backlog > 0 ? 1 : 0);
    this.#count('left an index half built', /undoing the unfinished build/.test(this.#server.log) ? 1 : 0);
    for (const name of ['accounts', 'logins', 'events', 'readings', 'visits', 'oldVisits']) {
      const { valid, errors } = await db.command({ validate: name });
      assert.deepEqual({ name, valid, errors }, { name, valid: true, errors: [] });
    }
    await this.#server.admin({ setParameter: 1, ttlMonitorEnabled: true });
    for (const client of this.#clients) {
      await client.check(db);
    }
    await this.#bank.check();
  }
}

/**
 * Fails at the first loss, and otherwise returns counts of what happened. The seed fixes what the clients send and
 * how many steps they make, but not how those meet the server's own work.
 * @param {{seed: number, kills: number, writeConcern?: object, power?: Power, isMember?: boolean}} options
 *   With `power`, each kill is also a loss of power. With `isMember`, the server is a replica set of one.
 */
export async function runCrashes(options) {
  const run = new Run({ writeConcern: { w: 1 }, ...options });
  try {
    await run.begin();
    while (run.totals.kills < options.kills) {
      await run.crash();
      if (run.totals.kills % 100 === 0) {
        console.error(`${run.totals.kills} kills so far`);
      }
    }
    return run.conclude();
  } finally {
    await run.end();
  }
}
