// A server process on a free loopback port with a data directory of its own, and a connected client.
// $EBBD names the program (default build/ebbd). It may be a mongod, to check a test against MongoDB.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';

export const ROOT = resolve(import.meta.dirname, '../../..');
export const EBBD = process.env.EBBD ?? join(ROOT, 'build/ebbd');
export const EBB_TOOL = join(dirname(EBBD), 'ebb');

const PATIENCE_MS = 60_000;
const LOG_TAIL_CHARS = 6000;
const SANITIZER_REPORT = /(Address|Leak|Thread|UndefinedBehavior)Sanitizer|runtime error: /;
const EBB = { flags: [], ready: /listening on \S+:(\d+)/ };
const MONGOD = {
  flags: ['--nounixsocket', '--wiredTigerCacheSizeGB', '0.25'],
  ready: /"Waiting for connections".*?"port":(\d+)/,
};

const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

export class Server {
  /** Everything the process has printed since its last start. */
  log = '';
  host;
  port;
  dbpath;
  client;
  #options;
  #child;
  #ended;

  /**
   * The caller ends the server with close().
   * @param {{program?: string, args?: string[], parameters?: object, client?: object, host?: string,
   *   port?: number, wrapper?: string[]}} options
   *   `parameters` become --setParameter flags; `client` goes to MongoClient; `wrapper` is a command that
   *   becomes the server, as `env` does.
   */
  static async start(options = {}) {
    const server = new Server();
    server.dbpath = await mkdtemp(join(tmpdir(), 'ebb-test-'));
    try {
      await server.launch(options);
    } catch (error) {
      await rm(server.dbpath, { recursive: true, force: true });
      throw error;
    }
    return server;
  }

  get uri() {
    return `mongodb://${this.host}:${this.port}`;
  }

  get pid() {
    return this.#child.pid;
  }

  get isRunning() {
    return this.#child !== undefined;
  }

  /** A restart replaces the client, so ask again after one. */
  db(name = 'test') {
    return this.client.db(name);
  }

  admin(command) {
    return this.db('admin').command(command);
  }

  /** Starts the process again after stop() or kill(), on a new port unless it has one. `options` override the earlier ones. */
  async launch(options = {}) {
    this.#options = { ...this.#options, ...options };
    const { program = EBBD, args = [], parameters = {}, client = {}, host, port = 0, wrapper = [] } = this.#options;
    const dialect = basename(program) === 'mongod' ? MONGOD : EBB;
    const settings = Object.entries(parameters).flatMap(([name, value]) => ['--setParameter', `${name}=${value}`]);
    const place = ['--port', `${port}`, '--dbpath', this.dbpath, ...(host ? ['--bind_ip', host] : [])];
    const [command, ...words] = [...wrapper, program, ...place, ...dialect.flags, ...settings, ...args];
    const child = spawn(command, words);
    this.host = host ?? '127.0.0.1';
    running.add(child);
    this.log = '';
    this.#child = child;
    this.#ended = once(child, 'close').finally(() => running.delete(child));
    this.port = await this.#announcedPort(dialect.ready);
    this.client = new MongoClient(this.uri, { serverSelectionTimeoutMS: PATIENCE_MS, ...client });
    const death = this.#ended.then(() => Promise.reject(this.#failure('ended before it answered')));
    await Promise.race([this.client.connect(), death]);
  }

  /** SIGTERM. Fails unless the server exits with 0 and no sanitizer has spoken. */
  async stop() {
    await this.client.close();
    await this.#end('SIGTERM', 0);
  }

  /** SIGKILL, with no goodbye from the client first. Fails if the server had already died. */
  async kill() {
    const noticed = new Promise((done) => this.client.once('serverHeartbeatFailed', done));
    await this.#end('SIGKILL', 'SIGKILL');
    if (this.#options.args?.includes('--replSet')) {
      // The driver watches a member. If it notices while it ends its sessions, it waits for the member to come back.
      await Promise.race([noticed, sleep(1000)]);
    }
    await this.client.close();
  }

  async restart({ kill = false, ...options } = {}) {
    await (kill ? this.kill() : this.stop());
    await this.launch(options);
  }

  /** Stops the server, if that has not been done, and removes its data. */
  async close() {
    try {
      if (this.#child) {
        await this.stop();
      }
    } finally {
      await rm(this.dbpath, { recursive: true, force: true });
    }
  }

  #announcedPort(ready) {
    const child = this.#child;
    const { promise, resolve: announce, reject } = Promise.withResolvers();
    let port;
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        this.log += text;
        if (process.env.EBB_TEST_JOURNAL) {
          appendFileSync(process.env.EBB_TEST_JOURNAL, text.replace(/^(?=.)/gm, `[${child.pid}] `));
        }
        port ??= ready.exec(this.log)?.[1];
        if (port) {
          announce(Number(port));
        }
      });
    }
    this.#ended.then(() => reject(this.#failure('ended before it listened')), reject);
    const timer = setTimeout(() => child.kill('SIGKILL'), PATIENCE_MS);
    return promise.finally(() => clearTimeout(timer));
  }

  async #end(signal, expected) {
    const child = this.#child;
    this.#child = undefined;
    child.kill(signal);
    const timer = setTimeout(() => child.kill('SIGKILL'), PATIENCE_MS);
    const [code, fatalSignal] = await this.#ended.finally(() => clearTimeout(timer));
    if (SANITIZER_REPORT.test(this.log)) {
      throw this.#failure('has a sanitizer report', this.log.search(SANITIZER_REPORT));
    }
    if ((code ?? fatalSignal) !== expected) {
      throw this.#failure(`ended with ${code ?? fatalSignal}`);
    }
  }

  #failure(what, logOffset = Math.max(0, this.log.length - LOG_TAIL_CHARS)) {
    return new Error(`the server ${what}:\n${this.log.slice(logOffset, logOffset + LOG_TAIL_CHARS)}`);
  }
}
