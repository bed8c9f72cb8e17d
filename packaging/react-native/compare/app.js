// What the app has installed.

const fs = require('node:fs');
const path = require('node:path');
const { CONSUMERS, Problem, findPackage, identify, manifest } = require('../lib/release');

/**
 * @typedef {object} Consumer
 * @property {string} folder
 * @property {string} title Its name and version.
 * @property {import('../lib/release').Release} release
 */

/**
 * @param {string} app
 * @param {'llama' | 'whisper'} engine
 * @returns {Consumer}
 */
function findConsumer(app, engine) {
  const link = CONSUMERS[engine].map((name) => findPackage(app, name)).find(Boolean);
  if (!link) {
    throw new Problem(`This model needs ${CONSUMERS[engine][0]}, which is not installed in ${app}. Run this in your app's folder.`);
  }
  const folder = fs.realpathSync(link);
  const { name, version } = manifest(folder);
  return { folder, title: `${name} ${version}`, release: identify(folder) };
}

/** @type {(...parts: string[]) => string} */
const readIfPresent = (...parts) => (fs.existsSync(path.join(...parts)) ? fs.readFileSync(path.join(...parts), 'utf8') : '');

module.exports = { findConsumer, readIfPresent };
