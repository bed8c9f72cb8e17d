// Tells the build hooks, as JSON, how to swap the ggml of one package. `problem` says why they cannot, if so.
//
//   node plan.js PACKAGE                     for Gradle: only checks the release and the tools
//   node plan.js PACKAGE FOLDER RUST_TARGET  for CMake
//   node plan.js PACKAGE FOLDER ios          for CocoaPods
//
// What the build needs is written into FOLDER.

const fs = require('node:fs');
const path = require('node:path');
const android = require('./android');
const { registration } = require('./backends');
const ios = require('./ios');
const { Problem, ggmlFolders, identify } = require('./release');
const rust = require('./rust');

/** ggml's core and its CPU backend. Some releases keep the backend's files beside the core's. */
const REPLACED = /^(ggml(-(alloc|backend|cpu|opt|quants|threading)[\w-]*)?|gguf|(bin|un)ary-ops|ops|sgemm|vec)\.(c|cpp)$/;

/**
 * @param {string} consumer
 * @returns {{files: string[], folder: string}} The sources that rggml stands in for, from the package's folder.
 */
function replacedIn(consumer) {
  const [home] = ggmlFolders(consumer);
  const files = fs.readdirSync(path.join(consumer, home)).filter((name) => REPLACED.test(name)).sort();
  return { files: files.map((name) => `${home}/${name}`), folder: `${home}/ggml-cpu` };
}

/** @typedef {import('./release').Release} Release */

/**
 * @param {string} consumer
 * @param {Release} release
 * @param {string} target
 * @returns {object} An empty `prebuilt` has CMake build the library.
 */
function forCMake(consumer, release, target) {
  android.requirePython(consumer);
  const prebuilt = rust.requireLibrary(release, target) ?? '';
  return { prebuilt, skipsMissing: android.skipsMissing(consumer), registration: registration(release) };
}

/**
 * @param {Release} release
 * @param {string} folder
 * @returns {{header: string, warnings: string[]}} The header goes in front of each of the pod's files.
 */
function forPods(release, folder) {
  const backends = registration(release, ios.keepsBlas(process.env.RGGML_BLAS));
  fs.writeFileSync(path.join(folder, '.gitignore'), '*\n');
  const missing = ios.gather(release, folder);
  const warnings = missing.map(({ slice, problem }) => `${release.abi} cannot be built for ${slice.name}: ${problem}`);
  return { header: backends + ios.platformChecks(missing), warnings };
}

/**
 * @param {string[]} words The command line.
 * @returns {object}
 */
function plan([consumer, folder, target]) {
  const release = identify(consumer);
  if (!folder) {
    android.requirePython(consumer);
    return release;
  }
  fs.mkdirSync(folder, { recursive: true });
  const forTool = target === 'ios' ? forPods(release, folder) : forCMake(consumer, release, target);
  return { ...release, ...forTool, replaced: replacedIn(consumer) };
}

/**
 * Prints only ASCII. On Windows, Gradle and CMake before 3.31 read our output in the system's code page, which would
 * garble a path such as C:/Users/José.
 * @param {object} answer
 * @returns {void}
 */
function print(answer) {
  console.log(JSON.stringify(answer).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`));
}

try {
  print({ problem: '', ...plan(process.argv.slice(2)) });
} catch (error) {
  if (error instanceof Problem) {
    print({ problem: error.message });
  } else {
    console.error(`rggml: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
}
