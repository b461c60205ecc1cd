// ./dev faults: strikes a replica set with seeded faults while clients write, then checks what was acknowledged.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Random } from '../differential/generate/random.js';
import { BANK_DATABASES, Bank } from '../durability/bank.js';
import { expiring } from '../durability/rules.js';
import { readings } from '../durability/readings.js';
import { ReplicaSet, hello } from '../e2e/support/replica-set.js';
import { SKEW_MAX_MS, attempt, batches, builds, ledger, logins, tickets } from './clients.js';
import { FAULTS, MIX, PARTITIONS, SOLITARY } from './faults.js';
import { Machines, PRIVATE_NETWORK, namespaceObstacle } from './machines.js';

const USAGE = `Usage: ./dev faults [--seed N] [--faults N] [--seconds N] [--members 3|5]

The run ends after --faults (default 200) or --seconds, whichever comes first. The seed fixes the faults, their order
and their lengths, but not how they meet the writes.`;
const HOLD_MAX_MS = 2000;
const REST_MAX_MS = 1200;
const OVERLAP_CHANCE = 0.2;
const BANK_PAUSE_MS = 5;
const CLIENT = { serverSelectionTimeoutMS: 15_000, socketTimeoutMS: 3000, connectTimeoutMS: 3000 };

function readOptions() {
  const numbers = { seed: 1, faults: 200, seconds: 86_400, members: 3 };
  const options = Object.fromEntries(Object.keys(numbers).map((name) => [name, { type: 'string' }]));
  try {
    const { inside, ...given } = parseArgs({ options: { ...options, inside: { type: 'boolean' } } }).values;
    for (const [name, text] of Object.entries(given)) {
      assert.match(text, name === 'members' ? /^[35]$/ : /^\d{1,9}$/, `--${name} cannot be "${text}"`);
      numbers[name] = Number(text);
    }
    return { ...numbers, inside };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    return process.exit(2);
  }
}

function fractions(seed) {
  const random = new Random(seed);
  return () => random.fraction();
}

/** Half of the faults are aimed at the primary. A member has one fault at a time. */
async function chooseVictim(set, random, busy) {
  const [aims, anyone] = [random() < 0.5, random()];
  const free = set.members.filter((server) => server !== busy);
  const replies = await Promise.all(free.map((server) => Promise.race([hello(server), sleep(300, {})])));
  const primary = free[replies.findIndex((reply) => reply.isWritablePrimary)];
  return (aims && primary) || free[Math.floor(anyone * free.length)];
}

async function strike({ set, machines, options, random, isOver }) {
  const kinds = MIX.filter((kind) => options.inside || !PARTITIONS.includes(kind));
  const untilMs = Date.now() + options.seconds * 1000;
  const counts = {};
  let open;
  for (let count = 0; count < options.faults && Date.now() < untilMs && !isOver(); count++) {
    const kind = kinds[Math.floor(random() * kinds.length)];
    if (SOLITARY.includes(kind)) {
      await open?.mend();
      open = undefined;
    }
    const victim = await chooseVictim(set, random, open?.victim);
    const mend = await FAULTS[kind]({ set, machines, victim, at: set.members.indexOf(victim), random });
    counts[kind] = (counts[kind] ?? 0) + 1;
    await sleep(random() * HOLD_MAX_MS);
    await open?.mend();
    open = random() < OVERLAP_CHANCE && !SOLITARY.includes(kind) ? { victim, mend } : undefined;
    if (!open) {
      await mend();
    }
    await sleep(random() * REST_MAX_MS);
    if ((count + 1) % 25 === 0) {
      console.error(`${count + 1} faults so far`);
    }
  }
  await open?.mend();
  return counts;
}

async function work(client, totals, isOver) {
  while (!isOver()) {
    totals[(await client.step()) === undefined ? 'unknown' : 'acknowledged']++;
    await sleep(client.pauseMs);
  }
}

/** Its steps are not among the totals, since many only wait. The bank keeps its own. */
async function workInBank(step, isOver) {
  while (!isOver()) {
    await attempt(step());
    await sleep(BANK_PAUSE_MS);
  }
}

function ruled(db) {
  const client = expiring();
  return {
    pauseMs: 50,
    prepare: () => client.prepare(db),
    step: () => attempt(client.step(db)),
    check: async () => console.log(`${await client.check(db)} documents reached each of their rules exactly once.`),
  };
}

/** Fits a client of the kill run to this one. */
function inFaults(db, client) {
  return {
    pauseMs: 50,
    prepare: () => client.prepare(db),
    step: () => attempt(client.step(db)),
    check: () => client.check(db),
  };
}

async function runFaults(set, machines, options) {
  await set.initiate(options.members, { settings: { logSizeMB: 1 }, client: CLIENT });
  const db = set.client.db('faults');
  const [random, loginRandom] = [0, 1].map((stream) => fractions(2 * options.seed + stream));
  const clients = [ledger(db, 'a'), ledger(db, 'b'), tickets(db), logins(db, loginRandom), batches(db), builds(db)];
  clients.push(ruled(db));
  clients.push(inFaults(db, readings(new Random(options.seed), SKEW_MAX_MS)));
  for (const client of clients) {
    await client.prepare?.();
  }
  const bank = new Bank(set.uri, CLIENT, new Random(-options.seed));
  await bank.prepare();
  let over = false;
  const isOver = () => over;
  const totals = { acknowledged: 0, unknown: 0 };
  const tasks = [strike({ set, machines, options, random, isOver }), ...clients.map((c) => work(c, totals, isOver))];
  tasks.push(...bank.steps.map((step) => workInBank(step, isOver)));
  await Promise.allSettled(tasks.map((task) => task.finally(() => (over = true))));
  const [counts] = await Promise.all(tasks);

  await set.awaitHealth();
  for (const client of clients) {
    await client.check();
  }
  await bank.check();
  await bank.close();
  for (const name of ['faults', ...BANK_DATABASES]) {
    await set.assertAlike(name);
  }
  assert.ok(totals.acknowledged > totals.unknown, `the set hardly served: ${JSON.stringify(totals)}`);
  const { term } = await set.client.db('admin').command({ replSetGetStatus: 1 });
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  bank.assertAtLeast({
    transfers: 2 * total,
    'snapshot reads': total,
    'cut off': total / 5,
    'commits in doubt': Math.floor(total / 30),
  });
  console.log(`Seed ${options.seed}: ${total} faults ${JSON.stringify(counts)} over ${term} terms.`);
  console.log(`${totals.acknowledged} requests were acknowledged and ${totals.unknown} left unknown.`);
  console.log(`Transactions: ${JSON.stringify(bank.totals)}. None was torn, lost or doubled.`);
  console.log('No acknowledged write was lost or doubled, no live document was removed, and all members are alike.');
}

const options = readOptions();
const obstacle = options.inside ? undefined : namespaceObstacle();
if (!options.inside && obstacle === undefined) {
  const [program, ...args] = [...PRIVATE_NETWORK, ...process.argv, '--inside'];
  process.exit(spawnSync(program, args, { stdio: 'inherit' }).status ?? 1);
}
if (obstacle !== undefined) {
  console.log(`Partitions are skipped, because network namespaces cannot be made here: ${obstacle}`);
}
process.on('SIGINT', () => process.exit(130));
process.on('SIGTERM', () => process.exit(143));
const machines = await Machines.start(options.members, { namespaces: options.inside });
const set = new ReplicaSet((position) => machines.serverOptions(position));
try {
  await runFaults(set, machines, options);
} catch (error) {
  console.error(error);
  set.members.forEach((server, i) => console.error(`\nThe log of member ${i} ends:\n${server.log.slice(-3000)}`));
  process.exitCode = 1;
} finally {
  await set.close().finally(() => machines.close());
}
process.exit(); // After a failure, a client may still be looking for a primary.
