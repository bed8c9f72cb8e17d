// Talks to one Android device.

const { spawn } = require('node:child_process');
const { Problem } = require('../lib/release');
const { cause, run } = require('./programs');

/** @typedef {import('./programs').Outcome} Outcome */

const REMOVAL_TIMEOUT_MS = 20_000;

/** @type {Record<string, string>} */
const ADVICE = {
  unauthorized: 'Unlock it, and allow USB debugging from this computer.',
  'no permissions': "Add the udev rules for Android's devices.",
};

/**
 * adb joins its arguments with spaces, and the phone's shell reads the result.
 * @type {(word: string) => string}
 */
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/**
 * @param {string | undefined} wanted A serial number.
 * @param {import('./index').Context} context
 * @returns {Promise<string>} That of the device to use.
 */
async function chooseDevice(wanted, { env, signal }) {
  const listing = await run(['adb', 'devices'], { env, signal });
  if (listing.status !== 0) {
    throw new Problem(`adb cannot list the devices: ${cause(listing)}`);
  }
  const all = [...listing.stdout.matchAll(/^(.+)\t(no permissions|\w+)/gm)].map(([, serial, state]) => ({ serial, state }));
  const devices = all.filter(({ serial }) => !wanted || serial === wanted);
  const serials = all.map(({ serial }) => serial).join(', ');
  if (all.length === 0) {
    throw new Problem('adb sees no device. Connect a phone with USB debugging on, or use --host.');
  }
  if (devices.length === 0) {
    throw new Problem(`adb sees no device ${wanted}, only ${serials}.`);
  }
  if (devices.length > 1) {
    throw new Problem(`adb sees several devices: ${serials}. Choose one with --serial.`);
  }
  const [{ serial, state }] = devices;
  if (state !== 'device') {
    throw new Problem(`adb lists the device ${serial} as "${state}". ${ADVICE[state] ?? 'Connect it again.'}`);
  }
  return serial;
}

class Adb {
  /**
   * @param {string} serial
   * @param {import('./index').Context} context
   */
  constructor(serial, { env, signal }) {
    this.prefix = ['adb', '-s', serial];
    this.options = { env, signal };
  }

  /**
   * @param {string} script
   * @returns {Promise<Outcome>}
   */
  shell(script) {
    return run([...this.prefix, 'shell', script], this.options);
  }

  /**
   * @param {string} purpose For the message if it fails.
   * @param {...string} words adb's arguments.
   * @returns {Promise<string>} Its output.
   */
  async require(purpose, ...words) {
    const outcome = await run([...this.prefix, ...words], this.options);
    if (outcome.status !== 0) {
      // Some versions print the errors of push and pull on the standard output.
      throw new Problem(`Cannot ${purpose}: ${cause({ ...outcome, stderr: outcome.stdout.match(/adb: error: .*/)?.[0] ?? outcome.stderr })}`);
    }
    return outcome.stdout;
  }

  /**
   * Has a shell on the phone wait to remove `folder` until its input ends. That also happens when this process is
   * killed or the cable is pulled, after which no command of ours could reach the phone.
   * @param {string} folder
   * @returns {() => Promise<boolean>} Removes it now, and tells whether the phone confirmed that.
   */
  removeLater(folder) {
    const [program, ...words] = [...this.prefix, 'shell', `trap '' HUP; cat >/dev/null; rm -rf ${quote(folder)}`];
    // Ctrl-C goes to a whole process group, so this one has its own.
    const child = spawn(program, words, { env: this.options.env, stdio: ['pipe', 'ignore', 'ignore'], detached: true, windowsHide: true });
    /** @type {Promise<boolean>} */
    const isRemoved = new Promise((resolve) => {
      child.on('error', () => resolve(false)).on('close', (status) => resolve(status === 0));
    });
    return () => {
      child.stdin.destroy();
      setTimeout(() => child.kill(), REMOVAL_TIMEOUT_MS).unref();
      return isRemoved;
    };
  }
}

module.exports = { Adb, chooseDevice, quote };
