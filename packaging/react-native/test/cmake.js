// Configures and builds the packages' own Android CMake projects, with this computer's compiler.

const path = require('node:path');
const { input, run, write } = require('./app');

const STAND_INS = path.join(__dirname, 'android');
const CHECKOUT = path.join(__dirname, '../../..');
const GPU = 'v8_2_dotprod_i8mm_hexagon_opencl';
const JDK = path.join(run('.', ['sh', '-c', 'readlink -f "$(command -v javac)"']).trim(), '../..');

const skip = input('ALL_CASES') === 'false' && 'it compiles a whole package; see --all-cases';

/** @type {(app: string, consumer: string, ...settings: string[]) => string[]} */
function configure(app, consumer, ...settings) {
  // As the Android plugin asks for the list of targets.
  write(`${app}/${consumer}/.cmake/api/v1/query/codemodel-v2`, '');
  const paths = {
    CMAKE_PROJECT_INCLUDE: `${app}/node_modules/rggml/swap.cmake`, ReactAndroid_DIR: STAND_INS, fbjni_DIR: STAND_INS, JDK,
    REACT_NATIVE: input('REACT_NATIVE'), OUTPUT: `${app}/lib/arm64-v8a`, ANSWER: `${CHECKOUT}/xtask/consumers/c_project/answer.c`,
  };
  return ['cmake', '-G', 'Ninja', '-S', `node_modules/${consumer}/android/src/main`, '-B', consumer,
    ...Object.entries(paths).map(([name, value]) => `-D${name}=${value}`), '-DANDROID_ABI=arm64-v8a',
    '-DCMAKE_BUILD_TYPE=None', '-DREACT_NATIVE_MINOR_VERSION=81', '-DCMAKE_EXPORT_COMPILE_COMMANDS=ON',
    `-DFITTED=${consumer === 'llama.rn' ? `rnllama_${GPU};rnllama_jni_${GPU}` : 'rnwhisper'}`, ...settings];
}

/**
 * @param {string} app In which whisper.rn is configured.
 * @param {string} target
 * @returns {string} What a program prints that loads the library and transcribes speech.
 */
function buildWhisper(app, target) {
  run(app, ['cmake', '--build', 'whisper.rn', '--target', target]);
  run(app, ['cc', '-Wall', '-Wextra', '-Werror', `${STAND_INS}/app.c`, '-ldl', '-o', 'app']);
  return run(app, ['./app', `lib/arm64-v8a/lib${target}.so`, input('WHISPER_MODEL'), input('SPEECH')]);
}

module.exports = { CHECKOUT, GPU, STAND_INS, buildWhisper, configure, skip };
