// Tells the build hooks, as JSON, how to swap the ggml of one package. `problem` says why they cannot, if so.
//
//   node plan.js PACKAGE                     only checks the release
//   node plan.js PACKAGE FOLDER RUST_TARGET  for CMake
//   node plan.js PACKAGE FOLDER ios          for CocoaPods
//
// What the build needs is written into FOLDER.

const fs = require('node:fs');
const path = require('node:path');
const { registration } = require('./backends');
const { HOME, Problem, ggmlFolders, identify } = require('./release');
const rust = require('./rust');
const xcframework = require('./xcframework');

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

/**
 * Older loaders pick one library for the CPU, and crash if it is not there.
 * @param {string} consumer
 * @returns {boolean} Whether the package's Java goes on to the next library when one is missing.
 */
function skipsMissing(consumer) {
  /** @type {(folder: string) => boolean} */
  const isIn = (folder) => fs.readdirSync(folder, { withFileTypes: true }).some((entry) => {
    const inner = path.join(folder, entry.name);
    return entry.isDirectory() ? isIn(inner) : fs.readFileSync(inner, 'utf8').includes('tryLoadLibrary(');
  });
  return isIn(path.join(consumer, 'android/src/main/java'));
}

/** @typedef {import('./release').Release} Release */

/**
 * @param {Release} release
 * @param {string} target
 * @returns {{prebuilt: string}} An empty path has CMake build the library.
 */
function forCMake({ abi, library }, target) {
  const prebuilt = path.join(HOME, 'prebuilt', abi, target, `lib${library}.a`);
  if (fs.existsSync(prebuilt)) {
    return { prebuilt };
  }
  rust.requireTarget(target);
  return { prebuilt: '' };
}

/**
 * @param {Release} release
 * @param {string} folder
 * @returns {{slices: Record<string, string>}}
 */
function forPods(release, folder) {
  const { abi, library } = release;
  const [prebuilt, copy] = [path.join(HOME, 'prebuilt', abi), folder].map((home) => path.join(home, `${library}.xcframework`));
  if (fs.existsSync(prebuilt)) {
    fs.rmSync(copy, { recursive: true, force: true });
    fs.cpSync(prebuilt, copy, { recursive: true });
  } else {
    xcframework.TARGETS.forEach(rust.requireTarget);
    const built = xcframework.TARGETS.map((target) => [target, rust.build(release, target, path.join(folder, 'cargo'))]);
    xcframework.write(copy, Object.fromEntries(built));
  }
  fs.writeFileSync(path.join(folder, '.gitignore'), '*\n');
  return { slices: xcframework.slices(copy) };
}

/**
 * @param {string[]} words The command line.
 * @returns {object}
 */
function plan([consumer, folder, target]) {
  const release = identify(consumer);
  if (!folder) {
    return release;
  }
  fs.mkdirSync(folder, { recursive: true });
  const libraries = target === 'ios' ? forPods(release, folder) : { ...forCMake(release, target), skipsMissing: skipsMissing(consumer) };
  return { ...release, ...libraries, replaced: replacedIn(consumer), registration: registration(release) };
}

try {
  console.log(JSON.stringify({ problem: '', ...plan(process.argv.slice(2)) }));
} catch (error) {
  if (!(error instanceof Problem)) {
    throw error;
  }
  console.log(JSON.stringify({ problem: error.message }));
}
