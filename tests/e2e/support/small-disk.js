// A small file system in a mount namespace of its own: a tmpfs, or as root what $EBB_FILE_SYSTEM names, such as ext4.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const KIND = process.env.EBB_FILE_SYSTEM;
const [NAMESPACE, MOUNT] = KIND
  ? [['--mount'], `truncate -s "$2" "$1/image" && mkfs.${KIND} -q "$1/image" && mount -o loop "$1/image" "$1"`]
  : [['--map-root-user', '--mount'], 'mount -t tmpfs -o "size=$2" tmpfs "$1"'];

/** Why no file system can be mounted here; or false, if one can. In CI an obstacle is a failure, not a skip. */
export function mountObstacle() {
  const { status, stderr, error } = spawnSync('unshare', [...NAMESPACE, 'mount', '-t', 'tmpfs', 'tmpfs', tmpdir()]);
  const obstacle = status !== 0 && `mount namespaces cannot be made here: ${error?.message ?? stderr}`;
  assert.ok(!(obstacle && process.env.CI), obstacle);
  return obstacle;
}

/** The caller ends it with unmount(). */
export async function mountSmallDisk(megabytes) {
  const place = mkdtempSync(join(tmpdir(), 'ebb-disk-'));
  const script = `${MOUNT} && echo && exec cat`;
  const holder = spawn('unshare', [...NAMESPACE, 'sh', '-c', script, 'sh', place, `${megabytes}M`]);
  const [outcome] = await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit')]);
  assert.ok(Buffer.isBuffer(outcome), `the mount failed: ${holder.stderr.read()}`);
  const root = `/proc/${holder.pid}/root${place}`;
  const hog = join(root, 'hog');
  return {
    dbpath: join(root, 'data'),
    /** Takes every last byte, as another program might. */
    fill() {
      const file = openSync(hog, 'a');
      for (const size of [1 << 22, 1 << 12, 1]) {
        const bytes = Buffer.alloc(size, 1);
        try {
          while (writeSync(file, bytes) > 0) {
            // Until it fails.
          }
        } catch (error) {
          if (error.code !== 'ENOSPC') {
            throw error;
          }
        }
      }
      closeSync(file);
    },
    take: (part) => writeFileSync(hog, Buffer.alloc(megabytes * 2 ** 20 * part, 1)),
    free: () => rmSync(hog),
    /** Call it once the servers have stopped. */
    async unmount() {
      holder.stdin.end();
      await once(holder, 'close');
      rmSync(place, { recursive: true });
    },
  };
}
