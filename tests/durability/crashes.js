// Kills a busy server again and again, with or without a loss of power, and checks the data after each start.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoServerError } from 'mongodb';
import { Random } from '../differential/generate/random.js';
import { EBBD, Server } from '../e2e/support/index.js';
import { ReplicaSet } from '../e2e/support/replica-set.js';
import { builder, logins, modifier, writer } from './clients.js';

/** @typedef {import('./power.js').Power} Power */

const STEPS_MAX = 40;
const DELAY_MAX_MS = 10;
const START_MAX_MS = 150;
const FLAGS = ['--quiet', '--cacheSizeGB', '0.03']; // Small memtables, so that flushes and compactions are struck too.

class Run {
  totals = { kills: 0, 'kills while starting': 0, 'acknowledged steps': 0 };
  #set = new ReplicaSet();
  #server;
  #clients;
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
      modifier(options.writeConcern),
    ];
  }

  get #db() {
    return this.#server.client.db('crashes', { writeConcern: this.#options.writeConcern });
  }

  async begin() {
    const { power, isMember } = this.#options;
    this.#dbFlags = power ? ['--dbpath', power.dbpath] : [];
    const client = { directConnection: true, retryWrites: false, serverSelectionTimeoutMS: 60_000 };
    const options = { args: [...FLAGS, ...this.#dbFlags], wrapper: power?.wrapper, client };
    this.#server = await (isMember ? this.#set.startMember(options) : Server.start(options));
    if (isMember) {
      await this.#set.initiate(1);
      await this.#set.client.close();
    }
    for (const each of this.#clients) {
      await each.prepare(this.#db);
    }
  }

  async crash() {
    await this.#workUntilKilled();
    this.#options.power?.cut();
    if (!this.#options.isMember && this.#random.chance(0.1)) {
      await this.#killWhileStarting();
    }
    // Under the brake, what the reaper had not finished is still there to be counted and validated.
    const port = this.#options.isMember ? this.#server.port : 0;
    await this.#server.launch({ port, parameters: { ttlMonitorEnabled: false } });
    await (this.#options.isMember && this.#set.primary());
    await this.#check();
  }

  async end() {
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
    const work = async (client) => {
      try {
        while (!isKilled) {
          await client.step(db);
          this.#count('acknowledged steps');
          if (--stepsLeft === 0) {
            enough.resolve();
          }
        }
      } catch (error) {
        // The driver wraps a lost connection of a bulk write as a server's error, but one with no number.
        assert.ok(isKilled && !(error instanceof MongoServerError && typeof error.code === 'number'), error);
        this.#count(`cut off: ${client.activity}`);
      }
    };
    const working = Promise.all(this.#clients.map(work));
    await Promise.race([working, enough.promise.then(() => sleep(this.#random.int(0, DELAY_MAX_MS)))]);
    isKilled = true;
    await this.#server.kill();
    await working;
    this.#count('kills');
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
    for (const name of ['accounts', 'logins', 'events']) {
      const { valid, errors } = await db.command({ validate: name });
      assert.deepEqual({ name, valid, errors }, { name, valid: true, errors: [] });
    }
    await this.#server.admin({ setParameter: 1, ttlMonitorEnabled: true });
    for (const client of this.#clients) {
      await client.check(db);
    }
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
    return run.totals;
  } finally {
    await run.end();
  }
}
