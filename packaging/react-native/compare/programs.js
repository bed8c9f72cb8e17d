// Runs other programs, with no shell.

const { spawn } = require('node:child_process');
const os = require('node:os');
const { Problem } = require('../lib/release');

/**
 * @typedef {object} Outcome
 * @property {number} status As a shell gives it: 128 more than the number of a fatal signal.
 * @property {string} stdout
 * @property {string} stderr
 */

/** @type {Record<string, string>} */
const ADVICE = {
  adb: "Install the Android SDK's platform-tools, and set ANDROID_HOME.",
  cmake: `Install CMake 3.21 or later, such as the Android SDK's: sdkmanager "cmake;3.22.1".`,
};

/**
 * Waits for the program to end, even when `signal` stops it, so that what it wrote can then be removed.
 * @param {string[]} words
 * @param {import('node:child_process').SpawnOptions} options
 * @param {(text: string) => void} [onOutput]
 * @returns {Promise<Outcome>}
 */
async function run([program, ...args], options, onOutput) {
  options.signal?.throwIfAborted();
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], windowsHide: true, ...options });
  const output = { stdout: '', stderr: '' };
  for (const stream of /** @type {const} */ (['stdout', 'stderr'])) {
    child[stream]?.setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
      onOutput?.(text);
    });
  }
  child.on('exit', () => {
    // The compilers of a stopped build would keep the pipes open.
    if (options.signal?.aborted) {
      child.stdio.forEach((stream) => stream?.destroy());
    }
  });
  /** @type {NodeJS.ErrnoException[]} */
  const errors = [];
  child.on('error', (error) => errors.push(error));
  /** @type {number} */
  const status = await new Promise((resolve) => {
    child.on('close', (code, signal) => resolve(signal ? 128 + os.constants.signals[signal] : Number(code)));
  });
  options.signal?.throwIfAborted();
  for (const error of errors) {
    const isMissing = error.code === 'ENOENT' && program in ADVICE;
    throw new Problem(isMissing ? `${program} was not found. ${ADVICE[program]}` : `Cannot start ${program}: ${error.message}`);
  }
  return { status, ...output };
}

/**
 * @param {Outcome} outcome Of a program that failed.
 * @returns {string} Why, in one line.
 */
function cause({ status, stderr }) {
  const signal = Object.entries(os.constants.signals).find(([, number]) => number === status - 128)?.[0];
  if (signal === 'SIGKILL') {
    return 'it was killed, probably for lack of memory';
  }
  // Android's linker warns of harmless things, and adb tells when it starts its server.
  const line = stderr.split('\n').map((text) => text.trim()).find((text) => text && !/^(WARNING: linker:|\* daemon)/.test(text));
  return [line, signal && `it crashed with ${signal}`].filter(Boolean).join('; ') || `it ended with status ${status}`;
}

module.exports = { cause, run };
