// Founding a set, changing it, what is refused, and what is left when a set falls apart.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { Long, UUID } from 'mongodb';
import { handOver } from './support/hand-over.js';
import { ids, startServer, waitFor } from './support/index.js';
import { mongosh } from './support/mongosh.js';
import { startProxy } from './support/proxy.js';
import { STEADY, address, hello, newSet } from './support/replica-set.js';
import { Wire } from './support/wire.js';

const initiate = (server, members, more) => server.admin({ replSetInitiate: { _id: 'tide', members, ...more } });

test('mongosh turns a single server and its data into a set, and runs it', async (t) => {
  const set = newSet(t);
  const first = await set.startMember();
  const [second, third] = [address(await set.startMember()), address(await set.startMember())];
  await first.restart({ args: [], port: first.port });
  await first.db('shop').collection('carts').insertOne({ _id: 'old' });
  await first.restart({ args: ['--replSet', 'tide'] });
  await assert.rejects(first.db('shop').collection('carts').findOne(), { code: 13436 });
  await assert.rejects(first.admin({ replSetGetStatus: 1 }), { code: 94 });

  const script = `
    rs.initiate();
    rs.reconfig({ ...rs.conf(), settings: ${JSON.stringify(STEADY)} });
    rs.add('${second}');
    rs.add('${third}');
    print(rs.status().members.map((member) => member.stateStr).join());
    rs.remove('${third}');
    rs.stepDown();
    print(rs.conf().members.map((member) => member.host).join(), db.hello().isWritablePrimary);`;
  const output = await mongosh([`${first.uri}/?directConnection=true`, '--quiet', '--eval', script]);
  assert.equal(output, `PRIMARY,SECONDARY,SECONDARY\n${address(first)},${second} false\n`);
  assert.equal(address(await set.primary()), second);
  const { repl } = await set.members[1].admin({ serverStatus: 1 });
  assert.deepEqual([repl.setName, repl.isWritablePrimary, repl.me], ['tide', true, second]);
  assert.deepEqual(await ids(set.members[1].db('shop').collection('carts')), ['old']);
});

test('createIndexes takes a commitQuorum, and waits for it', async (t) => {
  const set = newSet(t);
  await set.initiate(3);
  await set.awaitHealth();
  let made = 0;
  const create = (commitQuorum, more) => {
    const indexes = [{ key: { [`f${++made}`]: 1 }, name: `n${made}` }];
    return set.client.db('shop').command({ createIndexes: 'carts', indexes, commitQuorum, ...more });
  };
  for (const quorum of ['majority', 'votingMembers', 3]) {
    assert.equal((await create(quorum)).commitQuorum, quorum);
  }
  for (const [quorum, code] of [[4, 278], [-1, 9], [51, 9], ['', 9], ['tag', 79], [true, 14]]) {
    await assert.rejects(create(quorum), { code });
  }
  await (await set.secondaries())[0].stop();
  assert.equal((await create('majority')).numIndexesAfter, 5);
  await assert.rejects(create('votingMembers', { writeConcern: { w: 1, wtimeout: 100 } }), { code: 64 });
});

test('a write concern that a change of primary cuts short is retryable, and a time-out is not', async (t) => {
  const set = newSet(t);
  await set.initiate(3);
  await set.awaitHealth();
  const [primary, [absent, witness]] = [await set.primary(), await set.secondaries()];
  await absent.stop();
  const wire = await Wire.open(t, primary.port, primary.host);
  const insert = (_id, wtimeout) => {
    const retryable = { lsid: { id: new UUID() }, txnNumber: Long.ONE, writeConcern: { w: 3, wtimeout } };
    return wire.command({ insert: 'c', documents: [{ _id }], ...retryable, $db: 'shop' });
  };
  const late = await insert(1, 50);
  assert.match(late.writeConcernError.errmsg, /^waiting for replication timed out/);
  assert.equal(late.errorLabels, undefined);

  const cut = insert(2, 0);
  const copy = witness.db('shop').collection('c');
  await waitFor('the write', () => copy.findOne({ _id: 2 }, { readPreference: 'secondaryPreferred' }));
  await primary.admin({ replSetStepDown: 60 });
  const labelled = { n: 1, writeConcernError: { code: 11602 }, errorLabels: ['RetryableWriteError'] };
  assert.partialDeepStrictEqual(await cut, labelled);
  assert.match((await insert(3, 0)).errmsg, /^not primary \(not master\)/);
});

test('a configuration that is wrong, or would lose data, is refused and changes nothing', async (t) => {
  const set = newSet(t);
  const [founder, full, single] = [await set.startMember(), await set.startMember(), await startServer(t)];
  await full.restart({ args: [], port: full.port });
  await full.db().collection('own').insertOne({ _id: 1 });
  await full.restart({ args: ['--replSet', 'tide'] });
  const self = { _id: 0, host: address(founder) };
  const other = (host) => [self, { _id: 1, host }];
  for (const [members, more, code, message] of [
    [[self], { _id: 'other' }, 93, /must be "tide"/],
    [[], {}, 93, /1 to 7/],
    [new Array(8).fill(self), {}, 93, /1 to 7/],
    [[{ ...self, arbiterOnly: true }], {}, 93, /arbiterOnly/],
    [[{ ...self, secondaryDelaySecs: 5 }], {}, 93, /secondaryDelaySecs/],
    ...[-1, 1001, NaN, 'high'].map((priority) => [[{ ...self, priority }], {}, 93, /priority must be a number/]),
    [[{ ...self, hidden: 'yes' }], {}, 93, /true or false/],
    [[{ ...self, hidden: true }], {}, 93, /is hidden, so its priority must be 0/],
    [[{ ...self, votes: 0 }], {}, 93, /has no vote, so its priority must be 0/],
    [[{ ...self, votes: 2 }], {}, 93, /votes must be/],
    [[{ ...self, priority: 0 }], {}, 93, /no member could be primary/],
    [[self], { settings: { chainingAllowed: false } }, 93, /chainingAllowed/],
    [other(self.host), {}, 93, /host of another/],
    [other('no host'), {}, 93, /not an address/],
    [other(address(single)), {}, 74, /without --replSet/],
    [other(address(full)), {}, 110, /data of its own/],
  ]) {
    await assert.rejects(initiate(founder, members, more), { code, message });
  }

  await initiate(founder, [self]);
  await assert.rejects(initiate(founder, [self]), { code: 23 });
  const reconfig = (config, more) => founder.admin({ replSetReconfig: { _id: 'tide', version: 2, ...config }, ...more });
  await assert.rejects(reconfig({ members: other(address(full)) }), { code: 110 });
  await assert.rejects(reconfig({ members: [self], version: 1 }), { code: 103 });
  await assert.rejects(reconfig({ members: [{ _id: 1, host: address(full) }] }), { message: /must stay a member/ });
  await assert.rejects(reconfig({ members: [{ ...self, priority: 0 }] }), { code: 103 });
  await assert.rejects(reconfig({ members: other(address(full)) }, { force: true }), { code: 110 });
  await assert.rejects(founder.admin({ replSetStepDown: 1, force: true }), { code: 238 });
  await assert.rejects(founder.admin({ replSetStepDown: 1, secondaryCatchUpPeriodSecs: 0 }), { code: 262 });
  await assert.rejects(founder.db('local').collection('mine').insertOne({}), { code: 238 });
  await assert.rejects(single.admin({ replSetInitiate: {} }), { code: 76 });
  assert.equal((await hello(founder)).setVersion, 1);
  await full.restart({ args: [] });
  assert.deepEqual(await ids(full.db().collection('own')), [1]);
});

test('after the loss of a majority, the survivor founds a new set', async (t) => {
  const set = newSet(t);
  await set.initiate(2);
  await set.client.db('shop').collection('carts').insertOne({ _id: 'saved' });
  const [survivor, lost] = set.members;
  await set.client.close();
  await lost.kill();
  await survivor.stop();
  await assert.rejects(set.revive(survivor, { args: [] }), /belongs to replica set "tide"/);

  await rm(join(survivor.dbpath, 'replica'), { recursive: true });
  await set.revive(survivor, { args: ['--replSet', 'tide'] });
  await set.revive(lost);
  const members = set.members.map((server, _id) => ({ _id, host: address(server) }));
  await assert.rejects(initiate(survivor, members), { message: /another set of the same name/ });
  await lost.kill();
  await set.revive(lost, { empty: true });
  await set.initiate(2);
  await set.assertAlike('shop');
  assert.deepEqual(await ids(lost.db('shop').collection('carts')), ['saved']);
});

test('a member that was down while another changed its address reaches it at the new one', async (t) => {
  const set = newSet(t);
  for (let i = 0; i < 4; i++) {
    await set.startMember();
  }
  const [first, absent, , moved] = set.members;
  let isOldOpen = true;
  const old = await startProxy(t, moved, (near, far) => (isOldOpen ? near.pipe(far).pipe(near) : near.destroy()));
  await set.initiate(4, { roles: [{}, {}, { priority: 0 }, { priority: 0, host: old }] });
  await set.awaitHealth();
  await absent.stop();
  await set.reconfigure(({ members }) => (members[3].host = address(moved)));
  await waitFor('its vote', async () => (await first.admin({ replSetGetStatus: 1 })).members[3].votes);
  isOldOpen = false;
  await set.revive(absent);
  await set.client.db('shop').collection('carts').insertOne({ _id: 1 }, { writeConcern: { w: 4 } });

  await first.stop(); // The three that are left are all needed for a majority.
  assert.equal(await set.primary(), absent);
  await absent.admin({ setParameter: 1, ttlMonitorEnabled: false, maxTimeMS: 30_000 });
});

test('an index build that loses its primary is undone on every member', async (t) => {
  const set = newSet(t);
  await set.initiate(2);
  const all = set.client.db('shop').collection('things');
  await all.insertMany(Array.from({ length: 100 }, (_, _id) => ({ _id, keys: [...Array(1000).keys()] })));
  await waitFor('a step-down to come before the end of a build', async () => {
    const primary = await set.primary();
    let outcome;
    const build = primary.db('shop').collection('things').createIndex({ keys: 1 });
    const ended = build.catch((error) => error).then((result) => (outcome = result));
    const isUnderWay = async () => (await primary.admin({ currentOp: 1 })).inprog.some(({ progress }) => progress);
    await waitFor('the build to start', async () => outcome ?? (await isUnderWay()), { everyMs: 1 });
    await handOver(set);
    await ended;
    if (outcome === 'keys_1') {
      await all.dropIndex('keys_1');
      return false;
    }
    assert.equal(outcome.code, 11602);
    return true;
  });

  await set.assertAlike('shop');
  assert.equal((await all.indexes()).length, 1);
  await all.createIndex({ keys: 1 }, { partialFilterExpression: { _id: 1 } });
  await set.assertAlike('shop');
});

/** A port in front of `server` that passes on only so many bytes of its replies on each connection. */
function startThrottle(t, server, budget) {
  return startProxy(t, server, (near, far) => {
    let passed = 0;
    near.pipe(far);
    far.on('data', (bytes) => (passed += bytes.length) <= budget.bytes && near.write(bytes));
  });
}

test('a copy that is interrupted goes on where it stopped', async (t) => {
  const set = newSet(t);
  const [founder, newcomer] = [await set.startMember(), await set.startMember()];
  const budget = { bytes: 3_500_000 };
  const self = { _id: 0, host: await startThrottle(t, founder, budget) };
  await initiate(founder, [self], { settings: STEADY });
  const blobs = founder.db('shop').collection('blobs');
  await blobs.insertMany(Array.from({ length: 6 }, () => ({ bytes: randomBytes(1_000_000) })));
  const members = [self, { _id: 1, host: address(newcomer) }];
  const adding = founder.admin({ replSetReconfig: { _id: 'tide', version: 2, members, settings: STEADY } });

  const incoming = join(newcomer.dbpath, 'replica/incoming');
  await waitFor('half of the copy', async () => {
    const names = await readdir(incoming).catch(() => []);
    const sizes = await Promise.all(names.map(async (name) => (await stat(join(incoming, name))).size));
    return sizes.some((size) => size >= 3 * 2 ** 20);
  });
  await blobs.insertOne({ _id: 'meanwhile' });
  assert.equal((await founder.admin({ replSetGetStatus: 1 })).members[1].stateStr, 'STARTUP2');
  await newcomer.kill();
  budget.bytes = Infinity;
  await set.revive(newcomer);
  await adding;
  await set.assertAlike('shop');
  const [, whole, fetched] = /whole: (\d+) bytes, of which this try fetched (\d+)/.exec(newcomer.log);
  assert.ok(whole - fetched >= 3 * 2 ** 20, newcomer.log);
});
