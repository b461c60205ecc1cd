// A simulated loss of power: puts a data directory back to what power.c saw synced.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildPreload } from '../e2e/support/preload.js';

export class Power {
  #folder = fs.mkdtempSync(join(tmpdir(), 'ebb-power-'));
  #notes = join(this.#folder, 'notes');
  /** The server's data directory. */
  dbpath = join(this.#folder, 'data');
  /** For Server.start(). */
  wrapper;
  /** That the server had written to files which a cut has kept. */
  discardedBytes = 0;

  /** The caller ends it with close(). */
  constructor() {
    [this.#notes, this.dbpath].forEach((path) => fs.mkdirSync(path));
    const preload = buildPreload('tests/durability/power.c');
    this.wrapper = [...preload, `EBB_POWER_DATA=${this.dbpath}`, `EBB_POWER_NOTES=${this.#notes}`];
  }

  /** Call it once the server has been killed. */
  cut() {
    const root = fs.statSync(this.dbpath).ino;
    if (this.#read(root, 'names') !== undefined) {
      fs.rmSync(this.dbpath, { recursive: true });
      this.#restoreFolder(root, this.dbpath);
    }
    fs.rmSync(this.#notes, { recursive: true });
    fs.mkdirSync(this.#notes);
  }

  close() {
    fs.rmSync(this.#folder, { recursive: true, force: true });
  }

  #read(inode, kind) {
    const path = join(this.#notes, `${inode}.${kind}`);
    return fs.existsSync(path) ? fs.readFileSync(path) : undefined;
  }

  #restoreFolder(inode, path) {
    fs.mkdirSync(path);
    for (const [, inner, name] of `${this.#read(inode, 'names') ?? ''}`.matchAll(/^(\d+) (.*)$/gm)) {
      if (name.endsWith('/')) {
        this.#restoreFolder(inner, join(path, name));
      } else {
        this.#restoreFile(inner, join(path, name));
      }
    }
  }

  #restoreFile(inode, path) {
    const written = this.#read(inode, 'link') ?? Buffer.alloc(0);
    const size = this.#read(inode, 'size');
    const noted = size ? written.subarray(0, Number(size)) : (this.#read(inode, 'bytes') ?? Buffer.alloc(0));
    const synced = /\/open-\d+$/.test(path) ? written : noted; // libraft writes these with O_DSYNC.
    this.discardedBytes += Math.max(written.length - synced.length, 0);
    fs.writeFileSync(path, synced);
  }
}
