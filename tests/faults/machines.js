// What each member runs on: a clock that can be skewed and, where it is allowed, a network namespace that can be cut off.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildPreload } from '../e2e/support/preload.js';

/** The command under which the whole run gets a network of its own, so that it changes nothing of the machine's. */
export const PRIVATE_NETWORK = ['unshare', '--map-root-user', '--net'];

const NOBODY = '02:00:00:00:00:00';
const run = ([program, ...args]) => execFileSync(program, args);
const words = (text) => text.split(' ');

/** Why no network namespaces can be made here; or nothing, if they can. */
export function namespaceObstacle() {
  const script = 'ip link add name hub type bridge && ip link add name a type veth peer name b && nsenter --version';
  const [program, ...args] = PRIVATE_NETWORK;
  const { status, stderr, error } = spawnSync(program, [...args, 'sh', '-c', script], { encoding: 'utf8' });
  return status === 0 ? undefined : (error?.message ?? stderr.trim());
}

export class Machines {
  #folder = mkdtempSync(join(tmpdir(), 'ebb-faults-'));
  #preload = buildPreload('tests/faults/skew.c', 'tests/faults/crash.c');
  #holders = [];

  /** With `namespaces`, this process must be under PRIVATE_NETWORK. The caller ends it with close(). */
  static async start(count, { namespaces }) {
    const machines = new Machines();
    if (namespaces) {
      const steps = ['link set lo up', 'link add name hub type bridge', 'addr add 10.0.0.254/24 dev hub'];
      [...steps, 'link set hub up'].forEach((step) => run(words(`ip ${step}`)));
    }
    for (let i = 0; i < count; i++) {
      writeFileSync(machines.#skewFile(i), new BigInt64Array(1));
      if (namespaces) {
        await machines.#addNamespace(i);
      }
    }
    return machines;
  }

  /** For Server.start(). */
  serverOptions(i) {
    const env = [...this.#preload, `EBB_SKEW_FILE=${this.#skewFile(i)}`];
    return this.#holders[i] ? { wrapper: [...this.#enter(i), ...env], host: ip(i), args: ['--noauth'] } : { wrapper: env };
  }

  skew(i, ms) {
    writeFileSync(this.#skewFile(i), BigInt64Array.of(BigInt(ms)), { flag: 'r+' });
  }

  /** What `from` sends to `to` vanishes without an error, until the returned function is called. */
  cut(from, to) {
    const neighbour = (address) => this.#ip(from, `neigh replace ${ip(to)} lladdr ${address} dev eth0 nud permanent`);
    neighbour(NOBODY);
    return () => neighbour(mac(to));
  }

  close() {
    this.#holders.forEach((holder) => holder.stdin.end());
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** A namespace lasts as long as a process is in it: here a `cat`, which ends when this process does. */
  async #addNamespace(i) {
    const holder = spawn('unshare', ['--net', 'sh', '-c', 'echo; exec cat']);
    await once(holder.stdout, 'data');
    this.#holders[i] = holder;
    run(words(`ip link add name port${i} type veth peer name eth0 address ${mac(i)} netns ${holder.pid}`));
    run(words(`ip link set port${i} master hub up`));
    ['link set lo up', `addr add ${ip(i)}/24 dev eth0`, 'link set eth0 up'].forEach((step) => this.#ip(i, step));
  }

  #enter(i) {
    return ['nsenter', '--target', `${this.#holders[i].pid}`, '--net'];
  }

  #ip(i, step) {
    run([...this.#enter(i), 'ip', ...words(step)]);
  }

  #skewFile(i) {
    return join(this.#folder, `skew-${i}`);
  }
}

function ip(i) {
  return `10.0.0.${i + 1}`;
}

function mac(i) {
  return `02:00:00:00:00:0${i + 1}`;
}
