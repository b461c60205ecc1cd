// ./dev cluster: a replica set of three on this machine, until Ctrl-C. Its data stays in data/cluster.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { MongoClient } from 'mongodb';
import { EBBD, ROOT } from '../tests/e2e/support/server.js';

const NAME = 'ebb';
const ALREADY_INITIALIZED = 23;

const firstPort = Number(process.argv[2] ?? 27017);
if (!Number.isInteger(firstPort) || firstPort < 1 || firstPort > 65533 || process.argv.length > 3) {
  console.error('Usage: ./dev cluster [FIRST PORT]');
  process.exit(2);
}
const ports = [0, 1, 2].map((offset) => firstPort + offset);
const hosts = ports.map((port) => `127.0.0.1:${port}`);

const children = ports.map((port) => {
  const dbpath = join(ROOT, 'data/cluster', `${port}`);
  const flags = ['--replSet', NAME, '--port', `${port}`, '--dbpath', dbpath, '--quiet'];
  return spawn(EBBD, flags, { stdio: ['ignore', 'pipe', 'inherit'] });
});
const stopAll = () => children.forEach((child) => child.kill());
process.on('SIGINT', stopAll).on('SIGTERM', stopAll).on('exit', stopAll);

/** Shows the member's log, and settles once it listens. */
function follow(child, port) {
  const { promise, resolve } = Promise.withResolvers();
  const failEarly = () => process.exit(1); // ebbd has said why.
  child.once('exit', failEarly);
  createInterface({ input: child.stdout }).on('line', (line) => {
    console.log(`${port} ${line}`);
    if (line.includes('listening on')) {
      resolve(child.off('exit', failEarly));
    }
  });
  return promise;
}

await Promise.all(children.map((child, i) => follow(child, ports[i])));
const ended = Promise.all(children.map((child) => once(child, 'exit')));
const client = await MongoClient.connect(`mongodb://${hosts[0]}/?directConnection=true`);
try {
  await client.db('admin').command({ replSetInitiate: { _id: NAME, members: hosts.map((host, _id) => ({ _id, host })) } });
} catch (error) {
  if (error.code !== ALREADY_INITIALIZED) {
    throw error;
  }
} finally {
  await client.close();
}
console.log(`\nConnect to mongodb://${hosts.join(',')}/?replicaSet=${NAME}`);
console.log(`The members are processes ${children.map(({ pid }) => pid).join(', ')}. Ctrl-C stops them.\n`);
await ended;
