// A rate limiter: every connection adds to one counter.
import assert from 'node:assert/strict';
import { MongoClient } from 'mongodb';
import { atMost, row } from '../table.js';

const CONNECTIONS = [10, 200, 2000];

async function send(peer, connections, seconds) {
  const client = await MongoClient.connect(peer.uri, { maxPoolSize: connections, maxConnecting: 64 });
  const counters = client.db('bench').collection('counters');
  const sendFor = async (length) => {
    const endMs = performance.now() + length * 1000;
    let writes = 0;
    const sendInTurn = async () => {
      for (; performance.now() < endMs; writes++) {
        await counters.updateOne({ _id: connections }, { $inc: { hits: 1 } }, { upsert: true });
      }
    };
    await Promise.all(Array.from({ length: connections }, sendInTurn));
    return { writes };
  };
  const warming = await sendFor(2); // Opens the connections.
  const { writes, cpuSeconds } = await peer.metered(() => sendFor(seconds));
  assert.equal((await counters.findOne({ _id: connections })).hits, warming.writes + writes);
  await client.close();
  return (cpuSeconds * 1e6) / writes;
}

async function measure(peer, seconds) {
  await peer.start();
  const figures = {};
  for (const connections of CONNECTIONS) {
    figures[connections] = await send(peer, connections, seconds);
  }
  const costs = Object.values(figures);
  return { ...figures, spread: Math.max(...costs) / Math.min(...costs) };
}

export default function workloads({ quick }) {
  return [
    {
      name: 'hot-key',
      measure: (peer) => measure(peer, quick ? 2 : 10),
      rows: [
        ...CONNECTIONS.map((count) => row(`One key, ${count} connections: server CPU for a write (µs)`, count)),
        row('One key: the most CPU for a write over the least', 'spread', { target: atMost(2) }),
      ],
    },
  ];
}
