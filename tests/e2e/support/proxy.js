import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Gives the address of a port in front of `server`. For each connection, `join(near, far)` passes the bytes on. */
export async function startProxy(t, server, join = (near, far) => near.pipe(far).pipe(near)) {
  const sockets = new Set();
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: server.port, host: server.host, noDelay: true });
    for (const socket of [near, far]) {
      sockets.add(socket.on('error', () => {}).on('close', () => [near, far].forEach((each) => each.destroy())));
    }
    join(near, far);
  });
  await once(proxy.listen(0, server.host), 'listening');
  t.after(() => proxy.close() && sockets.forEach((socket) => socket.destroy()));
  return `${server.host}:${proxy.address().port}`;
}
