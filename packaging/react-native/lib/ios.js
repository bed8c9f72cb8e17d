// Gathers the static libraries that a pod links: one for devices, and one for the simulator.

const { execFileSync, spawnSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { Problem, problemOf } = require('./release');
const rust = require('./rust');

/**
 * @typedef {object} Slice
 * @property {string} name For a message.
 * @property {'iphoneos' | 'iphonesimulator'} platform Xcode's PLATFORM_NAME.
 * @property {string} arch
 * @property {string} oldest The oldest iOS that runs it.
 * @property {string} target Rust's name.
 */

/** @type {Slice[]} */
const SLICES = [
  { name: 'iOS devices', platform: 'iphoneos', arch: 'arm64', oldest: '13.0', target: 'aarch64-apple-ios' },
  { name: 'the arm64 simulator', platform: 'iphonesimulator', arch: 'arm64', oldest: '14.0', target: 'aarch64-apple-ios-sim' },
  { name: 'the x86_64 simulator', platform: 'iphonesimulator', arch: 'x86_64', oldest: '13.0', target: 'x86_64-apple-ios' },
];

/** @typedef {import('./release').Release} Release */

/** @type {(...words: string[]) => string} */
const xcrun = (...words) => execFileSync('xcrun', words, { encoding: 'utf8', maxBuffer: Infinity, stdio: 'pipe' });

/** @returns {void} */
function requireXcode() {
  if (spawnSync('xcrun', ['--find', 'lipo']).status !== 0) {
    throw new Problem('Xcode was not found. Install it, and select it with xcode-select.');
  }
}

/**
 * @param {string | undefined} setting The value of RGGML_BLAS.
 * @returns {boolean} Whether the package's BLAS backend is registered, if it has one.
 */
function keepsBlas(setting = '1') {
  if (setting !== '0' && setting !== '1') {
    throw new RangeError(`RGGML_BLAS must be 0 or 1, not ${JSON.stringify(setting)}`);
  }
  return setting === '1';
}

/**
 * Leaves only the exports global. These are the steps of `cmake/SealMachO.cmake`, for a Mac that has no CMake.
 * @param {string} unsealed Cargo's static library.
 * @param {Slice} slice
 * @returns {string} The sealed one, beside it.
 */
function seal(unsealed, { platform, arch, oldest }) {
  const [stripped, list, object, sealed] = ['stripped.a', 'exports.txt', 'rggml.o', 'sealed.a'].map((name) => path.join(path.dirname(unsealed), name));
  const personality = `_rust_eh_personality=_rggml_personality_${createHash('md5').update(fs.readFileSync(unsealed)).digest('hex')}`;
  execFileSync(rust.objcopy(), ['--strip-debug', '--remove-section=__LLVM,__bitcode', '--remove-section=__LLVM,__cmdline',
    '--redefine-sym', personality, unsealed, stripped]);
  const names = xcrun('nm', '--extern-only', '--defined-only', stripped).match(/(?<= )_[a-z]\w*$/gm) ?? [];
  fs.writeFileSync(list, names.filter((name) => /(ggml|gguf|quantize|iq[23]xs)_/.test(name) && !name.endsWith('_variadic')).join('\n'));
  xcrun('ld', '-r', '-Z', '-arch', arch, '-platform_version', platform === 'iphoneos' ? 'ios' : 'ios-simulator', oldest, oldest,
    '-exported_symbols_list', list, stripped, '-o', object);
  fs.rmSync(sealed, { force: true });
  xcrun('ar', 'rcs', sealed, object);
  return sealed;
}

/**
 * Writes `PLATFORM/libNAME.a` under `folder`, with each slice that is prebuilt or can be built. Throws if none is.
 * @param {Release} release
 * @param {string} folder
 * @returns {{slice: Slice, problem: string}[]} The slices that it lacks.
 */
function gather(release, folder) {
  requireXcode();
  const slices = SLICES.map((slice) => ({ slice, problem: problemOf(() => rust.requireLibrary(release, slice.target)) }));
  const missing = slices.filter(({ problem }) => problem);
  if (missing.length === slices.length) {
    throw new Problem(missing.map(({ problem }) => problem).join('\n'));
  }
  for (const platform of new Set(SLICES.map((slice) => slice.platform))) {
    const inputs = slices.filter(({ slice, problem }) => slice.platform === platform && !problem)
      .map(({ slice }) => rust.requireLibrary(release, slice.target) ?? seal(rust.build(release, slice.target, path.join(folder, 'cargo')), slice));
    const library = path.join(folder, platform, `lib${release.library}.a`);
    fs.mkdirSync(path.dirname(library), { recursive: true });
    fs.rmSync(library, { force: true });
    if (inputs.length > 0) {
      xcrun('lipo', '-create', ...inputs, '-output', library);
    }
  }
  return missing;
}

/**
 * @param {{slice: Slice, problem: string}[]} missing
 * @returns {string} C code that stops a build for a platform that has no library, with the reason, before it gets to link.
 */
function platformChecks(missing) {
  /** @type {(condition: string, message: string) => string} */
  const error = (condition, message) => `#if ${condition}\n#error ${JSON.stringify(message)}\n#endif\n`;
  const others = error('!__is_target_os(ios) || __is_target_environment(macabi)',
    "Of Apple's platforms, rggml's npm package has only iOS. Remove its line from the Podfile.");
  return others + missing.map(({ slice: { platform, arch }, problem }) => error(
    `defined(__${arch}__) && ${platform === 'iphoneos' ? '!' : ''}__is_target_environment(simulator)`,
    `${problem}; then run pod install`,
  )).join('');
}

module.exports = { SLICES, gather, keepsBlas, platformChecks, requireXcode };
