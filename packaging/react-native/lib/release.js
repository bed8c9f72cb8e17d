// Tells which release of ggml an installed package holds.

const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

/** The npm package, or `packaging/react-native` in a checkout. */
const HOME = path.dirname(__dirname);

/** rggml's own sources. */
const SOURCES = path.join(HOME, fs.existsSync(path.join(HOME, 'source')) ? 'source' : '../..');

/** The headers that make up the ABI. */
const HEADERS = [
  'ggml.h', 'ggml-alloc.h', 'ggml-backend.h', 'ggml-backend-impl.h', 'ggml-common.h', 'ggml-cpu.h', 'ggml-impl.h',
  'ggml-opt.h', 'gguf.h',
];

/** A reason why rggml cannot be used, for which the user may choose to keep the C ggml. */
class Problem extends Error {}

/**
 * @typedef {object} Release
 * @property {string} abi Its name, as in `abi/`.
 * @property {string} library Such as `lm_ggml`.
 * @property {string} prefix Such as `lm_`.
 */

/**
 * @param {string} folder An installed package.
 * @returns {{name: string, version: string}}
 */
function manifest(folder) {
  return JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8'));
}

/**
 * @param {string} folder An installed package.
 * @returns {Release}
 */
function identify(folder) {
  const { name, version } = manifest(folder);
  const abi = `${name}-${version}`;
  const known = fs.readdirSync(path.join(SOURCES, 'abi')).map((file) => path.basename(file, '.toml'));
  if (!known.includes(abi)) {
    const choices = known.map((other) => other.replace('.rn-', '.rn@')).join(', ');
    throw new Problem(`${name} ${version} is not a release that rggml knows. Install one of ${choices}, or a newer rggml.`);
  }
  const facts = fs.readFileSync(path.join(SOURCES, 'abi', `${abi}.toml`), 'utf8');
  /** @type {(key: string) => string} */
  const fact = (key) => facts.match(new RegExp(`^${key} = "(.*)"`, 'm'))?.[1] ?? '';

  const hash = crypto.createHash('sha256');
  HEADERS.forEach((header) => hash.update(fs.readFileSync(path.join(folder, 'cpp', header))));
  if (hash.digest('hex') !== fact('headers_sha256')) {
    throw new Problem(`The ggml headers in ${folder} are not those of ${name} ${version}. Remove any patch to them.`);
  }
  return { abi, library: fact('library'), prefix: fact('own_prefix') };
}

module.exports = { HOME, SOURCES, Problem, identify, manifest };
