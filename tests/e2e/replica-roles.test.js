// Which member is primary, and that a healthy set keeps it: priorities, locks, clean stops, large writes and idleness.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ids, waitFor } from './support/index.js';
import { startProxy } from './support/proxy.js';
import { STEADY, address, hello, newSet } from './support/replica-set.js';
import { Wire } from './support/wire.js';

const carts = (holder) => holder.db('shop').collection('carts');
const term = async (server) => (await server.admin({ replSetGetStatus: 1 })).term;
const awaitPrimary = (server) => waitFor('it to be primary', async () => (await hello(server)).isWritablePrimary);
const stepDown = (server, patience = 30) => server.admin({ replSetStepDown: 1, secondaryCatchUpPeriodSecs: patience });

test('priorities choose the primary, and members can be hidden or have no vote', async (t) => {
  const set = newSet(t);
  const roles = [{}, { priority: 2.5 }, { priority: 0 }, { priority: 0, hidden: true, votes: 0 }];
  await set.initiate(4, { roles });
  const [plain, preferred, passive, hidden] = set.members;
  await awaitPrimary(preferred);
  await set.awaitHealth();
  await carts(set.client).insertOne({ _id: 1 }, { writeConcern: { w: 4 } });

  await t.test('hello, rs.conf() and rs.status() say so', async () => {
    for (const [member, flags] of [[preferred, []], [passive, [true]], [hidden, [true, true]]]) {
      const reply = await waitFor('its configuration', () => hello(member).then((said) => said.primary && said));
      assert.deepEqual([reply.hosts, reply.passives], [[plain, preferred].map(address), [address(passive)]]);
      assert.deepEqual([reply.passive, reply.hidden], [flags[0], flags[1]]);
    }
    const { config } = await hidden.admin({ replSetGetConfig: 1 });
    const shown = config.members.map((member) => [member.priority, member.hidden, member.votes]);
    assert.deepEqual(shown, [[1, false, 1], [2.5, false, 1], [0, false, 1], [0, true, 0]]);
    const status = await preferred.admin({ replSetGetStatus: 1 });
    assert.deepEqual([status.votingMembersCount, status.majorityVoteCount], [3, 2]);
    await assert.rejects(set.reconfigure(({ members }) => (members[1].priority = 0)), { code: 104 });
  });

  await t.test('the preferred member takes the lead back after it has stepped down', async () => {
    await stepDown(preferred);
    await waitFor('the other to lead', () => /now primary[^]*now primary/.test(plain.log));
    await awaitPrimary(preferred);
  });

  await t.test('a member without a vote has the data, and knows of the brake', async () => {
    await preferred.admin({ setParameter: 1, ttlMonitorEnabled: false });
    await waitFor('the brake', async () => (await hidden.admin({ expiryReport: 1 })).replicaSetBrake);
    await set.assertAlike('shop');
  });

  await t.test('but cannot stand in for a voter', async () => {
    await passive.stop();
    const indexes = [{ key: { a: 1 }, name: 'a' }];
    const build = { createIndexes: 'carts', indexes, commitQuorum: 'votingMembers' };
    await assert.rejects(preferred.db('shop').command({ ...build, writeConcern: { w: 1, wtimeout: 300 } }), { code: 64 });
  });

  await t.test('votes can be given and taken', async () => {
    await set.reconfigure(({ members }) => ([members[2].votes, members[3].votes] = [0, 1]));
    const votes = async () => (await preferred.admin({ replSetGetStatus: 1 })).members.map((member) => member.votes);
    await waitFor('the votes to move', async () => `${await votes()}` === 'true,true,false,true');
    await plain.stop();
    await carts(set.client).insertOne({ _id: 2 });
    await assert.rejects(stepDown(preferred, 0), { code: 262 });
    assert.doesNotMatch(passive.log + hidden.log, /now primary/);
  });
});

test('a write that only a member of priority 0 has left reaches the next primary', async (t) => {
  const set = newSet(t);
  await set.initiate(3, { settings: {}, roles: [{}, {}, { priority: 0 }] });
  await set.awaitHealth();
  const [first, second, passive] = set.members;
  await second.stop();
  await awaitPrimary(first);
  await carts(set.client).insertOne({ _id: 'late' });
  await first.kill();
  await set.revive(second);
  await awaitPrimary(second);
  assert.deepEqual(await ids(carts(second)), ['late']);
  assert.doesNotMatch(passive.log, /now primary/);
});

test('a primary hands over', async (t) => {
  const set = newSet(t);
  await set.initiate(3);
  await set.awaitHealth();

  await t.test('when it is locked, and no locked member takes over', async () => {
    const first = await set.primary();
    await first.admin({ fsync: 1, lock: true });
    const wire = await Wire.open(t, first.port, first.host);
    const { code } = await wire.command({ insert: 'carts', documents: [{}], $db: 'shop' });
    assert.ok([10107, 11602].includes(code), `the write ended with ${code}`);
    await carts(set.client).insertOne({ _id: 1 });
    const second = await set.primary();
    const third = set.members.find((member) => member !== first && member !== second);
    await third.admin({ fsync: 1, lock: true });
    await carts(set.client).insertOne({ _id: 2 }, { writeConcern: { w: 3 } });
    await assert.rejects(stepDown(second, 0), { code: 262 });

    await second.admin({ fsync: 1, lock: true });
    await first.admin({ fsyncUnlock: 1 });
    await awaitPrimary(first);
    await Promise.all([second, third].map((member) => member.admin({ fsyncUnlock: 1 })));
    await set.assertAlike('shop');
  });

  await t.test('before it stops, and no write fails', async () => {
    let [written, isOver] = [0, false];
    const writer = (async () => {
      while (!isOver) {
        await carts(set.client).updateOne({ _id: 1 }, { $inc: { n: 1 } });
        written++;
        await sleep(5);
      }
    })();
    // It gives up on secondaries that a busy machine has held up.
    await waitFor('a hand-over', async () => {
      const primary = await set.primary();
      await primary.stop();
      const successor = /handed over to ([\d.:]+)/.exec(primary.log)?.[1];
      const isPrimary = address(await set.primary()) === successor;
      await set.revive(primary);
      await set.awaitHealth();
      return isPrimary;
    }).finally(() => (isOver = true));
    await writer;
    assert.equal((await carts(set.client).findOne({ _id: 1 })).n, written);
  });
});

describe('a healthy set', { concurrency: true }, () => {
  test('keeps its primary while a large write holds up the link, and sends the write once', async (t) => {
    const SIZE = 2_000_000;
    const set = newSet(t);
    const [primary, secondary] = [await set.startMember(), await set.startMember()];
    let total = 0;
    const host = await startProxy(t, secondary, (near, far) => {
      let [passed, queue] = [0, Promise.resolve()];
      far.pipe(near);
      near.on('data', (bytes) => {
        const isHeld = passed < SIZE / 2 && passed + bytes.length >= SIZE / 2;
        passed += bytes.length;
        total += bytes.length;
        queue = queue.then(() => isHeld && sleep(STEADY.electionTimeoutMillis + 1500)).then(() => far.write(bytes));
      });
    });
    await set.initiate(2, { roles: [{}, { host }] });
    await set.awaitHealth();
    const before = await term(primary);
    await primary.db('shop').command({ insert: 'carts', documents: [{ bytes: randomBytes(SIZE) }] }).then((reply) => {
      assert.deepEqual([reply.n, reply.writeErrors], [1, undefined]);
    });
    await set.assertAlike('shop');
    assert.equal(await term(primary), before);
    assert.ok(total > SIZE && total < 2 * SIZE, `${total} bytes were sent`);
  });

  test('moves its lastWrite while it is idle, which no stream sees and nothing has to erase', async (t) => {
    const set = newSet(t);
    await set.initiate(2);
    await carts(set.client).insertOne({ _id: 1 });
    const stream = set.client.watch([], { maxAwaitTimeMS: 10 });
    assert.equal(await stream.tryNext(), null);
    const rounds = async () => (await set.members[0].admin({ expiryReport: 1 })).erasure.rounds;
    const lastWrite = async (member) => (await hello(member)).lastWrite.lastWriteDate;
    const [roundsBefore, before] = [await rounds(), await lastWrite(set.members[0])];
    for (const member of set.members) {
      await waitFor('a later lastWrite', async () => (await lastWrite(member)) - before >= 5000, { everyMs: 250 });
    }
    assert.equal(await stream.tryNext(), null);
    await stream.close();
    assert.equal(await rounds(), roundsBefore);
  });
});
