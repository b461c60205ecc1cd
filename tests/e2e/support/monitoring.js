// What the tests of --httpPort and of `ebb` share.
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { BSON } from 'mongodb';
import { EBB_TOOL, run, secondsFromNow } from './index.js';

export const WITH_HTTP = { args: ['--httpPort', '0'] };
/** A collection's name that would do harm if it were taken for markup, a metric's label or a terminal's command. */
export const HOSTILE = '</script><img src=x onerror=alert(1)>"\\\n\u001b[2J\u009b\u202e日本';
export const SECRET = 'no-such-value-may-be-shown';

export const httpAddress = (server) => /status page at (http:\/\/[^/]+)/.exec(server.log)[1];

/** Unlike fetch(), it can set any method and Host. */
export async function ask(server, path, options = {}) {
  const [response] = await once(request(httpAddress(server) + path, { agent: false, ...options }).end(), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** Gives a function that finds the value of the first sample with a name and these labels. */
export async function scrape(server) {
  const lines = (await ask(server, '/metrics')).body.split('\n').filter((line) => line.startsWith('ebb_'));
  const unescape = (value) => value.replace(/\\(.)/gs, (_, letter) => (letter === 'n' ? '\n' : letter));
  const samples = lines.map((line) => {
    const [, name, labels = '', value] = /^ebb_(\w+)(?:\{(.*)\})? (\S+)$/s.exec(line);
    const pairs = [...labels.matchAll(/(\w+)="((?:\\.|[^\\"])*)"/gs)].map(([, key, raw]) => [key, unescape(raw)]);
    return { name, labels: Object.fromEntries(pairs), value: Number(value) };
  });
  return (name, labels = {}) =>
    samples.find(
      (sample) => sample.name === name && Object.keys(labels).every((key) => sample.labels[key] === labels[key]),
    )?.value;
}

/**
 * Makes a collection whose index at_1, of a minute, has 7 expired documents that `removal` holds back, 5 due within
 * the hour, 3 more within the day, and 2 with a string for a date.
 */
export async function loadSample(db, name, removal = { paused: true }) {
  const collection = db.collection(name);
  await collection.createIndex({ at: 1 }, { expireAfterSeconds: 60, partialFilterExpression: { kind: SECRET } });
  await db.command({ collMod: name, index: { name: 'at_1', removal } });
  const dates = [
    ...Array(7).fill(secondsFromNow(-7200)),
    ...Array(5).fill(secondsFromNow(1800)),
    ...Array(3).fill(secondsFromNow(7200)),
    ...Array(2).fill('2001-02-03'),
  ];
  await collection.insertMany(dates.map((at, i) => ({ _id: `${SECRET}${i}`, kind: SECRET, at })));
}

export const resume = (db, name) => db.command({ collMod: name, index: { name: 'at_1', removal: { paused: false } } });

/** Runs a line that `ebb report` has printed for mongosh. */
export function paste(server, line) {
  const db = { getSiblingDB: (database) => ({ getCollection: (name) => server.db(database).collection(name) }) };
  return new Function('db', 'EJSON', `return ${line}`)(db, BSON.EJSON);
}

/** Runs a command line of `ebb` in bash, and then the updates that it prints. */
export async function mend(server, command) {
  const advice = await run('bash', ['-c', `"$0"${command.trim().replace(/^ebb/, '')}`, EBB_TOOL]);
  for (const line of advice.match(/db\.getSiblingDB.*/g)) {
    await paste(server, line);
  }
}
