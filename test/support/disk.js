// A disk whose power can be cut: an ext4 file system in an image file. The kernel keeps a write in memory until it is
// synced, so a copy of the image holds what a real disk would hold after a cut. Mounting it needs root.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync } from "node:fs";
import { basename, join } from "node:path";

const run = (...argv) => execFileSync(argv[0], argv.slice(1), { encoding: "utf8" }).trim();

/** Without this option ext4 itself saves the content of a file that replaces another, which no program may count on. */
const OPTIONS = "loop,noauto_da_alloc";

export class Disk {
  #image;

  constructor(root) {
    this.folder = join(root, "disk");
    this.#image = join(root, "disk.img");
    mkdirSync(this.folder);
    run("truncate", "--size", "1G", this.#image);
    run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", this.#image);
    run("mount", "-o", OPTIONS, this.#image, this.folder);
  }

  sync() {
    run("sync", "--file-system", this.folder);
  }

  /** Drops all that has not reached the image, and mounts the rest. No process may be using the disk. */
  cutPower() {
    const device = basename(run("findmnt", "--noheadings", "--output", "SOURCE", this.folder));
    const traffic = () => readFileSync(`/sys/block/${device}/stat`, "utf8").trim().split(/\s+/);
    const [WRITES, IN_FLIGHT] = [4, 8];
    // The kernel also writes on its own, and a copy that was made meanwhile shows no single moment.
    for (let isSteady = false; !isSteady; ) {
      const before = traffic();
      run("cp", "--sparse=always", this.#image, `${this.#image}.cut`);
      const after = traffic();
      isSteady = before[WRITES] === after[WRITES] && after[IN_FLIGHT] === "0";
    }
    this.unmount();
    renameSync(`${this.#image}.cut`, this.#image);
    run("mount", "-o", OPTIONS, this.#image, this.folder);
  }

  unmount() {
    run("umount", "--lazy", this.folder);
  }
}
