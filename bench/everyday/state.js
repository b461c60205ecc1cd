// Everyday work on short-lived state, a request at a time: tickets, quotas, sessions, a queue, baskets and cached files.
import { digest, load, randomFrom, repeat } from './work.js';

const FAR_MS = Date.UTC(2090, 0, 1);
const REQUESTS = 600;
const FILES = 200;
const FILE_BYTES = 100_000;

const later = (seconds) => new Date(FAR_MS + 1000 * seconds);
const writing = (...args) => ({ ...repeat(...args), writes: true });
const expire = (collection) => collection.createIndex({ ends: 1 }, { expireAfterSeconds: 0 });

function tickets(collection, count) {
  const random = randomFrom(3);
  const ticket = (i) => ({ _id: digest(i), secret: digest(`secret ${i}`), ends: later(i) });
  const bySecret = (i) => ({ secret: ticket(i).secret });
  return [
    {
      title: 'load tickets, with a random unique key',
      prepare: () => Promise.all([expire(collection), collection.createIndex({ secret: 1 }, { unique: true })]),
      run: () => load(collection, count, ticket),
      unitsEach: count / 1000,
      writes: true,
    },
    writing('issue a ticket', REQUESTS, (i) => collection.insertOne(ticket(count + i))),
    repeat('find a ticket by its key', REQUESTS, () => collection.findOne(bySecret(random(count)))),
    writing('redeem a ticket', REQUESTS, (i) => collection.findOneAndDelete(bySecret(i))),
  ];
}

function sessions(collection) {
  const slide = (seconds) => ({ $set: { ends: later(seconds) } });
  return [
    {
      ...writing('slide a session, after 20 slides of each', REQUESTS, (i) => collection.updateOne({ _id: i }, slide(99))),
      async prepare() {
        await expire(collection);
        await load(collection, REQUESTS, (_id) => ({ _id, ends: later(0) }));
        for (let round = 1; round <= 20; round++) {
          await collection.updateMany({}, slide(round));
        }
      },
    },
    repeat('count the sessions', 200, () => collection.countDocuments({ ends: { $gte: later(0) } })),
  ];
}

function queue(tasks, history) {
  const waiting = { phase: 'waiting' };
  const take = async () => {
    const task = await tasks.findOneAndUpdate(waiting, { $set: { phase: 'running' } }, { sort: { turn: 1 } });
    await tasks.deleteOne({ _id: task._id });
    return task.turn;
  };
  return [
    {
      ...writing('take and finish a task', REQUESTS / 2, take),
      async prepare() {
        await expire(tasks);
        await tasks.createIndex({ phase: 1, turn: 1 });
        await load(tasks, history + REQUESTS, (turn) => ({ _id: turn, ...waiting, turn, ends: later(turn) }));
      },
    },
    {
      ...writing('the same, behind a long history', REQUESTS / 2, take),
      prepare: () => tasks.deleteMany({ ...waiting, turn: { $lt: history } }),
    },
  ];
}

function upserts(quotas, baskets) {
  const options = { upsert: true, returnDocument: 'after' };
  const spend = (i) => quotas.findOneAndUpdate({ _id: i % 16 }, { $inc: { used: 1 }, $set: { ends: later(i) } }, options);
  const item = (i) => ({ $push: { items: { article: digest(i), amount: 1 } }, $set: { ends: later(i) } });
  return [
    { ...writing('spend a quota', REQUESTS, spend), prepare: () => Promise.all([quotas, baskets].map(expire)) },
    writing('add to a basket', REQUESTS, (i) => baskets.updateOne({ _id: i % 16 }, item(i), { upsert: true })),
  ];
}

function files(collection) {
  const random = randomFrom(4);
  const text = Array.from({ length: FILE_BYTES / 32 }, (_, i) => digest(i)).join('');
  const any = () => ({ _id: digest(random(FILES)) });
  const store = (i) => collection.insertOne({ _id: digest(i), ends: later(0), text: text.slice(i) });
  return [
    { ...writing('store a file of 100 KB', FILES, store), prepare: () => expire(collection) },
    repeat('read one', FILES, async () => (await collection.findOne(any())).text.length),
    writing('put off its deadline', FILES, (i) => collection.updateOne(any(), { $set: { ends: later(i + 1) } })),
  ];
}

/** The rows (work.js), in the order in which they must run. */
export function stateRows(db, count) {
  const named = (name) => db?.collection(name);
  return [
    ...tickets(named('tickets'), count / 5),
    ...sessions(named('sessions')),
    ...queue(named('tasks'), count / 5),
    ...upserts(named('quotas'), named('baskets')),
    ...files(named('files')),
  ].map((row) => ({ ...row, title: `State: ${row.title}` }));
}
