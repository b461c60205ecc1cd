// One server under measurement, Ebb or mongod, at its defaults: its process, its client and what it uses.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, openSync, readFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { MongoClient } from 'mongodb';

export const BUILD = process.env.EBB_BUILD ?? resolve(import.meta.dirname, '../build');
export const WORK = resolve(import.meta.dirname, '../build/bench');
export const SMALL_CACHE_MB = 256; // The least that mongod takes.

// Its monitor hardly sleeps, so that no ratio counts the sleep.
const MONGOD_FLAGS = ['--nounixsocket', '--setParameter', 'ttlMonitorSleepSecs=1'];
const TICKS_A_SECOND = 100;
const START_LIMIT_MS = 900_000;
const SETTLE_LIMIT_S = 300;

/** The servers by name. `kind` is "ebb" or "mongod", and `title` heads a column of the table. */
export const programs = new Map([['ebb', { path: join(BUILD, 'ebbd'), kind: 'ebb', title: 'Ebb' }]]);

/** Adds a mongod or another ebbd. The first mongod has the name "mongod". */
export function addProgram(path) {
  const [, ebbd, version] = /^(?:(ebbd )|db version v)(\S+)/.exec(execFileSync(path, ['--version'])) ?? [];
  if (version === undefined) {
    throw new Error(`${path} is neither a mongod nor an ebbd`);
  }
  const [kind, title] = ebbd ? ['ebb', `Other Ebb ${version}`] : ['mongod', `mongod ${version}`];
  programs.set(programs.has(kind) ? `${kind}-${programs.size}` : kind, { path, kind, title });
}

const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));
process.on('SIGINT', () => process.exit(130));
process.on('SIGTERM', () => process.exit(143));

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Runs one of the benchmarks' own programs, and returns the JSON that it prints. */
export async function runTool(name, args) {
  const call = promisify(execFile)(join(BUILD, name), args.map(String));
  running.add(call.child);
  return JSON.parse((await call.finally(() => running.delete(call.child))).stdout);
}

function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

function diskBytes(path) {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) {
    return readdirSync(path).reduce((sum, name) => sum + (name === 'ballast' ? 0 : diskBytes(join(path, name))), 0);
  }
  return (stats?.blocks ?? 0) * 512;
}

export class Peer {
  client;
  #child;
  #threadNs = new Map();

  /** `name` is one of `programs`. The caller ends it with close(). */
  constructor(name) {
    mkdirSync(WORK, { recursive: true });
    this.name = name;
    this.kind = programs.get(name).kind;
    this.folder = mkdtempSync(join(WORK, `${name}-`));
    this.dbpath = join(this.folder, 'data');
    mkdirSync(this.dbpath);
  }

  get uri() {
    return `mongodb://127.0.0.1:${this.port}/?directConnection=true&socketTimeoutMS=3600000`;
  }

  get db() {
    return this.client.db('bench');
  }

  get #alive() {
    return this.#child !== undefined && this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** For start(). */
  cacheFlags(megabytes) {
    return [this.kind === 'mongod' ? '--wiredTigerCacheSizeGB' : '--cacheSizeGB', String(megabytes / 1024)];
  }

  /** Returns the seconds until it first answered. */
  async start(flags = []) {
    const program = programs.get(this.name);
    const logPath = join(this.folder, 'log');
    const log = openSync(logPath, 'a');
    this.port ??= await freePort();
    const startedMs = performance.now();
    const own = this.kind === 'mongod' ? MONGOD_FLAGS : [];
    const args = ['--dbpath', this.dbpath, '--port', String(this.port), ...own, ...flags];
    const child = (this.#child = spawn(program.path, args, { stdio: ['ignore', log, log] }));
    running.add(child.on('exit', () => running.delete(child)));
    while (!(await accepts(this.port))) {
      if (!this.#alive || performance.now() - startedMs > START_LIMIT_MS) {
        throw new Error(`${this.name} did not start:\n${readFileSync(logPath, 'utf8').slice(-2000)}`);
      }
      await sleep(5);
    }
    this.client = await MongoClient.connect(this.uri, { serverSelectionTimeoutMS: START_LIMIT_MS });
    await this.db.command({ ping: 1 });
    return (performance.now() - startedMs) / 1000;
  }

  async stop(signal = 'SIGTERM') {
    await this.client?.close();
    if (this.#alive) {
      this.#child.kill(signal);
      await once(this.#child, 'exit');
    }
  }

  async close() {
    await this.stop('SIGKILL');
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Runs a job of ebb_load against it. */
  load(job, flags) {
    return runTool('ebb_load', [...flags, job, this.uri]);
  }

  /** Lets it finish what a load left behind: until it uses under 5% of a core for a second. */
  async settle() {
    await this.client.db('admin').command({ fsync: 1 });
    for (let second = 0, used = 1; used > 0.05 && second < SETTLE_LIMIT_S; second++) {
      const before = this.cpuSeconds();
      await sleep(1000);
      used = this.cpuSeconds() - before;
    }
  }

  async removedCount() {
    const status = await this.client.db('admin').command({ serverStatus: 1 });
    return Number(status.metrics.ttl.deletedDocuments);
  }

  cpuSeconds() {
    const fields = readFileSync(`/proc/${this.#child.pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return (Number(fields[11]) + Number(fields[12])) / TICKS_A_SECOND;
  }

  /** Like cpuSeconds(), which counts in hundredths, but it misses what a thread did between the last call and its end. */
  fineCpuSeconds() {
    this.#readThreads('schedstat').forEach((text, id) => this.#threadNs.set(id, parseInt(text)));
    return [...this.#threadNs.values()].reduce((sum, ns) => sum + ns, 0) / 1e9;
  }

  /** Whether a thread of its is running, or waiting for the processor or the disk. */
  isBusy() {
    return [...this.#readThreads('stat').values()].some((stat) => /\) [RD] /.test(stat));
  }

  /** The text of one file of each thread, by its id. */
  #readThreads(file) {
    const tasks = `/proc/${this.#child.pid}/task`;
    const texts = new Map();
    for (const id of readdirSync(tasks)) {
      try {
        texts.set(id, readFileSync(join(tasks, id, file), 'utf8'));
      } catch {
        // It has just ended.
      }
    }
    return texts;
  }

  #statusMegabytes(field) {
    const status = readFileSync(`/proc/${this.#child.pid}/status`, 'utf8');
    return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1]) / 1024;
  }

  residentMegabytes() {
    return this.#statusMegabytes('VmRSS');
  }

  /** The most that has been resident since it started. */
  peakMegabytes() {
    return this.#statusMegabytes('VmHWM');
  }

  diskMegabytes() {
    return diskBytes(this.dbpath) / 2 ** 20;
  }

  /** Adds `cpuSeconds`, the server's, to the result of `work`. */
  async metered(work) {
    const before = this.cpuSeconds();
    return { ...(await work()), cpuSeconds: this.cpuSeconds() - before };
  }
}
