// What the app has installed.

const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const { Problem, identify, manifest } = require('../lib/release');

const PACKAGES = { llama: ['llama.rn', 'cui-llama.rn'], whisper: ['whisper.rn'] };

/**
 * @typedef {object} Consumer
 * @property {string} folder
 * @property {string} title Its name and version.
 * @property {import('../lib/release').Release} release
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
 * @param {string} app
 * @param {'llama' | 'whisper'} engine
 * @returns {Consumer}
 */
function findConsumer(app, engine) {
  const link = PACKAGES[engine].map((name) => findPackage(app, name)).find(Boolean);
  if (!link) {
    throw new Problem(`This model needs ${PACKAGES[engine][0]}, which is not installed in ${app}. Run this in your app's folder.`);
  }
  const folder = fs.realpathSync(link);
  const { name, version } = manifest(folder);
  return { folder, title: `${name} ${version}`, release: identify(folder) };
}

/** @type {(...parts: string[]) => string} */
const readIfPresent = (...parts) => (fs.existsSync(path.join(...parts)) ? fs.readFileSync(path.join(...parts), 'utf8') : '');

module.exports = { findConsumer, findPackage, readIfPresent };
