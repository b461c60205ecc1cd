// Roles of one's own, restrictions on addresses, logins by certificate, and restoring users and roles.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { MongoClient } from 'mongodb';
import { LOGIN_FAILED, PASSWORD, assertRefused, makeAuthority, startGuarded } from './support/access.js';

const { server, root, logIn, userWith, userMay } = await startGuarded({ after });
const [admin, shop] = [root.db('admin'), root.db('shop')];
await Promise.all(['orders', 'cards'].map((name) => shop.collection(name).insertOne({ _id: 1 })));

const on = (db, collection, ...actions) => ({ resource: { db, collection }, actions });
const createRole = (db, name, fields) => db.command({ createRole: name, privileges: [], roles: [], ...fields });
const createUser = (db, name, fields) =>
  db.command({ createUser: name, pwd: PASSWORD, mechanisms: ['SCRAM-SHA-256'], roles: [], ...fields });
const roleInfo = async (db, name) => (await db.command({ rolesInfo: name, showPrivileges: true })).roles[0];
const read = (client, collection, db = 'shop') => client.db(db).collection(collection).findOne();
const names = (list, field = 'name') => list.map((each) => each[field]).sort();

test('a privilege reaches just the resources that its pattern names', async () => {
  const places = ['shop.orders', 'shop.cards', 'shop.system.js', 'other.orders', 'config.orders', 'admin.system.users'];
  for (const [resource, expected] of [
    [{ db: 'shop', collection: 'orders' }, ['shop.orders']],
    [{ db: 'shop', collection: '' }, ['shop.orders', 'shop.cards']],
    [{ db: '', collection: 'orders' }, ['shop.orders', 'other.orders', 'config.orders']],
    [{ db: '', collection: '' }, ['shop.orders', 'shop.cards', 'other.orders']],
    [{ db: 'admin', collection: '' }, []],
    [{ db: 'shop', system_buckets: '' }, []],
    [{ cluster: true }, []],
    [{ anyResource: true }, places],
  ]) {
    const client = await userMay({ resource, actions: ['find'] });
    const reached = [];
    for (const place of places) {
      const [, db, collection] = /(.*?)\.(.*)/.exec(place);
      await read(client, collection, db).then(
        () => reached.push(place),
        ({ code }) => assert.equal(code, 13),
      );
    }
    assert.deepEqual(reached, expected, JSON.stringify(resource));
  }
  await assertRefused((await userMay(on('', '', 'anyAction'))).db('admin').command({ serverStatus: 1 }));
});

test('one collection’s reader sees no other, by listing, joining, watching or renaming', async () => {
  const client = await userMay(on('shop', 'orders', 'find', 'changeStream'), on('shop', '', 'renameCollectionSameDB'));
  const db = client.db('shop');
  await assertRefused(db.collection('orders').aggregate([{ $unionWith: 'cards' }]).toArray());
  await assertRefused(db.command({ aggregate: 1, pipeline: [{ $changeStream: {} }], cursor: {} }));
  await assertRefused(db.renameCollection('cards', 'orders'));

  const reader = await userMay(on('shop', 'orders', 'find'));
  assert.deepEqual(names((await reader.db().admin().listDatabases()).databases), ['shop']);
  const own = reader.db('shop').listCollections({}, { nameOnly: true, authorizedCollections: true });
  assert.deepEqual(names(await own.toArray()), ['orders']);
});

test('only an upsert needs the right to insert', async () => {
  const client = await userMay(on('shop', 'orders', 'find', 'update'));
  const orders = client.db('shop').collection('orders');
  const [filter, update] = [{ _id: 1 }, { $set: { a: 1 } }];
  for (const write of [
    (upsert) => orders.updateOne(filter, update, { upsert }),
    (upsert) => orders.findOneAndUpdate(filter, update, { upsert }),
    (upsert) => client.db('admin').command({ bulkWrite: 1, ops: [{ update: 0, filter, updateMods: update, upsert }], nsInfo: [{ ns: 'shop.orders' }] }),
  ]) {
    await write(false);
    await assertRefused(write(true));
  }
  await assertRefused(orders.findOneAndDelete(filter));

  class Twice extends Map {
    entries() {
      return [['q', { _id: 'new' }], ['u', update], ['upsert', null], ['upsert', true]].values();
    }
  }
  await assert.rejects(client.db('shop').command({ update: 'orders', updates: [new Twice()] }), { code: 40413 });
});

test('$$USER_ROLES in a view is that of its reader', async () => {
  await shop.collection('memos').insertMany([
    { _id: 1, audience: 'buyer' },
    { _id: 2, audience: 'seller' },
  ]);
  const pipeline = [{ $match: { $expr: { $in: ['$audience', '$$USER_ROLES.role'] } } }];
  await shop.command({ create: 'myMemos', viewOn: 'memos', pipeline });
  for (const audience of ['buyer', 'seller']) {
    await createRole(shop, audience, { privileges: [on('shop', 'myMemos', 'find')] });
    const memos = (await userWith(`${audience}@shop`)).db('shop').collection('myMemos');
    assert.deepEqual(await memos.distinct('audience'), [audience]);
    assert.deepEqual(await memos.find().project({ _id: 0 }).toArray(), [{ audience }]);
    await shop.command({ dropRole: audience });
  }
});

test('a change to an inherited role counts from the next command, and a dropped role leaves no holder', async () => {
  await createRole(shop, 'base', { privileges: [on('shop', 'orders', 'find', 'planCacheRead')] });
  await createRole(shop, 'clerk', { roles: ['base'] });
  const client = await userWith('clerk@shop');
  const held = async () => {
    const options = { projection: { roles: '$$USER_ROLES._id' } };
    return (await client.db('shop').collection('orders').findOne({}, options)).roles.sort();
  };
  assert.deepEqual(await held(), ['shop.base', 'shop.clerk']);
  await assertRefused(read(client, 'cards'));

  await shop.command({ grantPrivilegesToRole: 'base', privileges: [on('shop', 'cards', 'find')] });
  await read(client, 'cards');
  await shop.command({ revokePrivilegesFromRole: 'base', privileges: [on('shop', 'cards', 'find', 'insert')] });
  await assertRefused(read(client, 'cards'));
  await shop.command({ grantRolesToRole: 'base', roles: ['read'] });
  assert.deepEqual(await held(), ['shop.base', 'shop.clerk', 'shop.read']);
  await shop.command({ revokeRolesFromRole: 'base', roles: ['read'] });
  const { inheritedPrivileges } = await roleInfo(shop, 'clerk');
  assert.deepEqual(inheritedPrivileges, [on('shop', 'orders', 'find', 'planCacheRead')]);

  await shop.command({ dropRole: 'base' });
  await createRole(shop, 'base', { roles: ['read'] });
  await assertRefused(read(client, 'orders'));
  await shop.command({ updateRole: 'clerk', roles: ['base'] });
  await read(client, 'cards');
  assert.equal((await shop.command({ dropAllRolesFromDatabase: 1 })).n, 2);
  assert.deepEqual((await admin.command({ usersInfo: client.name })).users[0].roles, []);
});

test('a role that is malformed, too wide or its own heir is refused', async () => {
  await createRole(shop, 'a');
  await createRole(shop, 'b', { roles: ['a'] });
  const many = Array.from({ length: 4097 }, (_, i) => on('shop', `c${i}`, 'find'));
  for (const [fields, code] of [
    [{ createRole: 'a' }, 51002],
    [{ createRole: 'read' }, 2],
    [{ createRole: '' }, 2],
    [{ roles: ['absent'] }, 31],
    [{ roles: ['bad'] }, 49],
    [{ roles: [{ role: 'read', db: 'other' }] }, 49],
    [{ privileges: [on('', 'orders', 'find')] }, 49],
    [{ privileges: [{ resource: { cluster: true }, actions: ['top'] }] }, 49],
    [{ privileges: [{ resource: { db: 'shop' }, actions: ['find'] }] }, 2],
    [{ privileges: [on('shop', '', 'fnid')] }, 2],
    [{ privileges: [on('shop', '')] }, 2],
    [{ privileges: many }, 2],
    [{ authenticationRestrictions: [{ clientSource: ['10.0.0.0/33'] }] }, 2],
    [{ authenticationRestrictions: [{ clientSource: ['localhost'] }] }, 2],
    [{ authenticationRestrictions: [{ source: [] }] }, 40415],
  ]) {
    await assert.rejects(createRole(shop, 'bad', fields), { code }, JSON.stringify(fields).slice(0, 80));
  }
  await assert.rejects(shop.command({ grantRolesToRole: 'a', roles: ['b'] }), { code: 49 });
  await assert.rejects(shop.command({ updateRole: 'a', roles: ['b'] }), { code: 49 });
  await assert.rejects(shop.command({ dropRole: 'bad' }), { code: 31 });
  await assert.rejects(admin.command({ drop: 'system.roles' }), { code: 20 });
});

test('nobody gives a role more than they may grant', async () => {
  const maker = (await userMay(on('admin', '', 'createRole'), on('shop', '', 'grantRole'))).db('admin');
  await createRole(maker, 'narrow', { privileges: [on('shop', 'cards', 'find')] });
  await assertRefused(createRole(maker, 'wide', { privileges: [on('', 'cards', 'find')] }));
  await assertRefused(createRole(maker, 'wide', { roles: ['root'] }));
  await assertRefused(maker.command({ grantPrivilegesToRole: 'narrow', privileges: [on('other', '', 'find')] }));
  await assertRefused(maker.command({ updateRole: 'narrow', privileges: [] }));
});

test('changeOwnPassword changes no other password', async () => {
  const client = await userMay(on('admin', '', 'changeOwnPassword'));
  await client.db('admin').command({ updateUser: client.name, pwd: 'new' });
  await logIn(`admin.${client.name}`, { password: 'new' });
  await assertRefused(client.db('admin').command({ updateUser: 'root', pwd: 'new' }));
  await assertRefused(client.db('admin').command({ updateUser: client.name, customData: {} }));
});

test('a login must meet the restrictions of its user and of each role, for as long as it lasts', async () => {
  await createUser(shop, 'near', { roles: ['read'] });
  const restrict = (authenticationRestrictions) => shop.command({ updateUser: 'near', authenticationRestrictions });
  for (const [restrictions, admits] of [
    [[{ clientSource: ['10.0.0.0/8', '::1', '127.0.0.0/31'] }], true],
    [[{ clientSource: ['127.0.0.2/31'] }], false],
    [[{ clientSource: ['::/0'] }], false],
    [[{ clientSource: [] }], false],
    [[{ clientSource: ['127.0.0.1'], serverAddress: ['10.0.0.1'] }], false],
    [[{ clientSource: ['10.0.0.1'] }, { serverAddress: ['0.0.0.0/0'] }], true],
  ]) {
    await restrict(restrictions);
    await (admits ? logIn('shop.near') : assert.rejects(logIn('shop.near'), LOGIN_FAILED));
  }
  const client = await logIn('shop.near');
  await createRole(shop, 'office', { authenticationRestrictions: [{ clientSource: ['10.0.0.0/8'] }] });
  await shop.command({ grantRolesToUser: 'near', roles: ['office'] });
  await assertRefused(read(client, 'orders'));
  await assert.rejects(logIn('shop.near'), LOGIN_FAILED);
  assert.match(server.log, /authenticationRestrictions forbid/);
});

test('a certificate logs its subject in, only if the authority vouches for it', async (t) => {
  const [authority, rival] = await Promise.all([makeAuthority(t), makeAuthority(t)]);
  const [own, app, unknown, forged] = await Promise.all([
    ...['server', 'app/O=Acme', 'unknown'].map((subject) => authority.issue(subject.split('/')[0], { subject })),
    rival.issue('app', { subject: 'app/O=Acme' }),
  ]);
  const args = ['--tlsMode', 'allowTLS', '--tlsCertificateKeyFile', own, '--tlsCAFile', authority.file];
  const lax = ['--tlsAllowInvalidCertificates', '--tlsAllowConnectionsWithoutCertificates'];
  const guarded = await startGuarded(t, { args: [...args, ...lax] });
  await guarded.root.db('$external').command({ createUser: 'O=Acme,CN=app', roles: [{ role: 'read', db: 'shop' }] });
  async function logInWith(pem, more) {
    const tls = { tls: true, tlsCAFile: authority.file, ...(pem && { tlsCertificateKeyFile: pem }) };
    const client = new MongoClient(guarded.server.uri, { ...tls, authMechanism: 'MONGODB-X509', ...more });
    t.after(() => client.close());
    await read(client, 'orders');
    return (await client.db().command({ connectionStatus: 1 })).authInfo.authenticatedUsers;
  }
  assert.deepEqual(await logInWith(app), [{ user: 'O=Acme,CN=app', db: '$external' }]);
  for (const pem of [unknown, forged, undefined]) {
    await assert.rejects(logInWith(pem), LOGIN_FAILED);
  }
  await assert.rejects(logInWith(unknown, { auth: { username: 'O=Acme,CN=app', password: '' } }), LOGIN_FAILED);
});

/** What mongorestore does with a dump's users and roles. */
async function restore(client, { users, roles }, options) {
  await Promise.all(['tempusers', 'temproles'].map((name) => admin.dropCollection(name)));
  await admin.collection('tempusers').insertMany(users);
  await admin.collection('temproles').insertMany(roles);
  const sources = { tempUsersCollection: 'admin.tempusers', tempRolesCollection: 'admin.temproles' };
  await client.db('admin').command({ _mergeAuthzCollections: 1, ...sources, db: '', drop: false, ...options });
}

async function dump(db) {
  const [users, roles] = ['users', 'roles'].map((name) => admin.collection(`system.${name}`).find({ db }).toArray());
  return { users: await users, roles: await roles };
}

test('restored users keep their passwords; with drop they replace what is there', async () => {
  const blog = root.db('blog');
  await createRole(blog, 'author', { privileges: [on('blog', 'posts', 'find')] });
  await createUser(blog, 'ada', { roles: ['author'], customData: { a: 1 } });
  const dumped = await dump('blog');
  assert.deepEqual(await read(root, 'system.version', 'admin'), { _id: 'authSchema', currentVersion: 5 });
  await blog.command({ dropRole: 'author' });
  await createUser(blog, 'late');

  const restorer = await userWith('restore@admin');
  await restore(restorer, dumped);
  assert.deepEqual(names((await dump('blog')).users, 'user'), ['ada', 'late']);
  await assertRefused(read(await logIn('blog.ada'), 'posts', 'blog'));
  await restore(restorer, dumped, { db: 'blog', drop: true });
  assert.deepEqual(await dump('blog'), dumped);
  await read(await logIn('blog.ada'), 'posts', 'blog');
});

test('a restore gives no right that its user could not grant, and then changes nothing', async () => {
  const wiki = root.db('wiki');
  await createRole(wiki, 'editor');
  await createUser(wiki, 'ada');
  const dumped = await dump('wiki');
  await wiki.command({ dropUser: 'ada' });
  await wiki.command({ dropRole: 'editor' });
  const owner = await userWith('userAdmin@wiki', 'readWrite@admin');
  const changed = (user, role) => ({
    users: [{ ...dumped.users[0], ...user }],
    roles: [{ ...dumped.roles[0], ...role }],
  });
  for (const [accounts, code] of [
    [changed({ roles: [{ role: 'root', db: 'admin' }] }), 13],
    [changed({ _id: 'admin.ada', db: 'admin' }), 13],
    [changed({ _id: 'admin.root' }), 2],
    [changed({ credentials: { 'MONGODB-CR': 'x' } }), 2],
    [changed({}, { privileges: [on('shop', '', 'find')] }), 13],
  ]) {
    await assert.rejects(restore(owner, accounts), { code });
  }
  await assertRefused(restore(owner, dumped, { drop: true }));
  await assertRefused(restore(owner, dumped, { tempUsersCollection: 'admin.system.users' }));
  await assert.rejects(restore(root, changed({}, { privileges: [on('shop', '', 'find')] })), { code: 49 });
  const entry = { op: 'i', ns: 'admin.system.users', o: changed({ roles: [{ role: 'root', db: 'admin' }] }).users[0] };
  await assertRefused(owner.db('admin').command({ applyOps: [entry] }));
  assert.deepEqual(await dump('wiki'), { users: [], roles: [] });
  await restore(owner, dumped);
  assert.deepEqual(await dump('wiki'), dumped);
});
