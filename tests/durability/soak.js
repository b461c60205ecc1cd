// ./dev soak: the benchmarks' login workload beside idle connections, judged by what the server holds over time.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { EBBD, Server, run, secondsFromNow } from '../e2e/support/index.js';
import { Wire } from '../e2e/support/wire.js';
import { readNumbers } from './command.js';
import { judgeFlatness } from './flatness.js';

const USAGE = 'Usage: ./dev soak [--minutes N] [--connections N]\n\nThe defaults are 20 minutes and 5000 connections.';
const ROUND_S = 5;
const LOGINS = 50_000;
const BRIEF_LOGINS_A_ROUND = 1000;
// The least that the store takes. It is full after the first minutes, so that its filling is not taken for a leak.
const CACHE = ['--cacheSizeGB', '0.03'];

async function load(server, job, ...flags) {
  return run(join(dirname(EBBD), 'ebb_load'), ['-n', LOGINS, ...flags, job, server.uri].map(String));
}

/** Table files are left out: there is a descriptor for each, so they follow the size of the data. */
function countDescriptors(pid) {
  const targets = readdirSync(`/proc/${pid}/fd`).flatMap((name) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${name}`);
    } catch {
      return []; // It was closed meanwhile.
    }
  });
  return targets.filter((target) => !target.endsWith('.sst')).length;
}

function measure(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const field = (name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)[1]);
  const megabytes = Math.round(field('VmRSS') / 1024);
  return { megabytes, descriptors: countDescriptors(pid), threads: field('Threads') };
}

async function greet(wires) {
  for (const wire of wires) {
    assert.equal((await wire.command({ hello: 1 }))?.ok, 1, 'an idle connection was lost');
  }
}

async function soak(server, { minutes, connections }) {
  const logins = server.db('bench').collection('logins');
  await logins.createIndex({ expires: 1 }, { expireAfterSeconds: 0 });
  await load(server, 'fill-logins');
  const wires = [];
  while (wires.length < connections) {
    wires.push(await Wire.open({ after() {} }, server.port));
  }
  await greet(wires);

  const samples = [];
  let requests = 0;
  for (const startedMs = Date.now(); Date.now() < startedMs + minutes * 60_000; ) {
    await logins.insertMany(Array.from({ length: BRIEF_LOGINS_A_ROUND }, () => ({ expires: secondsFromNow(1) })));
    requests += JSON.parse(await load(server, 'logins', '-c', 8, '-s', ROUND_S)).requests;
    samples.push(measure(server.pid));
    if (samples.length % 12 === 0) {
      console.error(`${Math.round((Date.now() - startedMs) / 1000)} s, ${requests} requests:`, samples.at(-1));
    }
  }
  await greet(wires);
  wires.forEach((wire) => wire.close());
  console.log(`${requests} requests in ${minutes} minutes, beside ${connections} idle connections.`);
  return samples;
}

const options = readNumbers({ minutes: 20, connections: 5000 }, USAGE);
const server = await Server.start({ args: ['--quiet', ...CACHE] });
try {
  const verdicts = judgeFlatness(await soak(server, options));
  console.table(verdicts);
  process.exitCode = Object.values(verdicts).every(({ flat }) => flat) ? 0 : 1;
} finally {
  await server.close();
}
