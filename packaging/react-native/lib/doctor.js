// `npx rggml doctor`: what an app has installed, whether the swap is on, and what its builds hold.

const fs = require('node:fs');
const path = require('node:path');
const { findGgml } = require('./binaries');
const { Problem, identify, manifest } = require('./release');

const CONSUMERS = ['llama.rn', 'whisper.rn', 'cui-llama.rn'];

/** @typedef {[isWell: boolean, text: string]} Line */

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
 * @returns {string[]} The folders of the consumers that Node would find from there.
 */
function findConsumers(app) {
  const folders = require('node:module').createRequire(path.join(app, 'package.json')).resolve.paths('package') ?? [];
  return CONSUMERS.flatMap((name) => folders.map((folder) => path.join(folder, name)).find(fs.existsSync) ?? []);
}

/**
 * @param {string} folder
 * @returns {Line}
 */
function checkConsumer(folder) {
  try {
    const { name, version } = manifest(folder);
    const { abi, isImported } = identify(folder);
    return [true, `${name} ${version} has the ABI ${abi}${isImported ? ', imported from its headers' : ''}`];
  } catch (error) {
    if (!(error instanceof Problem)) {
      throw error;
    }
    return [false, error.message];
  }
}

/**
 * @param {string} app
 * @returns {Line[]}
 */
function checkSwap(app) {
  const gradle = readCode(app, 'android/settings.gradle', 'android/settings.gradle.kts');
  const podfile = readCode(app, 'ios/Podfile');
  if (gradle === undefined && podfile === undefined) {
    const isOn = /["'`]rggml["'`]/.test(readCode(app, 'app.config.ts', 'app.config.js') + (readCode(app, 'app.json') ?? ''));
    return [[isOn, isOn ? 'Expo: the swap is active from the next prebuild' : 'The swap is off: add "rggml" to Expo\'s plugins']];
  }
  /** @type {Line[]} */
  const lines = [];
  if (gradle !== undefined) {
    const isOn = gradle.includes('rggml.gradle');
    const advice = 'off: add `apply from: "../node_modules/rggml/rggml.gradle"` to android/settings.gradle';
    lines.push([isOn, `Android: the swap is ${isOn ? 'active' : advice}`]);
  }
  if (podfile !== undefined) {
    const isOn = /require.*rggml/.test(podfile);
    const advice = "off: add `require_relative '../node_modules/rggml/rggml'` to ios/Podfile";
    lines.push([isOn, `iOS: the swap is ${isOn ? 'active' : advice}`]);
    for (const pod of isOn ? ['llama-rn', 'whisper-rn'] : []) {
      if (readCode(app, `ios/Pods/Local Podspecs/${pod}.podspec.json`)?.includes('.rggml') === false) {
        lines.push([false, `iOS: the installed ${pod} has the C ggml: run pod install`]);
      }
    }
  }
  return lines;
}

/**
 * @param {string} app
 * @returns {string[]} What Gradle has built.
 */
function findBuilds(app) {
  const outputs = path.join(app, 'android/app/build/outputs');
  const files = fs.existsSync(outputs) ? fs.readdirSync(outputs, { recursive: true, encoding: 'utf8' }) : [];
  return files.filter((file) => /\.(apk|aab)$/.test(file)).map((file) => path.relative('.', path.join(outputs, file)));
}

/**
 * @param {string} build
 * @returns {Promise<Line[]>}
 */
async function checkBuild(build) {
  try {
    const findings = await findGgml(build);
    if (findings.length === 0) {
      return [[false, `${build} holds no ggml`]];
    }
    return findings.map(({ file, builds, hasC }) => (
      [!hasC, `${build}: ${file} holds ${[...builds, ...(hasC ? ['the C ggml'] : [])].join(' and ')}`]
    ));
  } catch (error) {
    return [[false, `${build} cannot be read: ${error instanceof Error ? error.message : error}`]];
  }
}

/**
 * Prints its findings: on `builds` if there are any, and otherwise on the app.
 * @param {string} app
 * @param {string[]} builds
 * @returns {Promise<boolean>} Whether all is well.
 */
async function doctor(app, builds) {
  /** @type {Line[]} */
  const lines = [];
  if (builds.length === 0) {
    const consumers = findConsumers(app);
    lines.push(...consumers.map(checkConsumer));
    if (consumers.length === 0) {
      lines.push([false, `Neither llama.rn nor whisper.rn is installed for ${app}`]);
    }
    lines.push(...checkSwap(app));
  }
  for (const build of builds.length > 0 ? builds : findBuilds(app)) {
    lines.push(...await checkBuild(build));
  }
  lines.forEach(([isWell, text]) => console.log(`${isWell ? 'ok     ' : 'PROBLEM'} ${text}`));
  return lines.every(([isWell]) => isWell);
}

module.exports = { doctor };
