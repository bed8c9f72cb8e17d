// Reads from an app's files how rggml is set up in it. The files are programs, and this sees only their usual forms.

const fs = require('node:fs');
const path = require('node:path');
const { TARGETS } = require('./android');

/**
 * @typedef {object} Platform
 * @property {string} advice How to turn the swap on, or nothing if it is on.
 * @property {boolean} mayKeepC Whether a package that cannot be swapped keeps the C ggml.
 */

/**
 * A platform that the app lacks is undefined.
 * @typedef {object} Settings
 * @property {Platform & {abis: string[]}} [android]
 * @property {Platform & {keepsBlas: boolean}} [ios]
 */

/**
 * @param {string} app
 * @param {string[]} files From the app's folder.
 * @returns {string | undefined} The first that exists, without its comments.
 */
function readCode(app, ...files) {
  const file = files.map((name) => path.join(app, name)).find(fs.existsSync);
  return file && fs.readFileSync(file, 'utf8').replace(/^\s*(\/\/|#).*|^\s*\/\*[^]*?\*\//gm, '');
}

/**
 * @param {string} app
 * @param {string} script Its settings.gradle.
 * @returns {Settings['android']}
 */
function fromGradle(app, script) {
  const properties = readCode(app, 'android/gradle.properties') ?? '';
  /** @type {(name: string) => string | undefined} */
  const property = (name) => [...properties.matchAll(new RegExp(`^\\s*${name}\\s*[=:](.*)`, 'gm'))].at(-1)?.[1].trim();
  return {
    advice: script.includes('rggml.gradle') ? '' : 'add `apply from: "../node_modules/rggml/rggml.gradle"` to android/settings.gradle',
    // These are the words that Groovy takes for true.
    mayKeepC: /^(true|y|1)$/i.test(property('rggmlFallback') ?? '') || script.includes('rggmlFallback = true') || process.env.RGGML_FALLBACK === '1',
    abis: property('reactNativeArchitectures')?.split(/\s*,\s*/) ?? Object.keys(TARGETS),
  };
}

/**
 * @param {string} podfile
 * @returns {Settings['ios']}
 */
function fromPodfile(podfile) {
  /** @type {(name: string) => string | undefined} */
  const variable = (name) => podfile.match(new RegExp(`ENV\\[["']${name}["']\\]\\s*=\\s*["'](\\w*)`))?.[1] ?? process.env[name];
  return {
    advice: /require.*rggml/.test(podfile) ? '' : "add `require_relative '../node_modules/rggml/rggml'` to ios/Podfile",
    mayKeepC: variable('RGGML_FALLBACK') === '1',
    keepsBlas: variable('RGGML_BLAS') !== '0',
  };
}

/**
 * @param {string} app An Expo app, whose native projects are still to be written.
 * @returns {Settings}
 */
function fromExpo(app) {
  const config = (readCode(app, 'app.config.ts', 'app.config.js') ?? '') + (readCode(app, 'app.json') ?? '');
  const [plugin, options = ''] = config.match(/["'`]rggml["'`](?:\s*,\s*\{([^}]*)\})?/) ?? [];
  const platform = {
    advice: plugin ? '' : 'add "rggml" to Expo\'s plugins',
    mayKeepC: /fallback\W+true/.test(options) || process.env.RGGML_FALLBACK === '1',
  };
  return {
    android: { ...platform, abis: Object.keys(TARGETS) },
    ios: { ...platform, keepsBlas: !/blas\W+false/.test(options) && process.env.RGGML_BLAS !== '0' },
  };
}

/**
 * @param {string} app
 * @returns {Settings}
 */
function readSettings(app) {
  const gradle = readCode(app, 'android/settings.gradle', 'android/settings.gradle.kts');
  const podfile = readCode(app, 'ios/Podfile');
  if (gradle === undefined && podfile === undefined) {
    return fromExpo(app);
  }
  return {
    android: gradle === undefined ? undefined : fromGradle(app, gradle),
    ios: podfile === undefined ? undefined : fromPodfile(podfile),
  };
}

module.exports = { readCode, readSettings };
