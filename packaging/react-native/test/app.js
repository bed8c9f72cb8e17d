// Fresh apps with the packed archive installed. `cargo xtask test react-native` sets the TEST_ variables.

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** @type {(name: string) => string} */
const input = (name) => process.env[`TEST_${name}`] ?? assert.fail('run this with `cargo xtask test react-native`');

/**
 * @param {string} folder
 * @param {string[]} words
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {{status: number | null, text: string}} Both outputs, with CMake's line breaks undone.
 */
function attempt(folder, [program, ...words], env = {}) {
  const options = { cwd: folder, env: { ...process.env, ...env }, encoding: 'utf8', maxBuffer: 1 << 28 };
  const { error, status, stdout, stderr } = spawnSync(program, words, options);
  assert.ifError(error);
  return { status, text: stdout + stderr.replace(/\n {2}/g, ' ') };
}

/** @type {(folder: string, words: string[], env?: NodeJS.ProcessEnv) => string} */
function run(folder, words, env) {
  const { status, text } = attempt(folder, words, env);
  assert.equal(status, 0, text);
  return text;
}

/** @type {(folder: string, words: string[], env?: NodeJS.ProcessEnv) => string} */
function fails(folder, words, env) {
  const { status, text } = attempt(folder, words, env);
  assert.notEqual(status, 0, text);
  return text;
}

/** @type {(file: string, text: string) => void} */
function write(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

/** @type {(file: string) => string} */
const read = (file) => fs.readFileSync(file, 'utf8');

/**
 * @param {'npm' | 'pnpm'} manager
 * @returns {string} A new app's folder, with a space and an accent in its name. Its files are the test's to change.
 */
function newApp(manager) {
  const installed = path.join(input('SCRATCH'), manager);
  if (!fs.existsSync(installed)) {
    write(path.join(installed, 'package.json'), '{"name": "app", "version": "1.0.0"}');
    const packages = [input('ARCHIVE'), 'llama.rn@0.12.9', 'whisper.rn@0.7.4', '@expo/config-plugins@54'];
    const options = manager === 'npm' ? ['--legacy-peer-deps'] : ['--config.auto-install-peers=false', '--store-dir=../store'];
    run(installed, [manager, 'add', '--ignore-scripts', ...options, ...packages]);
  }
  const app = fs.mkdtempSync(path.join(input('SCRATCH'), `José ${manager} app `));
  run(app, ['cp', '--archive', '--link', `${installed}/node_modules`, '.']);
  run(app, ['cp', `${installed}/package.json`, '.']);
  return app;
}

/**
 * Replaces a file, which is a hard link that other apps share.
 * @type {(file: string, change: (text: string) => string) => void}
 */
function patch(file, change) {
  const text = change(read(file));
  fs.rmSync(file);
  write(file, text);
}

/**
 * To a release that rggml has no file for, and whose tensors have a new field unless it is to be `importable`.
 * @type {(app: string, importable?: boolean) => void}
 */
function upgradeLlama(app, importable = false) {
  if (!importable) {
    patch(path.join(app, 'node_modules/llama.rn/cpp/ggml.h'), (text) => text.replace('char padding[8];', '$& char novel[16];'));
  }
  patch(path.join(app, 'node_modules/llama.rn/package.json'), (text) => text.replace('"0.12.9"', '"9.0.0"'));
}

/**
 * Puts another release of a package in the app.
 * @type {(app: string, name: string, folder: string) => void}
 */
function install(app, name, folder) {
  fs.rmSync(path.join(app, 'node_modules', name), { recursive: true });
  run(app, ['cp', '--archive', folder, `node_modules/${name}`]);
}

/**
 * Puts Expo in the app, without the hundreds of packages that only its bundler needs.
 * @type {(app: string) => void}
 */
function addExpo(app) {
  run(app, ['cp', '--archive', input('EXPO'), 'node_modules/expo']);
}

/** @type {(...files: string[]) => string[]} */
const doctor = (...files) => ['npx', '--no', 'rggml', 'doctor', ...files];

/**
 * An environment in which the stand-ins in these folders of `programs/` come first.
 * @type {(...folders: string[]) => {PATH: string}}
 */
const withPrograms = (...folders) => ({ PATH: [...folders.map((name) => path.join(__dirname, 'programs', name)), process.env.PATH].join(':') });

module.exports = { addExpo, attempt, doctor, fails, input, install, newApp, patch, read, run, upgradeLlama, withPrograms, write };
