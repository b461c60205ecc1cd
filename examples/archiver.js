// Keeps every cart that expires. Stop it and start it again: it goes on where it was, and archives each cart once.
//
//     node examples/archiver.js [mongodb://127.0.0.1:27017] [IDLE_SECONDS]
//     mongosh examples --eval 'db.carts.insertOne({ items: ["tea"], touched: new Date() })'
import { MongoClient } from 'mongodb';

const [uri = 'mongodb://127.0.0.1:27017', idleSeconds = 5] = process.argv.slice(2);
const db = (await MongoClient.connect(uri)).db('examples');
const carts = db.collection('carts');
const archive = db.collection('abandoned_carts');
const bookmarks = db.collection('bookmarks');

await carts.createIndex({ touched: 1 }, { expireAfterSeconds: Number(idleSeconds) });
await db.command({ collMod: 'carts', changeStreamPreAndPostImages: { enabled: true } });

const bookmark = await bookmarks.findOne({ _id: 'archiver' });
const stream = carts.watch([{ $match: { expired: true } }], {
  fullDocumentBeforeChange: 'required',
  startAfter: bookmark?.token,
});

for (let isFirst = true; !stream.closed; isFirst = false) {
  const event = await stream.tryNext();
  if (event) {
    // The event's token is the key, so an event that comes again after a crash replaces its own copy.
    const entry = { cart: event.fullDocumentBeforeChange, removed: event.wallTime };
    await archive.replaceOne({ _id: event._id._data }, entry, { upsert: true });
    console.log(`archived ${entry.cart._id}`);
  }
  // Also while nothing expires, or the bookmark would fall out of the history.
  await bookmarks.replaceOne({ _id: 'archiver' }, { token: stream.resumeToken }, { upsert: true });
  if (isFirst) {
    console.log('watching');
  }
}
await db.client.close();
