// What a package's own Android build does, and what it needs when it is built from source.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { Problem, manifest } = require('./release');

/** @type {Record<string, string>} Rust's name for each ABI. */
const TARGETS = {
  'arm64-v8a': 'aarch64-linux-android',
  'armeabi-v7a': 'armv7-linux-androideabi',
  x86: 'i686-linux-android',
  x86_64: 'x86_64-linux-android',
};

/** The commands that start Python 3. The last is the launcher of Windows. */
const PYTHONS = [['python3'], ['python'], ['py', '-3']];

/**
 * @param {string} folder
 * @param {RegExp} name Of the files to read, at any depth.
 * @param {string} text
 * @returns {boolean}
 */
function mentions(folder, name, text) {
  return fs.readdirSync(folder, { withFileTypes: true }).some((entry) => {
    const inner = path.join(folder, entry.name);
    return entry.isDirectory() ? mentions(inner, name, text) : name.test(entry.name) && fs.readFileSync(inner, 'utf8').includes(text);
  });
}

/** @type {(consumer: string) => string} */
const buildScript = (consumer) => fs.readFileSync(path.join(consumer, 'android/build.gradle'), 'utf8');

/**
 * Older loaders pick one library for the CPU, and crash if it is not there.
 * @param {string} consumer
 * @returns {boolean} Whether the package's Java goes on to the next library when one is missing.
 */
function skipsMissing(consumer) {
  return mentions(path.join(consumer, 'android/src/main/java'), /\.(java|kt)$/, 'tryLoadLibrary(');
}

/**
 * Throws if the package's build from source needs Python, as llama.rn's does to embed its OpenCL kernels, and there is none.
 * @param {string} consumer
 * @returns {void}
 */
function requirePython(consumer) {
  /** @type {(command: string[]) => boolean} */
  const isPython3 = ([program, ...words]) => /^Python 3/.test(spawnSync(program, [...words, '--version'], { encoding: 'utf8' }).stdout);
  if (mentions(path.join(consumer, 'android/src/main'), /^CMakeLists\.txt$/, 'find_package(Python3 REQUIRED') && !PYTHONS.some(isPython3)) {
    throw new Problem(`rggml has ${manifest(consumer).name} built from source, which needs Python 3. Install it, and put it on the PATH.`);
  }
}

/**
 * @param {string} consumer
 * @param {string[]} wanted The app's ABIs.
 * @returns {string[]} Those that the package builds. llama.rn leaves out the 32-bit ones.
 */
function builtAbis(consumer, wanted) {
  return wanted.filter((abi) => !buildScript(consumer).includes(`it != "${abi}"`));
}

/**
 * @param {string} consumer
 * @returns {string[] | undefined} The parts of Hexagon's SDK that its build looks for in vain, if it has that backend.
 */
function missingHexagonParts(consumer) {
  const [sdk, tools] = ['HEXAGON_SDK_ROOT', 'HEXAGON_TOOLS_ROOT'].map((variable) => {
    const inHome = buildScript(consumer).match(new RegExp(`getenv\\('${variable}'\\) \\?: "\\$\\{homeDir\\}(.*)"`))?.[1];
    return inHome && (process.env[variable] || path.join(os.homedir(), inHome));
  });
  if (!sdk || !tools) {
    return undefined;
  }
  return [path.join(sdk, 'ipc/fastrpc/remote/ship/android_aarch64/libcdsprpc.so'), tools].filter((part) => !fs.existsSync(part));
}

module.exports = { TARGETS, builtAbis, missingHexagonParts, requirePython, skipsMissing };
