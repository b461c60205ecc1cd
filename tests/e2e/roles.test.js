// What each role allows: every command of the table, and all that pipelines, views and renames touch.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Binary, Long, UUID } from 'mongodb';
import { PASSWORD, assertRefused, startGuarded } from './support/access.js';
import { capabilities } from './support/capabilities.js';
import { waitFor } from './support/index.js';
import { Wire } from './support/wire.js';

const { server, root, userWith, userMay } = await startGuarded({ after });

// Those of a database are granted in "shop". "outsider" owns another database, and "nobody" has no role.
const SHOP_ROLES = 'read readWrite dbAdmin userAdmin dbOwner';
const ADMIN_ROLES = `readAnyDatabase readWriteAnyDatabase dbAdminAnyDatabase userAdminAnyDatabase
  clusterMonitor clusterManager hostManager clusterAdmin backup restore root`;
const USERS = `${SHOP_ROLES} ${ADMIN_ROLES} outsider nobody`;
const ANYONE = `${USERS} stranger`;
const WRITERS = 'readWrite dbOwner readWriteAnyDatabase root';
const READERS = `${WRITERS} read readAnyDatabase`;
const ADMINS = 'dbAdmin dbOwner dbAdminAnyDatabase root';
const USER_ADMINS = 'userAdmin dbOwner userAdminAnyDatabase restore root';
const MONITORS = 'clusterMonitor clusterAdmin root';
const HOST_MANAGERS = 'hostManager clusterAdmin root';
const SET_MANAGERS = 'clusterManager clusterAdmin root';

const words = (text) => [...new Set(text.split(/\s+/))];
const payload = new Binary(Buffer.from('n,,'));
const privileges = [{ resource: { db: 'shop', collection: '' }, actions: ['find'] }];

// Who may run it, its first value, its other fields, and its database if that is not "shop".
const COMMANDS = {
  find: [`${READERS} backup`, 'c'],
  count: [`${READERS} backup`, 'c'],
  distinct: [`${READERS} backup`, 'c', { key: 'a' }],
  aggregate: [`${READERS} backup`, 'c', { pipeline: [], cursor: {} }],
  dataSize: [`${READERS} backup`, 'shop.c'],
  explain: [WRITERS, { delete: 'c', deletes: [{ q: {}, limit: 1 }] }],
  insert: [`${WRITERS} restore`, 'c', { documents: [{}] }],
  update: [WRITERS, 'c', { updates: [{ q: {}, u: {} }] }],
  delete: [WRITERS, 'c', { deletes: [{ q: {}, limit: 1 }] }],
  findAndModify: [WRITERS, 'c', { remove: true }],
  bulkWrite: [WRITERS, 1, { ops: [{ delete: 0, filter: { _id: 0 } }], nsInfo: [{ ns: 'shop.c' }] }, 'admin'],
  filemd5: [`${READERS} backup`, 1, { root: 'fs' }],
  getMore: [USERS, Long.ONE, { collection: 'c' }],
  killCursors: [USERS, 'c', { cursors: [] }],

  create: [`${WRITERS} ${ADMINS} restore`, 'c'],
  createIndexes: [`${WRITERS} ${ADMINS} restore`, 'c', { indexes: [{ key: { a: 1 }, name: 'a' }] }],
  dropIndexes: [`${WRITERS} ${ADMINS}`, 'absent', { index: 'a' }],
  collMod: [`${ADMINS} restore`, 'absent'],
  drop: [`${WRITERS} ${ADMINS} restore`, 'absent'],
  dropDatabase: [`${ADMINS} clusterAdmin`, 1],
  renameCollection: [`${WRITERS} ${ADMINS}`, 'shop.absent', { to: 'shop.other' }, 'admin'],
  convertToCapped: [WRITERS, 'absent', { size: 1 }],
  cloneCollectionAsCapped: [WRITERS, 'absent', { toCollection: 'copy', size: 1 }],
  listCollections: [`${READERS} ${ADMINS} backup restore`, 1],
  listIndexes: [`${READERS} ${ADMINS} backup`, 'c'],
  listDatabases: [
    `${MONITORS} readAnyDatabase readWriteAnyDatabase dbAdminAnyDatabase userAdminAnyDatabase backup`,
    1,
    { authorizedDatabases: false },
    'admin',
  ],
  collStats: [`${READERS} ${ADMINS} ${MONITORS} backup`, 'c'],
  dbStats: [`${READERS} ${ADMINS} ${MONITORS}`, 1],
  validate: [ADMINS, 'absent'],
  validateDBMetadata: [USERS, 1, { apiParameters: { version: '1' }, db: 'absent' }],
  compact: [ADMINS, 'absent'],
  profile: [ADMINS, 0],
  expiryReport: [`${READERS} ${ADMINS} ${MONITORS} backup`, 'c'],
  expiryPurge: [`${ADMINS} restore`, 'absent'],
  expiryErase: [HOST_MANAGERS, 1, {}, 'admin'],
  expiryAcceptClock: [HOST_MANAGERS, 1, {}, 'admin'],

  createUser: [USER_ADMINS, 'ada', { pwd: '', roles: [] }],
  updateUser: [USER_ADMINS, 'ada', { customData: {} }],
  dropUser: [USER_ADMINS, 'ada'],
  dropAllUsersFromDatabase: [USER_ADMINS, 1],
  grantRolesToUser: [USER_ADMINS, 'ada', { roles: ['read'] }],
  revokeRolesFromUser: [USER_ADMINS, 'ada', { roles: ['read'] }],
  usersInfo: [USER_ADMINS, 1],
  rolesInfo: [USER_ADMINS, 1],
  saslStart: [ANYONE, 1, { mechanism: 'PLAIN', payload }],
  saslContinue: [ANYONE, 1, { conversationId: 1, payload }],
  authenticate: [ANYONE, 1, { mechanism: 'MONGODB-CR' }],
  logout: [USERS, 1],
  createRole: [USER_ADMINS, 'read', { privileges: [], roles: [] }],
  updateRole: ['userAdminAnyDatabase restore root', 'absent', { roles: [] }],
  dropRole: [USER_ADMINS, 'absent'],
  dropAllRolesFromDatabase: [USER_ADMINS, 1],
  grantRolesToRole: [USER_ADMINS, 'absent', { roles: ['read'] }],
  revokeRolesFromRole: [USER_ADMINS, 'absent', { roles: ['read'] }],
  grantPrivilegesToRole: [USER_ADMINS, 'absent', { privileges }],
  revokePrivilegesFromRole: [USER_ADMINS, 'absent', { privileges }],
  _mergeAuthzCollections: ['readWriteAnyDatabase restore root', 1, { tempUsersCollection: 'admin.tempusers', db: '' }, 'admin'],
  applyOps: [WRITERS, [{ op: 'd', ns: 'shop.c', o: { _id: 0 } }]],

  hello: [ANYONE, 1],
  isMaster: [ANYONE, 1],
  ping: [ANYONE, 1],
  buildInfo: [ANYONE, 1],
  listCommands: [ANYONE, 1],
  connectionStatus: [ANYONE, 1],
  whatsmyuri: [USERS, 1],
  commitTransaction: [USERS, 1, {}, 'admin'],
  abortTransaction: [USERS, 1, {}, 'admin'],
  startSession: [USERS, 1],
  refreshSessions: [USERS, []],
  endSessions: [USERS, []],
  killSessions: [USERS, [{ id: new UUID() }]],
  killAllSessions: [HOST_MANAGERS, [{ user: 'ada', db: 'shop' }]],

  serverStatus: [`${MONITORS} backup`, 1],
  hostInfo: [MONITORS, 1],
  top: [MONITORS, 1, {}, 'admin'],
  currentOp: [MONITORS, 1, {}, 'admin'],
  getLog: [MONITORS, '*', {}, 'admin'],
  getCmdLineOpts: [MONITORS, 1, {}, 'admin'],
  getParameter: [`${MONITORS} backup restore`, 1, { logLevel: 1 }, 'admin'],
  autoCompact: [HOST_MANAGERS, true, {}, 'admin'],
  setParameter: [HOST_MANAGERS, 1, { logLevel: 0 }, 'admin'],
  setFeatureCompatibilityVersion: [SET_MANAGERS, '8.3', {}, 'admin'],
  killOp: [HOST_MANAGERS, 1, { op: 2 ** 31 - 1 }, 'admin'],
  fsync: [HOST_MANAGERS, 1, {}, 'admin'],
  fsyncUnlock: [HOST_MANAGERS, 1, {}, 'admin'],
  logRotate: [HOST_MANAGERS, 1, {}, 'admin'],
  rotateCertificates: [HOST_MANAGERS, 1, {}, 'admin'],
  getDefaultRWConcern: [`${MONITORS} ${SET_MANAGERS}`, 1, {}, 'admin'],
  setDefaultRWConcern: [SET_MANAGERS, 1, {}, 'admin'],
  backup: ['backup root', 1, {}, 'admin'],
  backupLog: ['backup root', 1, { log: 1 }, 'admin'],
  shutdown: [HOST_MANAGERS, 1, {}, 'admin'],

  dbHash: [`${READERS} backup`, 1],
  replSetGetStatus: [`${MONITORS} ${SET_MANAGERS}`, 1, {}, 'admin'],
  replSetGetConfig: [`${MONITORS} ${SET_MANAGERS}`, 1, {}, 'admin'],
  replSetInitiate: [SET_MANAGERS, {}, {}, 'admin'],
  replSetReconfig: [SET_MANAGERS, {}, {}, 'admin'],
  replSetStepDown: [SET_MANAGERS, 60, {}, 'admin'],
};

const clients = { stranger: server.client, nobody: await userWith(), outsider: await userWith('dbOwner@other') };
for (const [roles, db] of [
  [SHOP_ROLES, 'shop'],
  [ADMIN_ROLES, 'admin'],
]) {
  for (const role of words(roles)) {
    clients[role] = await userWith(`${role}@${db}`);
  }
}

// A role of one's own with the privileges that a built-in one shows must allow the same.
const COPIED = 'read readWrite dbAdmin userAdmin clusterMonitor clusterManager hostManager backup';
for (const role of words(COPIED)) {
  const { roles } = await root.db(words(SHOP_ROLES).includes(role) ? 'shop' : 'admin').command({ rolesInfo: role, showPrivileges: true });
  clients[`own-${role}`] = await userMay(...roles[0].privileges);
}
const withCopies = (roles) => roles.flatMap((role) => (words(COPIED).includes(role) ? [role, `own-${role}`] : [role]));

/** Those of `candidates` for whom the command does not fail as Unauthorized. */
async function admitted(command, db = 'shop', candidates = words(ANYONE)) {
  const names = [];
  for (const name of candidates) {
    const outcome = await clients[name]
      .db(db)
      .command(command)
      .catch((error) => error);
    assert.ok(outcome.ok !== undefined, outcome);
    names.push(...(outcome.code === 13 ? [] : [name]));
  }
  return names.sort();
}

const aggregate = (collection, ...pipeline) => ({ aggregate: collection, pipeline, cursor: {} });

test('the roles tried here are all that there are', async () => {
  const { roles } = await root.db('admin').command({ rolesInfo: 1, showBuiltinRoles: true });
  assert.deepEqual(roles.flatMap(({ role, isBuiltin }) => (isBuiltin ? [role] : [])).sort(), words(`${SHOP_ROLES} ${ADMIN_ROLES}`).sort());
});

test('each command of the table admits the roles that it should, built in or one’s own, and no others', async (t) => {
  for (const name of capabilities().commands) {
    await t.test(name, async () => {
      assert.ok(COMMANDS[name], 'say in this file who may run the new command');
      const [who, value, fields, db] = COMMANDS[name];
      const expected = withCopies(words(who)).sort();
      // A shutdown that is let through is tried below, on a server of its own.
      const spared = name === 'shutdown' ? expected : [];
      const tried = withCopies(words(ANYONE)).filter((role) => !spared.includes(role));
      assert.deepEqual([...(await admitted({ [name]: value, ...fields }, db, tried)), ...spared].sort(), expected);
    });
  }
});

test('a dry run shows data, so it needs the right to read; a report on all collections shows only those allowed', async () => {
  const dryRun = { expiryReport: 'c', keyPattern: { at: 1 }, expireAfterSeconds: 1 };
  assert.deepEqual(await admitted(dryRun), words(`${READERS} backup`).sort());
  await root.db('private').collection('c').createIndex({ at: 1 }, { expireAfterSeconds: 1 });
  const listed = async (client) => (await client.db('admin').command({ expiryReport: 1 })).indexes.map(({ ns }) => ns);
  assert.deepEqual(await listed(clients.clusterMonitor), ['private.c']);
  assert.deepEqual(await listed(await userWith('read@admin')), []);
  await root.db('private').dropDatabase();
});

test('a hostManager may shut the server down', async (t) => {
  const own = await startGuarded(t);
  await (await own.userWith('hostManager@admin')).db('admin').command({ shutdown: 1 });
  await waitFor('the server to stop', () => own.server.log.includes('stopped'));
});

test('every stage has a rule', async () => {
  for (const stage of capabilities().stages) {
    assert.deepEqual(await admitted(aggregate('c', { [stage]: {} }), 'shop', ['root']), ['root'], stage);
  }
});

test('system collections and internal databases are beyond ordinary roles', async () => {
  for (const [db, collection, who] of [
    ['shop', 'system.js', `${READERS} backup`],
    ['shop', 'system.profile', `${ADMINS} ${MONITORS} backup`],
    ['admin', 'system.users', 'userAdminAnyDatabase backup restore root'],
    ['config', 'c', `${MONITORS} ${SET_MANAGERS} backup`],
  ]) {
    assert.deepEqual(await admitted({ find: collection }, db), words(who).sort(), collection);
  }
});

test('skipping validation is a privilege of its own', async () => {
  const bypassDocumentValidation = true;
  for (const command of [
    { insert: 'c', documents: [{}] },
    { update: 'c', updates: [{ q: {}, u: {} }] },
    { findAndModify: 'c', update: {} },
    aggregate('c', { $out: 'd' }),
    aggregate('c', { $merge: 'd' }),
  ]) {
    const tried = ['dbOwner', 'readWrite'];
    assert.deepEqual(await admitted({ ...command, bypassDocumentValidation }, 'shop', tried), ['dbOwner']);
  }
});

test('a pipeline or a view reads only what its maker may, at any depth', async () => {
  const owner = (await userWith('readWrite@admin')).db('admin');
  const joins = (from) => [
    { $lookup: { from, localField: 'a', foreignField: 'b', as: 'c' } },
    { $graphLookup: { from, startWith: 1, connectFromField: 'a', connectToField: 'b', as: 'c' } },
    { $unionWith: from },
    { $unionWith: { coll: from } },
  ];
  const wrappers = [
    (stage) => stage,
    (stage) => ({ $facet: { a: [], b: [stage] } }),
    (stage) => ({ $lookup: { from: 'c', pipeline: [stage], as: 'c' } }),
    (stage) => ({ $unionWith: { coll: 'c', pipeline: [{ $unionWith: { pipeline: [{ $documents: [] }, stage] } }] } }),
  ];
  for (const wrap of wrappers) {
    for (const stage of joins('plain').map(wrap)) {
      await owner.command(aggregate('c', stage));
    }
    for (const stage of joins('system.users').map(wrap)) {
      await assertRefused(owner.command(aggregate('c', stage)));
      await assertRefused(owner.command({ explain: aggregate('c', stage) }));
      await assertRefused(owner.command({ create: 'view', viewOn: 'c', pipeline: [stage] }));
    }
  }
  await owner.command({ create: 'view', viewOn: 'c' });
  await assertRefused(owner.command({ create: 'other', viewOn: 'system.users' }));

  const administrator = (await userWith('dbAdmin@admin')).db('admin');
  await administrator.command({ collMod: 'view', viewOn: 'd', pipeline: [] });
  await assertRefused(administrator.command({ collMod: 'view', viewOn: 'system.users', pipeline: [] }));
  await assert.rejects(administrator.command({ collMod: 'view', pipeline: joins('system.users') }), { code: 72 });
});

test('a stage cannot hide a collection behind a repeated field', async () => {
  const owner = (await userWith('readWrite@admin')).db('admin');
  class Twice extends Map {
    entries() {
      return [['coll', 'plain'], ['coll', 'system.users']].values();
    }
  }
  await assert.rejects(owner.command(aggregate('c', { $unionWith: new Twice() })), { code: 40413 });
});

test('a pipeline writes, and a rename moves, only where its user may', async () => {
  const user = await userWith('readWrite@mine', 'read@shop');
  for (const [db, check] of [
    ['mine', assert.doesNotReject],
    ['shop', assertRefused],
  ]) {
    const target = { db, coll: 'copy' };
    await check(user.db('shop').command(aggregate('c', { $out: target })));
    await check(user.db('shop').command(aggregate('c', { $merge: { into: target } })));
    await check(user.db(db).command(aggregate('c', { $out: 'copy' })));
    await check(user.db(db).command(aggregate('c', { $merge: 'copy' })));
    await check(user.db('admin').command({ renameCollection: `${db}.copy`, to: 'mine.moved' }));
    await check(user.db('admin').command({ renameCollection: 'mine.moved', to: `${db}.copy` }));
  }
});

test('stages that report on the server need what their commands need', async () => {
  for (const [command, db, who] of [
    [aggregate('c', { $collStats: {} }), 'shop', COMMANDS.collStats[0]],
    [aggregate('c', { $indexStats: {} }), 'shop', MONITORS],
    [aggregate(1, { $currentOp: { allUsers: true } }), 'admin', MONITORS],
    [aggregate(1, { $listLocalSessions: { allUsers: true } }), 'admin', `${MONITORS} ${SET_MANAGERS}`],
    [aggregate(1, { $currentOp: {} }), 'admin', USERS],
  ]) {
    assert.deepEqual(await admitted(command, db), words(who).sort(), JSON.stringify(command));
  }
});

test('listings hold only what is the user’s own', async () => {
  await root.db('shop').collection('c').insertOne({});
  await root.db('hidden').collection('c').insertOne({});
  await root.db('shop').command({ profile: 1 });
  const names = (list) => list.map(({ name }) => name);
  assert.deepEqual(names((await clients.read.db().admin().listDatabases()).databases), ['shop']);
  const list = (options) => clients.read.db('shop').listCollections({ name: /^(c|system.*)$/ }, options).toArray();
  assert.deepEqual(names(await list({ nameOnly: true, authorizedCollections: true })), ['c']);
  assert.deepEqual(names(await list({ nameOnly: true })).sort(), ['c', 'system.profile']);
});

test('an administrator of users cannot reach beyond its database', async () => {
  const shop = clients.userAdmin.db('shop');
  const roles = [{ role: 'root', db: 'admin' }];
  await shop.command({ createUser: 'ada', pwd: PASSWORD, roles: ['read'] });
  await assertRefused(shop.command({ createUser: 'eve', pwd: PASSWORD, roles }));
  await assertRefused(shop.command({ grantRolesToUser: 'ada', roles }));
  await assertRefused(shop.command({ updateUser: 'ada', roles: [] }));
  await assertRefused(shop.command({ usersInfo: { forAllDBs: true } }));
  await assertRefused(shop.command({ usersInfo: { user: 'root', db: 'admin' } }));
  await assertRefused(clients.userAdmin.db('admin').command({ updateUser: 'root', pwd: 'mine' }));
  await assertRefused(clients.userAdmin.db('admin').command({ revokeRolesFromUser: 'root', roles }));
});

test('a stranger gets no session', async (t) => {
  const id = new UUID();
  assert.equal((await (await Wire.open(t, server.port)).command({ ping: 1, lsid: { id } })).ok, 1);
  const stages = [{ $listLocalSessions: { allUsers: true } }, { $match: { '_id.id': id } }];
  assert.deepEqual(await root.db('admin').aggregate(stages).toArray(), []);
});
