// Servers under access control, their users, and certificates. `t` is a test, or `{ after }` for a whole file.
import assert from 'node:assert/strict';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { Server, run } from './index.js';
import { mongosh } from './mongosh.js';

export const PASSWORD = 'correct horse';
export const UNAUTHORIZED = { code: 13 };
export const LOGIN_FAILED = { code: 18 };

/** A server with --auth and the user "root". `root` is logged in as that user; `server.client` is a stranger. */
export async function startGuarded(t, { args = [], parameters = {}, ...options } = {}) {
  const cheapPasswords = { scramIterationCount: 5000, scramSHA256IterationCount: 5000 };
  const server = await Server.start({
    args: ['--auth', ...args],
    parameters: { ...cheapPasswords, ...parameters },
    ...options,
  });
  const clients = [];
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await server.close();
  });

  /** A client of one connection. `user` is "database.name". */
  async function logIn(user, { password = PASSWORD, ...more } = {}) {
    const [, authSource, username] = /(.*?)\.(.*)/s.exec(user);
    const settings = { auth: { username, password }, authSource, maxPoolSize: 1, retryReads: false };
    clients.push(new MongoClient(server.uri, { ...options.client, ...settings, ...more }));
    return clients.at(-1).connect();
  }

  await server.admin({ createUser: 'root', pwd: PASSWORD, roles: ['root'] });
  const root = await logIn('admin.root');
  let users = 0;

  /** A client for a new user of admin. Each role is "name@database". */
  async function userWith(...roles) {
    const name = `user${++users}`;
    const pairs = roles.map((role) => role.split('@')).map(([role, db]) => ({ role, db }));
    await root.db('admin').command({ createUser: name, pwd: PASSWORD, roles: pairs, mechanisms: ['SCRAM-SHA-256'] });
    return Object.assign(await logIn(`admin.${name}`), { name });
  }

  /** A client for a new user, whose one role inherits these privileges from another. */
  async function userMay(...privileges) {
    const name = `role${++users}`;
    await root.db('admin').command({ createRole: `${name}-base`, privileges, roles: [] });
    await root.db('admin').command({ createRole: name, privileges: [], roles: [`${name}-base`] });
    return userWith(`${name}@admin`);
  }

  return { server, root, logIn, userWith, userMay };
}

export const assertRefused = (promise, message) => assert.rejects(promise, UNAUTHORIZED, message);

/** An authority in a folder of its own. Its functions return the paths of the files that they write there. */
export async function makeAuthority(t) {
  const folder = await mkdtemp(join(tmpdir(), 'ebb-test-'));
  t.after(() => rm(folder, { recursive: true, force: true }));
  const path = (name) => join(folder, name);
  const openssl = (line) => run('openssl', line.replaceAll('./', `${folder}/`).split(' '));
  const request = 'req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256';
  await openssl(`${request} -noenc -subj /CN=authority -keyout ./ca.key -out ./ca.pem`);

  async function write(name, text, mode = 0o600) {
    await writeFile(path(name), text, { mode });
    return path(name);
  }

  /** A certificate and its key in one file. */
  async function issue(name, { host = 'IP:127.0.0.1', password, subject = name } = {}) {
    const lock = password ? `-passout pass:${password}` : '-noenc';
    await openssl(
      `${request} ${lock} -subj /CN=${subject} -CA ./ca.pem -CAkey ./ca.key ` +
        `-addext basicConstraints=CA:FALSE -addext subjectAltName=${host} -keyout ./${name}.key -out ./${name}.crt`,
    );
    const parts = await Promise.all([readFile(path(`${name}.crt`)), readFile(path(`${name}.key`))]);
    return write(`${name}.pem`, Buffer.concat(parts));
  }

  /** A revocation list that holds the certificate of that name. */
  async function revoke(name) {
    await write('ca.conf', `[ca]\ndefault_ca=ca\ndatabase=${await write('index', '')}\ndefault_md=sha256\n`);
    const asAuthority = 'ca -config ./ca.conf -cert ./ca.pem -keyfile ./ca.key';
    await openssl(`${asAuthority} -revoke ./${name}.crt`);
    await openssl(`${asAuthority} -gencrl -crldays 2 -out ./crl.pem`);
    return path('crl.pem');
  }

  return { file: path('ca.pem'), issue, revoke, write };
}

/** Fails unless mongosh and PyMongo can log in as "root" at these hosts, and write. `options` go into the address. */
export async function assertOtherClientsLogIn(hosts, options) {
  const uri = `mongodb://root:${encodeURIComponent(PASSWORD)}@${hosts}/?${new URLSearchParams(options)}`;
  const script = 'db.logins.insertOne({}); db.runCommand({connectionStatus: 1}).authInfo.authenticatedUsers[0].user';
  const [shell, python] = await Promise.all([
    mongosh([uri, '--quiet', '--eval', script]),
    run('/usr/bin/python3', ['tests/e2e/clients/login.py', uri]),
  ]);
  assert.deepEqual([shell, python], ['root\n', 'root\nroot\n']);
}
