// ./dev bench: runs each workload on Ebb and then on mongod, and prints both with their ratio.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Peer, WORK, addProgram, programs } from './peer.js';
import { medians, progress } from './samples.js';
import { formatTable } from './table.js';

const USAGE = `Usage: ./dev bench [--quick] [--peer ebb|mongod] [--beside PROGRAM]... [--rounds N] [--documents N]
                   [WORKLOAD]...

  --quick           Smaller sizes and shorter runs, and no replica workloads unless they are named. The targets are set
                    for the full sizes.
  --peer NAME       Run only this kind of server.
  --beside PROGRAM  Compare with this mongod or ebbd in place of $MONGOD. With several, each ratio is to the best of
                    them. Beside an ebbd, the target of every row is to lose under 3%.
  --rounds N        Run the servers in turn N times, and show the medians.
  --documents N     The size of the workloads "geo", "migrate" and "series".
  WORKLOAD          Run only the workloads whose names begin so. A final $ stands for the end of a name.

mongod's run of "large" takes over half an hour, so it is made once and kept in build/bench/large-mongod.json.`;

function refuse(message) {
  console.error(`./dev bench: ${message}`);
  process.exit(2);
}

function readOptions() {
  const options = {
    quick: { type: 'boolean' },
    peer: { type: 'string' },
    beside: { type: 'string', multiple: true, default: [process.env.MONGOD ?? 'mongod'] },
    rounds: { type: 'string', default: '1' },
    documents: { type: 'string' },
    help: { type: 'boolean' },
  };
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    assert.match(values.rounds, /^[1-9]\d?$/, '--rounds is a number from 1 to 99');
    assert.match(values.documents ?? '1', /^[1-9]\d{0,9}$/, '--documents is a whole number');
    values.beside.forEach(addProgram);
    return { ...values, documents: values.documents && Number(values.documents), prefixes: positionals };
  } catch (error) {
    return refuse(error.message);
  }
}

/**
 * Each file of workloads/ gives a list of:
 *   name, rows     what to call it, and which of its figures to show (table.js)
 *   measure(peer)  starts the server and returns the figures
 *   check()        optional; throws, before anything runs, if it cannot be run
 *   report(result) optional; returns a line to print below the table
 *   peers          optional; the kinds of server that it applies to
 *   alone          optional; it measures this build's libraries, so no other server runs it
 *   mongodOnce     optional; mongod's figures are kept for later runs
 */
async function allWorkloads(options) {
  const folder = join(import.meta.dirname, 'workloads');
  const modules = await Promise.all(readdirSync(folder).map((file) => import(join(folder, file))));
  return modules.flatMap((module) => module.default(options));
}

async function measure(workload, peerName) {
  const kept = workload.mongodOnce && peerName === 'mongod' && join(WORK, `${workload.name}-mongod.json`);
  if (kept && existsSync(kept)) {
    return JSON.parse(readFileSync(kept, 'utf8'));
  }
  progress(`${peerName}: ${workload.name}`);
  const peer = new Peer(peerName);
  try {
    const figures = await workload.measure(peer);
    if (kept) {
      writeFileSync(kept, JSON.stringify(figures));
    }
    return figures;
  } catch (error) {
    console.error(`\n${peerName} failed in ${workload.name}: ${error.message}`);
    process.exitCode = 1;
    return { failure: error.message };
  } finally {
    await peer.close();
  }
}

const options = readOptions();
const known = await allWorkloads(options);
const names = `The workloads are ${known.map(({ name }) => name).join(', ')}.`;
if (options.help) {
  console.log(`${USAGE}\n${names}`);
  process.exit();
}
const kindOf = (name) => programs.get(name).kind;
const peers = [...programs.keys()].filter((name) => kindOf(name) === (options.peer ?? kindOf(name)));
if (peers.length === 0) {
  refuse(`--peer is ebb or mongod, not "${options.peer}"`);
}
const begins = (name, prefix) => `${name}$`.startsWith(prefix);
const unknown = options.prefixes.find((prefix) => !known.some(({ name }) => begins(name, prefix)));
if (unknown !== undefined) {
  refuse(`no workload begins with "${unknown}". ${names}`);
}
const isNamed = ({ name }) => options.prefixes.some((prefix) => begins(name, prefix));
const isUsual = ({ name }) => !options.quick || !name.startsWith('replica');
const chosen = known.filter(options.prefixes.length > 0 ? isNamed : isUsual);
mkdirSync(WORK, { recursive: true });
try {
  chosen.forEach((workload) => workload.check?.());
} catch (error) {
  refuse(error.message);
}

const results = {};
for (const workload of chosen) {
  results[workload.name] = {};
  const applies = (name) => (workload.alone ? name === 'ebb' : (workload.peers?.includes(kindOf(name)) ?? true));
  const turns = peers.filter(applies).map((name) => ({ name, runs: [] }));
  // The order turns round each time, so that a drift in the machine's speed favours nobody.
  for (let round = 0; round < Number(options.rounds); round++, turns.reverse()) {
    for (const { name, runs } of turns) {
      runs.push(await measure(workload, name));
      results[workload.name][name] = medians(runs);
      writeFileSync(join(WORK, 'results.json'), JSON.stringify(results));
    }
  }
}
progress('');
const notes = chosen.map((workload) => workload.report?.(results[workload.name])).filter(Boolean);
console.log([formatTable(chosen, results, programs), ...notes].join('\n\n'));
