// TLS: the modes, certificates on both sides, and real clients logging in over it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { chmod, copyFile, readFile, writeFile } from 'node:fs/promises';
import { after, test } from 'node:test';
import { connect } from 'node:tls';
import { assertOtherClientsLogIn, makeAuthority, startGuarded } from './support/access.js';
import { EBBD, run, startServer, waitFor } from './support/index.js';
import { FLAG, Wire, body, documentOf, message } from './support/wire.js';

const [authority, rival] = await Promise.all([makeAuthority({ after }), makeAuthority({ after })]);
const [own, good, revoked, foreign, locked] = await Promise.all([
  authority.issue('server'),
  authority.issue('good'),
  authority.issue('revoked'),
  rival.issue('foreign'),
  authority.issue('locked', { password: 'hunter2' }),
]);
const client = { tls: true, tlsCAFile: authority.file };
const tlsArgs = (mode, pem = own) => ['--tlsMode', mode, '--tlsCertificateKeyFile', pem];

/** Whether a ping over TLS is answered. `pem` is the client's certificate and key. */
async function answersTls(server, { pem, ...options } = {}) {
  const identity = pem && (await readFile(pem));
  const ca = await readFile(authority.file);
  const socket = connect({ host: '127.0.0.1', port: server.port, ca, cert: identity, key: identity, ...options });
  socket.write(message([body({ ping: 1, $db: 'admin' })]));
  const [reply] = await Promise.race([once(socket, 'data'), once(socket, 'end')]).catch(() => []);
  socket.destroy();
  return reply !== undefined && documentOf(reply).ok === 1;
}

const answersPlain = async (t, server) => (await (await Wire.open(t, server.port)).command({ ping: 1 })) !== null;

test('the Node driver, mongosh and PyMongo log in over TLS, and nobody gets in without it', async (t) => {
  const { server, root } = await startGuarded(t, { args: tlsArgs('requireTLS'), client });
  const large = { _id: 1, text: 'ebb'.repeat(1 << 20) };
  await root.db('shop').collection('c').insertOne(large);
  assert.deepEqual(await root.db('shop').collection('c').findOne(), large);
  await assertOtherClientsLogIn(`127.0.0.1:${server.port}`, client);
  assert.equal(await answersPlain(t, server), false);
  await waitFor('the cause in the log', () => server.log.includes('does not use TLS'));
});

// After a large message the server waits a second for the next. If it did so each time here, the test would time out.
test(
  'a request in the same TLS record as the end of a large one is not left waiting',
  { timeout: 180_000 },
  async (t) => {
    const server = await startServer(t, { args: tlsArgs('requireTLS'), client });
    const socket = connect({ host: '127.0.0.1', port: server.port, ca: await readFile(authority.file) }).setNoDelay();
    t.after(() => socket.destroy());
    const large = message([body({ ping: 1, comment: 'x'.repeat(20_000), $db: 'admin' })], FLAG.MORE_TO_COME);
    for (let round = 0; round < 200; round++) {
      socket.write(Buffer.concat([large, message([body({ ping: 1, $db: 'admin' })])]));
      assert.equal(documentOf((await once(socket, 'data'))[0]).ok, 1);
    }
  },
);

test('allowTLS and preferTLS take both kinds of client, and a plain server only one', async (t) => {
  for (const [args, takesTls] of [
    [tlsArgs('allowTLS'), true],
    [tlsArgs('preferTLS'), true],
    [['--tlsMode', 'disabled'], false],
  ]) {
    const server = await startServer(t, { args });
    assert.deepEqual([await answersPlain(t, server), await answersTls(server)], [true, takesTls]);
  }
});

test('rotateCertificates shows new connections the new certificate, unless that is unfit', async (t) => {
  const pem = await authority.issue('rotated');
  const server = await startServer(t, { args: tlsArgs('allowTLS', pem) });
  await writeFile(pem, 'half a file');
  await assert.rejects(server.admin({ rotateCertificates: 1 }), { code: 2 });
  assert.equal(await answersTls(server), true);

  await copyFile(foreign, pem);
  await server.admin({ rotateCertificates: 1, message: 'to the rival' });
  assert.deepEqual([await answersTls(server), await answersTls(server, { ca: await readFile(rival.file) })], [false, true]);
});

test('with an authority, a client must show a certificate that it vouches for', async (t) => {
  const trust = ['--tlsCAFile', authority.file, '--tlsCRLFile', await authority.revoke('revoked')];
  for (const [flags, expected] of [
    [[], [true, false, false, false]],
    [['--tlsAllowConnectionsWithoutCertificates'], [true, true, false, false]],
    [['--tlsAllowInvalidCertificates'], [true, false, true, true]],
  ]) {
    const server = await startServer(t, { args: [...tlsArgs('allowTLS'), ...trust, ...flags] });
    const answers = [good, undefined, foreign, revoked].map((pem) => answersTls(server, { pem }));
    assert.deepEqual(await Promise.all(answers), expected, flags[0]);
  }
});

test('old and disabled versions are refused, and the key’s password is hidden', async (t) => {
  const args = [...tlsArgs('allowTLS', locked), '--tlsCertificateKeyFilePassword', 'hunter2'];
  const server = await startServer(t, { args: [...args, '--tlsDisabledProtocols', 'TLS1_3'] });
  const ciphers = 'DEFAULT@SECLEVEL=0';
  const answers = ['TLSv1.1', 'TLSv1.2', 'TLSv1.3'].map((version) =>
    answersTls(server, { minVersion: version, maxVersion: version, ciphers }),
  );
  assert.deepEqual(await Promise.all(answers), [false, true, false]);
  const shown = [await server.admin({ getCmdLineOpts: 1 }), await readFile(`/proc/${server.pid}/cmdline`, 'utf8')];
  assert.doesNotMatch(JSON.stringify([shown, server.log]), /hunter2/);
});

test('a handshake that stalls is ended', async (t) => {
  const server = await startServer(t, { args: tlsArgs('allowTLS') });
  await server.admin({ setParameter: 1, messageTransferTimeoutMillis: 100 });
  assert.equal(await (await Wire.open(t, server.port)).exchange(Buffer.of(0x16, 3, 1, 1, 0)), null);
});

test('flags that would not protect anything are named, and stop the start', async () => {
  const open = await authority.write('open', 'abcdef');
  await chmod(open, 0o640);
  for (const [args, stderr] of [
    [['--tlsMode', 'on'], /--tlsMode must be/],
    [['--tlsMode', 'requireTLS'], /needs --tlsCertificateKeyFile/],
    [['--tlsCertificateKeyFile', own], /unless --tlsMode/],
    [tlsArgs('requireTLS', `${own}.absent`), /cannot use --tlsCertificateKeyFile.*No such file/],
    [tlsArgs('requireTLS', locked), /cannot use --tlsCertificateKeyFile/],
    [[...tlsArgs('requireTLS'), '--tlsDisabledProtocols', 'TLS1_2,TLS1_3'], /must leave/],
    [['--keyFile', await authority.write('short', 'abc de\n')], /6 to 1024 base64/],
    [['--keyFile', await authority.write('long', 'a'.repeat(1025))], /6 to 1024 base64/],
    [['--keyFile', open], /chmod 600/],
  ]) {
    await assert.rejects(run(EBBD, ['--port', '0', '--dbpath', `${own}/data`, ...args]), { code: 2, stderr });
  }
});
