// Tells which release of ggml an installed package holds.

const { spawnSync } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const { createRequire } = require('node:module');
const os = require('node:os');
const path = require('node:path');

/** The npm package, or `packaging/react-native` in a checkout or in an install from git. */
const HOME = path.dirname(__dirname);

/** rggml's own sources. */
const SOURCES = path.join(HOME, fs.existsSync(path.join(HOME, 'source')) ? 'source' : '../..');

/** Where builds are kept. It is absolute, since the tools that get it run in other folders. */
const CACHE = path.resolve(process.env.RGGML_CACHE || path.join(os.homedir(), '.cache/rggml'));

// An IDE does not have the shell's PATH.
const cargoHome = process.env.CARGO_HOME || path.join(os.homedir(), '.cargo');
const RUST_ENV = { ...process.env, PATH: [process.env.PATH, path.join(cargoHome, 'bin')].filter(Boolean).join(path.delimiter) };

/** The packages that hold each engine. */
const CONSUMERS = { llama: ['llama.rn', 'cui-llama.rn'], whisper: ['whisper.rn'] };

/** The headers that make up the ABI. */
const HEADERS = [
  'ggml.h', 'ggml-alloc.h', 'ggml-backend.h', 'ggml-backend-impl.h', 'ggml-common.h', 'ggml-cpu.h', 'ggml-impl.h',
  'ggml-opt.h', 'gguf.h',
];

/** A reason why rggml cannot be used, for which the user may choose to keep the C ggml. */
class Problem extends Error {}

/**
 * @param {() => unknown} check
 * @returns {string} The message of the problem that it throws, or nothing.
 */
function problemOf(check) {
  try {
    check();
    return '';
  } catch (error) {
    if (!(error instanceof Problem)) {
      throw error;
    }
    return error.message;
  }
}

/**
 * @typedef {object} Release
 * @property {string} abi Its name, as in `abi/`.
 * @property {string} file Its facts.
 * @property {boolean} isImported Whether they come from its headers, and not from `abi/`.
 * @property {boolean} hasDevices Whether its ggml has a registry of devices.
 * @property {string} library Such as `lm_ggml`.
 * @property {string} prefix Such as `lm_`.
 */

/**
 * @param {string} app
 * @param {string} name
 * @returns {string | undefined} Where Node would find the package.
 */
function findPackage(app, name) {
  const parents = createRequire(path.join(app, 'package.json')).resolve.paths(name) ?? [];
  return parents.map((parent) => path.join(parent, name)).find(fs.existsSync);
}

/**
 * @param {string} folder An installed package.
 * @returns {{name: string, version: string}}
 */
function manifest(folder) {
  return JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8'));
}

/**
 * @param {string} folder An installed package.
 * @returns {string[]} The folders of its ggml's sources and public headers, from the package's.
 */
function ggmlFolders(folder) {
  const vendored = ['llama.cpp', 'whisper.cpp'].map((name) => `vendor/${name}/ggml`).find((home) => fs.existsSync(path.join(folder, home)));
  return vendored ? [`${vendored}/src`, `${vendored}/include`] : ['cpp'];
}

/**
 * Has rggml's importer describe a release from its headers.
 * @param {string} folder An installed package.
 * @param {string} description For a message.
 * @returns {string} The file that it wrote.
 */
function importRelease(folder, description) {
  const work = path.join(CACHE, 'importer');
  const [program, ...words] = process.env.RGGML_ABI_TOOL?.split(';')
    ?? ['cargo', 'run', '--quiet', '--locked', '--package', 'rggml-abi', '--target-dir', work, '--'];
  const out = path.join(work, crypto.createHash('sha256').update(path.resolve(folder)).digest('hex').slice(0, 16));
  const answer = spawnSync(program, [...words, 'import', path.resolve(folder), '--out', out], { cwd: SOURCES, env: RUST_ENV, encoding: 'utf8' });
  const unknown = `${description} is not a release that rggml knows`;
  if (answer.error) {
    throw new Problem(`${unknown}. To build for it, install Rust 1.93 or later from https://rustup.rs, and libclang.`);
  }
  if (answer.status !== 0) {
    throw new Problem(`${unknown}, and it cannot be imported. Install an older one, or a newer rggml.\n${answer.stderr}`);
  }
  return answer.stdout.trim();
}

/**
 * @param {string} folder An installed package.
 * @returns {Release}
 */
function identify(folder) {
  const { name, version } = manifest(folder);
  const named = path.join(SOURCES, 'abi', `${name}-${version}.toml`);
  const isImported = !fs.existsSync(named);
  const file = isImported ? importRelease(folder, `${name} ${version}`) : named;
  const facts = fs.readFileSync(file, 'utf8');
  /** @type {(key: string) => string} */
  const fact = (key) => facts.match(new RegExp(`^${key} = "(.*)"`, 'm'))?.[1] ?? '';

  const hash = crypto.createHash('sha256');
  const paths = HEADERS.flatMap((header) => ggmlFolders(folder).map((home) => path.join(folder, home, header)));
  paths.filter(fs.existsSync).forEach((header) => hash.update(fs.readFileSync(header)));
  if (hash.digest('hex') !== fact('headers_sha256')) {
    throw new Problem(`The ggml headers in ${folder} are not those of ${name} ${version}. Remove any patch to them.`);
  }
  const hasDevices = facts.includes('ggml_backend_dev_type');
  return { abi: path.basename(file, '.toml'), file, isImported, hasDevices, library: fact('library'), prefix: fact('own_prefix') };
}

/** @type {string} rggml's own. */
const VERSION = manifest(HOME).version;

module.exports = { CACHE, CONSUMERS, HOME, RUST_ENV, SOURCES, VERSION, Problem, findPackage, ggmlFolders, identify, manifest, problemOf };
