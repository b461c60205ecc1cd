// ./dev demo: the walk-through in mongosh, against a server that lasts as long as it does.
import { mongosh } from '../tests/e2e/support/mongosh.js';
import { Server } from '../tests/e2e/support/server.js';

const server = await Server.start();
try {
  await mongosh([`${server.uri}/demo`, '--quiet', '--file', 'examples/walkthrough.mongosh.js'], { show: true });
} finally {
  await server.close();
}
