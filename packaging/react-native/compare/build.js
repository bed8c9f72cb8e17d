// Builds the two programs of CMakeLists.txt in the cache. CMake knows what is out of date, so a second run builds nothing.

const crypto = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { CACHE, Problem, SOURCES, VERSION, ggmlFolders } = require('../lib/release');
const { requireLibrary } = require('../lib/rust');
const { run } = require('./programs');

/**
 * @typedef {object} Toolchain
 * @property {string} target Rust's name for it.
 * @property {string[]} flags For the C ggml.
 * @property {string[]} settings For CMake.
 * @property {string} identity Changes when a build cannot be reused.
 */

/** @type {(file: string) => string} */
const forCMake = (file) => file.split(path.sep).join('/');

/**
 * The recipes take ggml and the engine from one folder. Newer packages keep upstream's tree, which is gathered for them.
 * @param {string} folder An installed package.
 * @param {string} work
 * @returns {string}
 */
function sourcesInOneFolder(folder, work) {
  const [sources, headers] = ggmlFolders(folder).map((part) => path.join(folder, part));
  if (!headers) {
    return sources;
  }
  const gathered = path.join(work, 'sources');
  for (const part of [sources, headers, path.join(sources, '../../src'), path.join(sources, '../../include')]) {
    fs.cpSync(part, gathered, { recursive: true, preserveTimestamps: true });
  }
  return gathered;
}

/**
 * @param {import('./app').Consumer} consumer
 * @param {Toolchain} toolchain
 * @param {import('./index').Context} context
 * @returns {Promise<Record<import('./measure').Side, string>>} The programs.
 */
async function build({ folder, title, release }, { target, flags, settings, identity }, { env, signal, progress }) {
  const prebuilt = requireLibrary(release, target) ?? '';
  const key = crypto.createHash('sha256').update(JSON.stringify([__dirname, VERSION, folder, flags, settings, identity]));
  const work = path.join(CACHE, 'compare', `${release.abi}-${key.digest('hex').slice(0, 12)}`);
  const log = path.join(work, 'build.log');
  fs.mkdirSync(work, { recursive: true });
  fs.writeFileSync(log, '');

  const variables = {
    PACKAGE: forCMake(sourcesInOneFolder(folder, work)),
    LIBRARY: release.library,
    FLAGS: flags.join(';'),
    SOURCES: forCMake(SOURCES),
    ABI_FILE: forCMake(release.file),
    PREBUILT: forCMake(prebuilt),
    RGGML_ABI: release.isImported ? '' : release.abi,
    RGGML_HEADERS: release.isImported ? forCMake(folder) : '',
  };
  progress.begin(`Building ${title} on both libraries, which takes minutes the first time`);
  /** @type {(text: string) => void} */
  const follow = (text) => {
    fs.appendFileSync(log, text);
    // Ninja prints [3/40], and Make [ 7%].
    for (const [, done, total = 100] of text.matchAll(/^\[ *(\d+)(?:\/(\d+)|%)\]/gm)) {
      progress.show(Number(done) / Number(total));
    }
  };
  const definitions = Object.entries(variables).map(([name, value]) => `-D${name}=${value}`);
  for (const words of [
    ['-S', __dirname, '-B', work, '--no-warn-unused-cli', ...settings, ...definitions],
    ['--build', work, '--parallel', String(os.availableParallelism())],
  ]) {
    const { status, stdout, stderr } = await run(['cmake', ...words], { env, signal }, follow);
    if (status !== 0) {
      // CMake puts the text of an error on the lines below its heading.
      const error = `${stderr}\n${stdout}`.match(/^CMake Error.*:\r?\n +(.*)|^(.*(?:\berror\b.*:|undefined reference).*)/im);
      throw new Problem(`The build failed${error ? `: ${(error[1] ?? error[2]).trim()}` : ''} (see ${log})`);
    }
  }
  return { c: path.join(work, 'bin/on-c'), rggml: path.join(work, 'bin/on-rggml') };
}

module.exports = { build };
