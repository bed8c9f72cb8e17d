// Runs the installed command. `cargo xtask test compare` makes the app, and sets the TEST_ variables.

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');

/** @type {(name: string) => string} */
const input = (name) => process.env[`TEST_${name}`] ?? assert.fail('run this with `cargo xtask test compare`');

const APP = input('APP');
const PACKAGE = path.join(APP, 'node_modules/rggml');

/** The options of a test that needs a long build. */
const SLOW = { skip: input('ALL_CASES') !== 'true' && 'it needs --all-cases' };

const SCRATCH = fs.mkdtempSync(path.join(os.tmpdir(), 'compare-test-'));
process.on('exit', () => fs.rmSync(SCRATCH, { recursive: true }));

/** @type {() => string} */
const scratch = () => fs.mkdtempSync(`${SCRATCH}/`);

/** @type {(file: string, content: string | Buffer, mode?: number) => string} */
function write(file, content, mode) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, content, { mode });
  return file;
}

/**
 * @param {'LLAMA' | 'WHISPER'} engine
 * @param {number} [bytes] Where to cut it off.
 * @returns {string} The test model, under a name that a shell would misread.
 */
function model(engine, bytes) {
  const file = path.join(scratch(), `my "best" model's $(name); 2.bin`);
  if (bytes) {
    return write(file, fs.readFileSync(input(`${engine}_MODEL`)).subarray(0, bytes));
  }
  fs.symlinkSync(input(`${engine}_MODEL`), file);
  return file;
}

/** @typedef {{status: number | null, stdout: string, stderr: string}} Outcome */

/**
 * @param {string[]} words
 * @param {NodeJS.ProcessEnv} [env]
 * @param {string} [cwd]
 * @returns {Promise<Outcome> & {printed: (part: string) => boolean, pressControlC: () => void}}
 */
function compare(words, env = {}, cwd = APP) {
  const line = [path.join(APP, 'node_modules/.bin/rggml'), 'compare', ...words];
  const child = spawn(process.execPath, line, { cwd, env: { ...process.env, CXXFLAGS: '-Werror', ...env }, detached: true });
  let stderr = '';
  child.stderr.on('data', (more) => { stderr += more; });
  const outcome = Promise.all([once(child, 'close'), text(child.stdout)]).then(([[status], stdout]) => ({ status, stdout, stderr }));
  return Object.assign(outcome, {
    printed: (/** @type {string} */ part) => stderr.includes(part) || (child.exitCode !== null && assert.fail(stderr)),
    pressControlC: () => process.kill(-child.pid, 'SIGINT'),
  });
}

/** @type {(running: Promise<Outcome>) => Promise<string>} */
async function succeeds(running) {
  const { status, stdout, stderr } = await running;
  assert.equal(status, 0, stderr);
  return stdout;
}

/** @type {(running: Promise<Outcome>, line: RegExp, expectedStatus?: number) => Promise<void>} */
async function failsWith(running, line, expectedStatus = 1) {
  const { status, stdout, stderr } = await running;
  const lines = stderr.trimEnd().split('\n').filter((said) => !/^(Building|Copying|Comparing|Cooling|Run \d)/.test(said));
  assert.deepEqual([status, stdout, lines.length], [expectedStatus, '', 1], stderr);
  assert.match(lines[0], /^rggml: /);
  assert.match(lines[0], line);
}

/** @type {(condition: () => boolean, seconds?: number) => Promise<void>} */
async function until(condition, seconds = 30) {
  for (let tries = 0; !condition(); tries++) {
    assert.ok(tries < seconds * 50, `still not ${condition}`);
    await sleep(20);
  }
}

/**
 * Checks what holds for every report.
 * @type {(report: import('../../compare/report').Report, keys: string[], limit: number) => void}
 */
function checkReport({ libraries, logits, results, settings }, keys, limit) {
  assert.match(libraries.rggml.features, /RGGML_BUILD = rggml/);
  assert.match(libraries.c.features, /REPACK = 1/);
  assert.doesNotMatch(libraries.c.features, /RGGML/);
  // The libraries round differently, so a divergence of 0 would mean that one of them ran twice.
  assert.ok(logits.mean > 0 && logits.mean <= logits.worst && logits.mean < limit, JSON.stringify(logits));
  assert.deepEqual(Object.keys(results), keys);
  for (const { min, median, max, runs } of Object.values(results).flatMap(({ c, rggml }) => [c, rggml])) {
    assert.ok(min > 0 && min <= median && median <= max && runs.length === settings.runs, JSON.stringify(results));
  }
}

const LLAMA_KEYS = ['promptTokensPerSecond', 'generationTokensPerSecond', 'loadMs', 'firstTokenMs', 'peakMB', 'anonymousMB'];
const WHISPER_KEYS = ['encoderMs', 'decoderTokensPerSecond', 'loadMs', 'peakMB', 'anonymousMB'];

module.exports = {
  APP, LLAMA_KEYS, PACKAGE, SLOW, WHISPER_KEYS, checkReport, compare, failsWith, model, scratch, succeeds, until, write,
};
