// Logging in, managing users, what belongs to a user, and keeping secrets.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { deflateSync } from 'node:zlib';
import { Binary, BSON } from 'mongodb';
import { LOGIN_FAILED, PASSWORD, assertRefused, startGuarded } from './support/access.js';
import { EBBD, run, startServer, waitFor } from './support/index.js';
import { HEADER_SIZE, OP, Wire, body, frame, int32, message } from './support/wire.js';

const { server, root, logIn, userWith } = await startGuarded({ after });
const shop = root.db('shop');
const admin = root.db('admin');
await shop.collection('c').insertMany([{}, {}, {}, {}]);

const createUser = (name, fields) => shop.command({ createUser: name, pwd: PASSWORD, roles: ['read'], ...fields });
const userInfo = async (name, fields) => (await shop.command({ usersInfo: name, ...fields })).users[0];
const count = (client) => client.db('shop').collection('c').countDocuments();

test('the localhost exception makes one user, and reopens only at a restart without any', async (t) => {
  const own = await startServer(t, { args: ['--auth'] });
  const create = (name) => own.admin({ createUser: name, pwd: PASSWORD, roles: ['root'] });
  await assertRefused(own.admin({ serverStatus: 1 }));
  await assertRefused(own.db('shop').command({ createUser: 'ada', pwd: PASSWORD, roles: [] }));
  const outcomes = await Promise.allSettled(['a', 'b', 'c', 'd'].map(create));
  assert.deepEqual(outcomes.map(({ reason }) => reason?.code ?? 0).sort(), [0, 13, 13, 13]);

  await own.restart({ kill: true });
  await assertRefused(create('e'));
  const username = 'abcd'[outcomes.findIndex(({ reason }) => !reason)];
  await own.restart({ client: { auth: { username, password: PASSWORD } } });
  await own.admin({ dropUser: username });
  const stranger = await Wire.open(t, own.port);
  assert.equal((await stranger.command({ createUser: 'e', pwd: PASSWORD, roles: [] })).code, 13);

  await own.restart({ client: {}, parameters: { enableLocalhostAuthBypass: false } });
  await assertRefused(create('e'));
  await own.restart({ parameters: {} });
  await create('e');
});

test('both mechanisms take the right password and no other', async () => {
  await createUser('a,d=a');
  await logIn('shop.a,d=a');
  await createUser('both');
  for (const authMechanism of ['SCRAM-SHA-256', 'SCRAM-SHA-1']) {
    assert.equal(await count(await logIn('shop.both', { authMechanism })), 4);
    await assert.rejects(logIn('shop.both', { authMechanism, password: 'wrong' }), LOGIN_FAILED);
  }
  await assert.rejects(logIn('admin.both'), { ...LOGIN_FAILED, message: 'Authentication failed.' });
  await waitFor('the causes in the log', () => /password is wrong.*no such user/s.test(server.log));
});

test('a password is normalised with SASLprep', async () => {
  await createUser('roman', { pwd: '\u2168\u00ad' });
  await logIn('shop.roman', { password: 'IX' });
  await assert.rejects(createUser('bell', { pwd: '\u0007' }), { code: 50692 });
});

test('a user has only the mechanisms that it was given', async () => {
  const pwd = createHash('md5').update(`old:mongo:${PASSWORD}`).digest('hex');
  await createUser('old', { pwd, digestPassword: false, mechanisms: ['SCRAM-SHA-1'] });
  const { saslSupportedMechs } = await server.admin({ hello: 1, saslSupportedMechs: 'shop.old' });
  assert.deepEqual(saslSupportedMechs, ['SCRAM-SHA-1']);
  await logIn('shop.old');
  await assert.rejects(logIn('shop.old', { authMechanism: 'SCRAM-SHA-256' }), LOGIN_FAILED);
  await assert.rejects(shop.command({ updateUser: 'old', mechanisms: ['SCRAM-SHA-256'] }), { code: 2 });
  await shop.command({ updateUser: 'old', pwd: PASSWORD });
  await shop.command({ updateUser: 'old', mechanisms: ['SCRAM-SHA-256'] });
  await assert.rejects(logIn('shop.old', { authMechanism: 'SCRAM-SHA-1' }), LOGIN_FAILED);
});

test('the handshake begins a login, and says nothing if it cannot', async (t) => {
  const wire = await Wire.open(t, server.port);
  const hello = async (user) => {
    const payload = new Binary(Buffer.from(`n,,n=${user},r=abc`));
    const speculativeAuthenticate = { saslStart: 1, mechanism: 'SCRAM-SHA-256', payload, db: 'admin' };
    return (await wire.command({ hello: 1, speculativeAuthenticate })).speculativeAuthenticate;
  };
  assert.equal(await hello('absent'), undefined);
  assert.match((await hello('root')).payload.toString(), /^r=abc.{32},s=.{40},i=5000$/);
  // An empty message ends a login only after the proof.
  const empty = { saslContinue: 1, conversationId: 1, payload: new Binary() };
  assert.equal((await wire.command(empty)).code, 18);
  assert.equal((await wire.command(empty)).code, 17);
  assert.equal((await wire.command({ find: 'c' })).code, 13);
});

test('a change to a user counts from its next command', async () => {
  await createUser('ada', { customData: { team: 1 } });
  const ada = await logIn('shop.ada');
  const write = () => ada.db('shop').collection('notes').insertOne({});
  await assertRefused(write());
  await shop.command({ grantRolesToUser: 'ada', roles: ['readWrite', 'read'] });
  await write();
  await shop.command({ revokeRolesFromUser: 'ada', roles: ['readWrite'] });
  await assertRefused(write());

  await shop.command({ updateUser: 'ada', pwd: 'new' });
  await assert.rejects(logIn('shop.ada'), LOGIN_FAILED);
  const again = await logIn('shop.ada', { password: 'new' });
  const { userId, ...info } = (await ada.db('shop').command({ usersInfo: 'ada' })).users[0];
  assert.equal(userId.length(), 16);
  assert.deepEqual(info, {
    _id: 'shop.ada',
    user: 'ada',
    db: 'shop',
    customData: { team: 1 },
    roles: [{ role: 'read', db: 'shop' }],
    mechanisms: ['SCRAM-SHA-1', 'SCRAM-SHA-256'],
  });

  await again.db('shop').command({ logout: 1 });
  await assertRefused(count(again));
  await shop.command({ dropUser: 'ada' });
  await createUser('ada');
  await assertRefused(count(ada), 'a new user of the same name is somebody else');
});

test('users are listed, filtered and dropped by database', async () => {
  const staff = root.db('staff');
  for (const name of ['a', 'b']) {
    await staff.command({ createUser: name, pwd: PASSWORD, roles: ['read'] });
  }
  const list = async (command) => (await staff.command(command)).users.map(({ _id }) => _id);
  assert.deepEqual(await list({ usersInfo: 1 }), ['staff.a', 'staff.b']);
  const filtered = { usersInfo: { forAllDBs: true }, filter: { user: /^(b|root)$/ } };
  assert.deepEqual(await list(filtered), ['admin.root', 'staff.b']);
  const [a] = (await staff.command({ usersInfo: ['a', 'absent'], showCredentials: true, showPrivileges: true })).users;
  assert.equal(a.credentials['SCRAM-SHA-256'].iterationCount, 5000);
  assert.deepEqual(a.inheritedPrivileges[0].resource, { db: 'staff', collection: '' });
  assert.ok(a.inheritedPrivileges[0].actions.includes('find'));
  assert.equal((await staff.command({ dropAllUsersFromDatabase: 1 })).n, 2);
  assert.deepEqual(await list(filtered), ['admin.root']);
});

test('a bad user is refused with mongod’s code, and the largest is taken', async () => {
  const roles = (length) => Array.from({ length }, (_, i) => ({ role: 'read', db: `d${i}` }));
  const data = (size) => ({ a: 'x'.repeat(size - BSON.calculateObjectSize({ a: '' })) });
  const name = 'n'.repeat(256);
  await createUser(name, { pwd: 'p'.repeat(1024), roles: roles(1000), customData: data(16384) });
  await logIn(`shop.${name}`, { password: 'p'.repeat(1024) });
  await assert.rejects(shop.command({ grantRolesToUser: name, roles: ['read'] }), { code: 2 });
  for (const [fields, code] of [
    [{ createUser: name }, 51003],
    [{ createUser: `${name}n` }, 2],
    [{ createUser: '' }, 2],
    [{ pwd: '' }, 50687],
    [{ pwd: 'p'.repeat(1025) }, 2],
    [{ roles: roles(1001) }, 2],
    [{ roles: ['root'] }, 31],
    [{ roles: [{ role: '__system', db: 'admin' }] }, 31],
    [{ customData: data(16385) }, 2],
    [{ mechanisms: ['PLAIN'] }, 2],
    [{ authenticationRestrictions: [{ clientSource: ['127.0.0'] }] }, 2],
  ]) {
    await assert.rejects(createUser('bad', fields), { code }, Object.keys(fields)[0]);
  }
  assert.equal(await userInfo('bad'), undefined);
  await assert.rejects(shop.command({ dropUser: 'bad' }), { code: 11 });
  await assert.rejects(root.db('local').command({ createUser: '__system', pwd: PASSWORD, roles: [] }), { code: 2 });
});

test('not even root changes the users but by their commands', async () => {
  const users = admin.collection('system.users');
  await assert.rejects(users.insertOne({}), { code: 73 });
  await assert.rejects(users.deleteMany({}), { code: 73 });
  await assert.rejects(users.createIndex({ at: 1 }, { expireAfterSeconds: 0 }), { code: 73 });
  await assert.rejects(admin.command({ drop: 'system.users' }), { code: 20 });
  await assert.rejects(admin.command({ renameCollection: users.namespace, to: 'admin.mine' }), { code: 20 });
  await assert.rejects(admin.command({ dropDatabase: 1 }), { code: 20 });
});

test('a cursor is its user’s, for as long as that user may read', async () => {
  const [owner, other] = [await userWith('read@shop'), await userWith('read@shop')];
  const session = owner.startSession();
  const { id } = (await owner.db('shop').command({ find: 'c', batchSize: 1 }, { session, useBigInt64: true })).cursor;
  const getMore = (client, options) =>
    client.db('shop').command({ getMore: id, collection: 'c', batchSize: 1 }, options);
  const kill = (client) => client.db('shop').command({ killCursors: 'c', cursors: [id] });
  await assertRefused(getMore(other));
  await assertRefused(getMore(root));
  await assertRefused(kill(other));
  for (const sessions of [{ endSessions: [session.id] }, { killSessions: [session.id] }, { killSessions: [] }]) {
    await other.db('admin').command(sessions);
  }
  await assertRefused(other.db('admin').command({ refreshSessions: [session.id] }));
  await getMore(owner, { session });
  await admin.command({ updateUser: owner.name, roles: [] });
  await assertRefused(getMore(owner, { session }));
  assert.equal((await kill(root)).cursorsKilled.length, 1);
});

test('operations and sessions are seen and stopped only by their user, or by privilege', async () => {
  const [owner, other] = [await userWith('read@shop'), await userWith('read@shop')];
  const twin = await logIn(`admin.${owner.name}`);
  await shop.createCollection('events', { capped: true, size: 4096 });
  await shop.collection('events').insertOne({});
  const waiting = async (client, allUsers) =>
    client.db('admin').aggregate([{ $currentOp: { allUsers } }, { $match: { op: 'getmore' } }]).next();
  const wait = async () => {
    const options = { tailable: true, awaitData: true, maxAwaitTimeMS: 60_000 };
    const ended = assert.rejects(owner.db('shop').collection('events').find({}, options).toArray());
    return { ended, ...(await waitFor('the getMore', () => waiting(root, true))) };
  };

  const { ended, opid, effectiveUsers } = await wait();
  assert.deepEqual(effectiveUsers, [{ user: owner.name, db: 'admin' }]);
  assert.equal(await waiting(other, false), null);
  assert.deepEqual((await other.db('admin').command({ currentOp: 1, $ownOps: true, opid })).inprog, []);
  const sessions = await other.db('admin').aggregate([{ $listLocalSessions: {} }]).toArray();
  assert.deepEqual([...new Set(sessions.map(({ user }) => user))], [`${other.name}@admin`]);
  await assertRefused(other.db('admin').command({ killOp: 1, op: opid }));
  await other.db('admin').command({ killSessions: [] });
  assert.equal((await waiting(twin, false)).opid, opid);
  await twin.db('admin').command({ killOp: 1, op: opid });
  await ended;

  const second = await wait();
  await admin.command({ killAllSessions: [{ user: owner.name, db: 'admin' }] });
  await second.ended;
});

test('no password reaches the log, the profiler or currentOp', async (t) => {
  const db = root.db('secrets');
  const pwd = 'hunter2';
  await db.command({ profile: 2, slowms: -1 });
  await admin.command({ setParameter: 1, scramSHA256IterationCount: 200_000 });
  t.after(() => admin.command({ setParameter: 1, scramSHA256IterationCount: 5000 }));
  t.after(() => db.command({ profile: 0, slowms: 100 }));
  const watcher = (await userWith('clusterMonitor@admin')).db('admin');
  await db.command({ createUser: 'ada', pwd, roles: [] });
  const seen = await waitFor('updateUser in currentOp', async () => {
    const update = db.command({ updateUser: 'ada', pwd });
    const { inprog } = await watcher.command({ currentOp: 1, ns: 'secrets.$cmd' });
    await update;
    return inprog[0];
  });
  await assert.rejects(db.command({ explain: { explain: { createUser: 'ada', pwd, roles: [] } } }));
  await assert.rejects(db.command({ saslStart: 1, mechanism: 'PLAIN', payload: pwd }));
  const profile = await db.collection('system.profile').find().toArray();
  assert.partialDeepStrictEqual(profile, [{ command: { createUser: 'ada' }, user: 'root@admin' }, { errCode: 20 }]);
  await waitFor('the last slow operation in the log', () => server.log.includes('on secrets.system.profile'));
  assert.match(server.log, /slow command.*updateUser/);
  assert.doesNotMatch(JSON.stringify([seen, profile, server.log]), /hunter2|correct horse/);
});

test('before login a message may have 16 KiB, also once it is unpacked', async (t) => {
  const ping = (size) => {
    const sized = (comment) => message([body({ ping: 1, comment, $db: 'admin' })]);
    return sized('x'.repeat(size - sized('').length));
  };
  const packed = (plain) => {
    const contents = plain.subarray(HEADER_SIZE);
    return frame(OP.COMPRESSED, int32(OP.MSG), int32(contents.length), Buffer.of(2), deflateSync(contents));
  };
  for (const form of [(plain) => plain, packed]) {
    const wire = await Wire.open(t, server.port);
    assert.notEqual(await wire.exchange(form(ping(16384))), null);
    assert.equal(await wire.exchange(form(ping(16385))), null);
  }
  await admin.command({ ping: 1, comment: 'x'.repeat(1 << 20) });
});

test('the data files are private to their owner', async () => {
  await admin.command({ fsync: 1 });
  const names = await readdir(server.dbpath, { recursive: true });
  assert.ok(names.some((name) => name.endsWith('.sst')));
  for (const name of names) {
    const { mode } = await stat(join(server.dbpath, name)).catch(() => ({ mode: 0 })); // The store may remove one.
    assert.equal(mode & 0o077, 0, name);
  }
});

test('listening beyond loopback needs --auth or --noauth', async () => {
  // The directory is in use, so a server that gets past the address stops there.
  const start = (...args) => run(EBBD, ['--port', '0', '--dbpath', server.dbpath, '--bind_ip_all', ...args]);
  await assert.rejects(start(), { code: 48, stderr: /add --auth, or --noauth/ });
  await assert.rejects(start('--auth'), { code: 100, stderr: /in use/ });
  await assert.rejects(start('--noauth'), { code: 100, stderr: /in use/ });
  await assert.rejects(start('--noauth', '--auth'), { code: 2 });
});
