// All that the comparison takes from the rest of the package.

const fs = require('node:fs');
const path = require('node:path');
const { HOME, Problem, RUST_ENV, SOURCES, ggmlFolders, identify, manifest } = require('../lib/release');
const { requireTarget } = require('../lib/rust');

/** @typedef {import('../lib/release').Release} Release */

const VERSION = manifest(HOME).version;

/**
 * @param {Release} release
 * @param {string} target Rust's name for it.
 * @returns {string} rggml's static library, or nothing if Rust is there to build it.
 */
function prebuiltLibrary({ abi, library }, target) {
  const prebuilt = path.join(HOME, 'prebuilt', abi, target, `lib${library}.a`);
  if (fs.existsSync(prebuilt)) {
    return prebuilt;
  }
  requireTarget(target);
  return '';
}

module.exports = { Problem, RUST_ENV, SOURCES, VERSION, ggmlFolders, identify, manifest, prebuiltLibrary };
