// A replica set under --keyFile and TLS.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, test } from 'node:test';
import { MongoClient } from 'mongodb';
import { PASSWORD, assertOtherClientsLogIn, assertRefused, makeAuthority } from './support/access.js';
import { EBBD, run, startServer, waitFor } from './support/index.js';
import { ReplicaSet, address } from './support/replica-set.js';
import { Wire } from './support/wire.js';

const [authority, rival] = await Promise.all([makeAuthority({ after }), makeAuthority({ after })]);
const key = randomBytes(756).toString('base64');
const keyFile = await authority.write('key', key.replace(/.{64}/g, '$&\n'));
const certificate = await authority.issue('member');
const tls = { tls: true, tlsCAFile: authority.file };
const asMember = { auth: { username: '__system', password: key }, authSource: 'local', authMechanism: 'SCRAM-SHA-256' };
const direct = { directConnection: true, readPreference: 'secondaryPreferred' };

const flags = (file, pem) => [
  ...(file ? ['--keyFile', file] : []),
  ...(pem ? ['--tlsMode', 'preferTLS', '--tlsCertificateKeyFile', pem, '--tlsCAFile', authority.file] : []),
];

async function connect(t, uri, options) {
  const client = await MongoClient.connect(uri, { ...tls, ...options });
  t.after(() => client.close());
  return client;
}

test('members prove the key over TLS, clients log in, and users follow the primary', async (t) => {
  const args = ['--keyFile', keyFile, '--tlsMode', 'requireTLS', '--tlsCertificateKeyFile', certificate];
  args.push('--tlsCAFile', authority.file, '--tlsAllowConnectionsWithoutCertificates');
  const set = new ReplicaSet(() => ({ host: '127.0.0.1', args, client: { ...direct, ...tls } }));
  t.after(() => set.close());
  await set.initiate(2, { client: tls });
  await (await set.primary()).admin({ createUser: 'root', pwd: PASSWORD, roles: ['root'] });
  await assertRefused(set.client.db('admin').command({ replSetGetStatus: 1 }));
  const root = await connect(t, set.uri, { auth: { username: 'root', password: PASSWORD } });
  await root.db('shop').command({ createUser: 'ada', pwd: PASSWORD, roles: ['read'] });
  await root.db('shop').collection('c').insertOne({ text: 'ebb'.repeat(1 << 20) });

  // The third member gets the users, and the rest, by a copy.
  const third = await set.startMember();
  const { config } = await root.db('admin').command({ replSetGetConfig: 1 });
  const members = [...config.members, { _id: 2, host: address(third) }];
  await root.db('admin').command({ replSetReconfig: { ...config, version: config.version + 1, members } });
  await waitFor('the copy', async () => (await third.admin({ hello: 1 }).catch(() => ({}))).secondary);
  const asAda = { auth: { username: 'ada', password: PASSWORD }, authSource: 'shop' };
  const ada = await connect(t, third.uri, { ...direct, ...asAda });
  const read = () => ada.db('shop').collection('c').findOne();
  assert.equal((await read()).text.length, 3 << 20);
  await root.db('shop').command({ revokeRolesFromUser: 'ada', roles: ['read'] });
  await waitFor('the change to arrive', () => read().then(() => false, ({ code }) => code === 13));
  await assertRefused(third.admin({ replSetGetStatus: 1 }));

  // A write's receipt outlives its session, and must not answer another user who takes the session's id.
  await root.db('shop').command({ grantRolesToUser: 'ada', roles: ['readWrite'] });
  const writer = await connect(t, set.uri, asAda);
  const [first, second] = [root.startSession(), writer.startSession()];
  second.serverSession.id = first.id;
  const options = { upsert: true, returnDocument: 'after' };
  const upsert = (client, name, session) =>
    client.db('shop').collection(name).findOneAndUpdate({ _id: name }, { $set: { a: 1 } }, { ...options, session });
  await upsert(root, 'private', first);
  second.serverSession.txnNumber = first.serverSession.txnNumber - 1;
  await root.db('admin').command({ endSessions: [first.id] });
  assert.equal((await upsert(writer, 'own', second))._id, 'own');

  await assertOtherClientsLogIn(set.members.map(address).join(','), { ...tls, replicaSet: config._id });
});

test('a server without the key, or without a good certificate, cannot be a member', async (t) => {
  const set = new ReplicaSet(() => ({ host: '127.0.0.1' }));
  t.after(() => set.close());
  const [otherKey, foreign, misnamed] = await Promise.all([
    authority.write('other-key', 'abcdef'),
    rival.issue('foreign'),
    authority.issue('misnamed', { host: 'DNS:elsewhere.invalid' }),
  ]);
  const first = await set.startMember({ args: flags(keyFile, certificate), client: { ...direct, ...asMember } });
  for (const [args, message] of [
    [flags(otherKey, certificate), /the same --keyFile/],
    [flags(undefined, certificate), /the same --keyFile/],
    [flags(keyFile, foreign), /TLS failed: unable to get local issuer/],
    [flags(keyFile, misnamed), /TLS failed: IP address mismatch/],
    [flags(keyFile), /closed it/],
  ]) {
    const other = await set.startMember({ args });
    const members = [first, other].map((server, _id) => ({ _id, host: address(server) }));
    await assert.rejects(first.admin({ replSetInitiate: { _id: 'tide', members } }), { message });
    await other.stop();
  }
});

test('a link is refused to whoever has not proved the key', async (t) => {
  for (const args of [['--auth'], ['--keyFile', keyFile, '--replSet', 'tide']]) {
    const server = await startServer(t, { args, client: direct });
    assert.equal(await (await Wire.open(t, server.port)).exchange(Buffer.from('Ebb1')), null);
    await waitFor('the cause in the log', () => server.log.includes('has not proved'));
  }
  await assert.rejects(run(EBBD, ['--replSet', 'tide', '--auth']), { code: 2, stderr: /needs --keyFile/ });
});
