// Says what an app's next build will link for each package and target, by the checks that the build itself makes.

const fs = require('node:fs');
const path = require('node:path');
const android = require('./android');
const ios = require('./ios');
const { Problem, identify, manifest, problemOf } = require('./release');
const rust = require('./rust');
const { readCode, readSettings } = require('./settings');

/** @typedef {'ok' | 'note' | 'PROBLEM'} Level A note is worth knowing, and needs no mending. */
/** @typedef {[level: Level, text: string]} Line */
/** @typedef {import('./settings').Platform} Platform */
/** @typedef {{folder: string, name: string, release: import('./release').Release}} Consumer */

/**
 * @param {string} subject
 * @param {string} problem
 * @param {Platform} platform
 * @returns {Line}
 */
function refusal(subject, problem, { mayKeepC }) {
  return mayKeepC ? ['note', `${subject} keeps the C ggml: ${problem}`] : ['PROBLEM', `${subject} will not build: ${problem}`];
}

/**
 * @param {Consumer} consumer
 * @param {string} place For the message.
 * @param {string} target
 * @param {Platform} platform
 * @returns {Line}
 */
function forTarget({ name, release }, place, target, platform) {
  let origin = '';
  const problem = problemOf(() => {
    origin = rust.requireLibrary(release, target) ? 'prebuilt' : 'built from source';
  });
  return problem ? refusal(`${name} for ${place}`, problem, platform) : ['ok', `${name} for ${place} links rggml, ${origin}`];
}

/**
 * @param {Consumer} consumer
 * @returns {Line[]}
 */
function forHexagon({ folder, name }) {
  const missing = android.missingHexagonParts(folder);
  if (!missing) {
    return [];
  }
  const advice = `Install Hexagon's SDK, and set HEXAGON_SDK_ROOT and HEXAGON_TOOLS_ROOT: ${missing[0]} is missing`;
  return [missing.length === 0 ? ['ok', `${name} keeps its Hexagon backend`] : ['note', `${name} loses its Hexagon backend. ${advice}`]];
}

/**
 * @param {Consumer} consumer
 * @param {Platform & {abis: string[]}} platform
 * @returns {Line[]}
 */
function forAndroid(consumer, platform) {
  const { folder, name } = consumer;
  const problem = problemOf(() => android.requirePython(folder));
  if (problem) {
    return [refusal(`${name} for Android`, problem, platform)];
  }
  const abis = android.builtAbis(folder, platform.abis);
  /** @type {Line[]} */
  const lines = abis.map((abi) => {
    const target = android.TARGETS[abi];
    if (!target) {
      return refusal(`${name} for Android ${abi}`, `rggml has only ${Object.keys(android.TARGETS).join(', ')}`, platform);
    }
    return forTarget(consumer, `Android ${abi}`, target, platform);
  });
  return [...lines, ...(abis.includes('arm64-v8a') ? forHexagon(consumer) : [])];
}

/**
 * @param {string} app
 * @param {Consumer} consumer
 * @param {Platform & {keepsBlas: boolean}} platform
 * @returns {Line[]}
 */
function forIos(app, consumer, platform) {
  const { folder, name, release } = consumer;
  const isSwapped = ios.SLICES.some(({ target }) => !problemOf(() => rust.requireLibrary(release, target)));
  // One pod serves every slice, so it keeps the C ggml for all of them or for none.
  const mayKeepC = platform.mayKeepC && !isSwapped;
  const lines = ios.SLICES.map((slice) => forTarget(consumer, slice.name, slice.target, { ...platform, mayKeepC }));
  if (!isSwapped) {
    return lines;
  }
  const podspec = fs.readdirSync(folder).find((file) => file.endsWith('.podspec')) ?? '';
  if (podspec && readCode(folder, podspec)?.includes('GGML_USE_BLAS')) {
    lines.push(['note', `${name} for iOS runs large products on ${platform.keepsBlas ? 'its BLAS backend; RGGML_BLAS=0 turns that off' : 'rggml, not BLAS'}`]);
  }
  if (readCode(app, `ios/Pods/Local Podspecs/${podspec}.json`)?.includes('.rggml') === false) {
    lines.push(['PROBLEM', `iOS: the installed ${path.basename(podspec, '.podspec')} has the C ggml: run pod install`]);
  }
  return lines;
}

/**
 * @param {string} app
 * @param {string[]} folders Its installed packages.
 * @returns {Line[]}
 */
function forecast(app, folders) {
  const settings = readSettings(app);
  const platforms = Object.entries({ Android: settings.android, iOS: settings.ios }).flatMap(([name, platform]) => (platform ? [{ name, ...platform }] : []));
  /** @type {Line[]} */
  const lines = platforms.filter(({ advice }) => advice).map(({ name, advice }) => ['PROBLEM', `${name}: the swap is off: ${advice}`]);
  const noXcode = settings.ios?.advice === '' && problemOf(ios.requireXcode);
  if (noXcode) {
    lines.push(process.platform === 'darwin' ? ['PROBLEM', `iOS: ${noXcode}`] : ['note', 'iOS is built on a Mac, whose Rust may differ: run this there too']);
  }
  for (const folder of folders) {
    const { name, version } = manifest(folder);
    try {
      const consumer = { folder, name, release: identify(folder) };
      lines.push(['ok', `${name} ${version} has the ABI ${consumer.release.abi}${consumer.release.isImported ? ', imported from its headers' : ''}`]);
      lines.push(...(settings.android?.advice === '' ? forAndroid(consumer, settings.android) : []));
      lines.push(...(settings.ios?.advice === '' ? forIos(app, consumer, settings.ios) : []));
    } catch (error) {
      if (!(error instanceof Problem)) {
        throw error;
      }
      lines.push(...platforms.map((platform) => refusal(`${name} for ${platform.name}`, error.message, platform)));
    }
  }
  return lines;
}

module.exports = { forecast };
