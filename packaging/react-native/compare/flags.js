// The compiler options of the C ggml.

const { readIfPresent } = require('./app');
const { Problem } = require('../lib/release');

/**
 * What /proc/cpuinfo calls each extension of `-march`.
 * @type {Record<string, string>}
 */
const FEATURES = { dotprod: 'asimddp', fp16: 'fphp', i8mm: 'i8mm' };

/**
 * @param {string} march Such as `armv8.2-a+dotprod`.
 * @returns {string[]} The features for which the packages' loaders pick it.
 */
function needs(march) {
  const [base, ...extensions] = march.split('+');
  return base === 'armv8.2-a' && extensions.length === 0 ? ['fphp'] : extensions.map((name) => FEATURES[name] ?? name);
}

/**
 * The packages build a library for each kind of CPU, and load the best that the phone can run.
 * @param {import('./app').Consumer} consumer
 * @param {string} abi `arm64-v8a` or `x86_64`.
 * @param {string[]} features From /proc/cpuinfo.
 * @returns {string[]} That library's options for the optimiser and the CPU, from the package's own CMake files.
 */
function phoneFlags({ folder, title }, abi, features) {
  const files = ['android/src/main/rnllama/CMakeLists.txt', 'android/src/main/CMakeLists.txt'];
  const script = (files.map((file) => readIfPresent(folder, file)).find(Boolean) ?? '').replace(/#.*/g, '');

  const family = abi === 'x86_64' ? 'x86-64' : 'armv';
  const variants = [...script.matchAll(/build_\w*library\([^)]*?"(-march=([^";]+)[^"]*)"/g)]
    .map(([, flags, march]) => ({ flags: flags.split(';'), march }))
    .filter(({ march }) => march.startsWith(family) && needs(march).every((feature) => features.includes(feature)));
  /** @type {(variant: {march: string}) => number} */
  const rank = ({ march }) => march.split('+').length + needs(march).length;
  const [best] = variants.sort((one, other) => rank(other) - rank(one));
  if (!best) {
    throw new Problem(`The CMake files of ${title} name no library for this ${abi} CPU.`);
  }
  const common = [...script.matchAll(/target_compile_options\(([^)]*)\)/g)].flatMap(([, words]) => words.split(/\s+/));
  return [...best.flags, ...new Set(common.filter((word) => /^-[Of]/.test(word)))];
}

/**
 * The packages have no build for a computer, so the C ggml gets all that this CPU has.
 * @returns {string[]}
 */
function hostFlags() {
  // As in llama.rn's podspec: Apple's CPUs cannot run ggml's SVE code.
  const apple = process.platform === 'darwin' ? ['-U__ARM_FEATURE_SVE', '-U__ARM_FEATURE_SME'] : [];
  return ['-O3', ...(process.arch === 'arm64' ? ['-mcpu=native', ...apple] : ['-march=native'])];
}

module.exports = { hostFlags, phoneFlags };
