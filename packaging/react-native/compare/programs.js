// Runs other programs, with no shell.

const { spawn } = require('node:child_process');
const { Problem } = require('../lib/release');

/**
 * @typedef {object} Outcome
 * @property {number | null} status It is null after a fatal signal.
 * @property {string | null} signal Its name.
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
  /** @type {Pick<Outcome, 'status' | 'signal'>} */
  const end = await new Promise((resolve) => {
    child.on('close', (status, signal) => resolve({ status, signal }));
  });
  options.signal?.throwIfAborted();
  for (const error of errors) {
    const isMissing = error.code === 'ENOENT' && program in ADVICE;
    throw new Problem(isMissing ? `${program} was not found. ${ADVICE[program]}` : `Cannot start ${program}: ${error.message}`);
  }
  return { ...end, ...output };
}

/**
 * @param {Outcome} outcome Of a program that failed.
 * @returns {string} Why, in one line.
 */
function cause({ status, signal, stderr }) {
  if (signal === 'SIGKILL') {
    return 'it was killed, probably for lack of memory';
  }
  // Android's linker warns of harmless things, and adb tells when it starts its server.
  const line = stderr.split('\n').map((text) => text.trim()).find((text) => text && !/^(WARNING: linker:|\* daemon)/.test(text));
  return [line, signal && `it crashed with ${signal}`].filter(Boolean).join('; ') || `it ended with status ${status}`;
}

module.exports = { cause, run };
