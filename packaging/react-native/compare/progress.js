// Shows what is being waited for: as a bar on a terminal, and otherwise as a line for each step.

const BAR_WIDTH = 20;

class Progress {
  #step = '';

  /** @param {NodeJS.WriteStream} stream */
  constructor(stream) {
    this.stream = stream;
  }

  /**
   * @param {string} step
   * @param {number} [share] How much is done, from 0 to 1.
   * @returns {void}
   */
  begin(step, share = 0) {
    this.#step = step;
    if (!this.stream.isTTY) {
      this.stream.write(`${step}\n`);
    }
    this.show(share);
  }

  /**
   * @param {number} share
   * @returns {void}
   */
  show(share) {
    this.#draw(`[${'#'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-')}] ${this.#step}`);
  }

  /** @returns {void} */
  clear() {
    this.#draw('');
  }

  /**
   * @param {string} line
   * @returns {void}
   */
  #draw(line) {
    if (this.stream.isTTY) {
      this.stream.cursorTo(0);
      // A line that wraps could not be written over.
      this.stream.write(line.slice(0, this.stream.columns - 1));
      this.stream.clearLine(1);
    }
  }
}

module.exports = { Progress };
