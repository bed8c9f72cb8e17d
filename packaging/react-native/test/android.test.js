// The packages' own Android CMake files, with the hook, on this computer's compiler.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { doctor, fails, input, install, newApp, patch, read, run, upgradeLlama } = require('./app');

const STAND_INS = path.join(__dirname, 'android');
const CHECKOUT = path.join(__dirname, '../../..');
const GPU = 'v8_2_dotprod_i8mm_hexagon_opencl';
const JDK = path.join(run('.', ['sh', '-c', 'readlink -f "$(command -v javac)"']).trim(), '../..');

/** @type {(app: string, consumer: string, ...settings: string[]) => string[]} */
function configure(app, consumer, ...settings) {
  const paths = {
    CMAKE_PROJECT_INCLUDE: `${app}/node_modules/rggml/swap.cmake`, ReactAndroid_DIR: STAND_INS, fbjni_DIR: STAND_INS, JDK,
    REACT_NATIVE: input('REACT_NATIVE'), OUTPUT: `${app}/lib/arm64-v8a`, ANSWER: `${CHECKOUT}/xtask/consumers/c_project/answer.c`,
  };
  return ['cmake', '-G', 'Ninja', '-S', `node_modules/${consumer}/android/src/main`, '-B', consumer,
    ...Object.entries(paths).map(([name, value]) => `-D${name}=${value}`), '-DANDROID_ABI=arm64-v8a',
    '-DCMAKE_BUILD_TYPE=None', '-DREACT_NATIVE_MINOR_VERSION=81', '-DCMAKE_EXPORT_COMPILE_COMMANDS=ON',
    `-DFITTED=${consumer === 'llama.rn' ? `rnllama_${GPU};rnllama_jni_${GPU}` : 'rnwhisper'}`, ...settings];
}

/** @type {(build: string) => string[]} */
function ggmlSources(build) {
  const files = JSON.parse(read(`${build}/compile_commands.json`)).map(({ file }) => file.split(/\/cpp\/|\/ggml\/src\//)[1] ?? '');
  return [...new Set(files.filter((file) => /^gg(ml|uf)/.test(file)).map((file) => file.split('/')[0]))].sort();
}

/** @type {(build: string) => string[]} */
function libraries(build) {
  const targets = run(build, ['ninja', '-t', 'targets', 'all']);
  return [...targets.matchAll(/lib(rn\w+|whisper\w*)\.so: CXX_SHARED/g)].map((match) => match[1]).sort();
}

/** @returns {string} An app in which both packages are configured. */
function swappedApp() {
  const app = newApp('pnpm');
  assert.match(run(app, configure(app, 'llama.rn')), /this build has no Hexagon backend/);
  // This one takes the hook from the checkout, which has no prebuilt library.
  run(app, configure(app, 'whisper.rn', `-DCMAKE_PROJECT_INCLUDE=${CHECKOUT}/packaging/react-native/swap.cmake`,
    `-DRGGML_CARGO_TARGET_DIR=${input('CARGO_TARGET_DIR')}`));
  return app;
}

test('the hook drops the C ggml and the CPU variants, and keeps the backends', () => {
  const app = swappedApp();
  assert.deepEqual(ggmlSources(`${app}/llama.rn`), ['ggml-blas', 'ggml-opencl']);
  assert.deepEqual(ggmlSources(`${app}/whisper.rn`), []);
  assert.deepEqual(libraries(`${app}/llama.rn`), ['rnllama', 'rnllama_jni', `rnllama_jni_${GPU}`, `rnllama_${GPU}`]);
  assert.deepEqual(libraries(`${app}/whisper.rn`), ['rnwhisper']);
});

const skip = input('ALL_CASES') === 'false' && 'it compiles all of llama.rn; see --all-cases';

test('both packages run in one app, each on its own copy and with its own backends', { skip }, () => {
  const app = swappedApp();
  run(app, ['cmake', '--build', 'whisper.rn']);
  run(app, ['cmake', '--build', 'llama.rn', '--parallel', String(os.availableParallelism()), '--target', `rnllama_jni_${GPU}`]);
  const [core, jni, whisper] = [`rnllama_${GPU}`, `rnllama_jni_${GPU}`, 'rnwhisper'].map((name) => `lib/arm64-v8a/lib${name}.so`);
  run(app, ['cc', '-Wall', '-Wextra', '-Werror', `${STAND_INS}/app.c`, '-ldl', '-o', 'app']);
  const output = run(app, ['./app', jni, input('LLAMA_MODEL'), whisper, input('WHISPER_MODEL'), input('SPEECH')]);
  assert.match(output, /^backends: OpenCL BLAS CPU\n.*for llama\.rn-0\.12\.9 .*\n.*Paris.*\n.*for whisper\.rn-0\.7\.4 /m);
  assert.match(output, /Thank you very much for listening/i);

  // One registry: the JSI library calls the core's copy.
  assert.match(run(app, ['nm', '--dynamic', '--undefined-only', jni]), /lm_ggml_backend_dev_count/);
  for (const library of [core, jni, whisper]) {
    const alignments = run(app, ['readelf', '--segments', '--wide', library]).match(/(?<=LOAD .* )0x\w+$/gm);
    assert.deepEqual([...new Set(alignments)], ['0x4000']);
  }
  run(app, ['zip', '-0', '--recurse-paths', 'app.apk', 'lib']);
  assert.deepEqual(run(app, doctor('app.apk')).trim().replace(/rggml [\d.]+/g, 'rggml').split('\n').sort(), [
    `ok      app.apk: ${core} holds rggml for llama.rn-0.12.9`, `ok      app.apk: ${whisper} holds rggml for whisper.rn-0.7.4`,
  ]);
});

test('a release that cannot be imported stops the build, or keeps the C ggml where that is chosen', () => {
  const app = newApp('npm');
  upgradeLlama(app);
  assert.match(fails(app, configure(app, 'llama.rn')), /llama\.rn 9\.0\.0 is not a release that rggml knows, and it cannot be imported[^]*GGML_OP_NOVEL/);
  const fallback = configure(app, 'llama.rn', '-DRGGML_FALLBACK=ON', '-DRNLLAMA_BUILD_FROM_SOURCE=ON');
  assert.match(run(app, fallback), /keeps the C ggml/);
  assert.ok(ggmlSources(`${app}/llama.rn`).includes('ggml.c'));
});

test('an unknown release is imported from its headers', () => {
  const app = newApp('npm');
  upgradeLlama(app, true);
  assert.match(run(app, configure(app, 'llama.rn')), /linking llama\.rn-9\.0\.0/);
  assert.match(run(app, ['ninja', '-C', 'llama.rn', '-t', 'commands']), /RGGML_ABI=.*llama\.rn-9\.0\.0\.toml.*cargo/);
  assert.deepEqual(ggmlSources(`${app}/llama.rn`), ['ggml-blas', 'ggml-opencl']);
  assert.match(fails(app, configure(app, 'llama.rn'), { RGGML_ABI_TOOL: `${app}/absent` }), /install Rust 1\.93 or later/);
});

test('the next llama.rn, whose ggml is under vendor/, is swapped', () => {
  const app = newApp('npm');
  install(app, 'llama.rn', input('NEXT_LLAMA'));
  assert.match(run(app, configure(app, 'llama.rn', '-DFITTED=')), /linking llama\.rn-0\.13\.0-rc\.8/);
  assert.deepEqual(ggmlSources(`${app}/llama.rn`), ['ggml-opencl']);
});

test('the whisper.rn of 2023 is swapped, and keeps each library that its loader may ask for', () => {
  const app = newApp('npm');
  install(app, 'whisper.rn', input('CLASSIC_WHISPER'));
  run(app, configure(app, 'whisper.rn', `-DCMAKE_PROJECT_INCLUDE=${CHECKOUT}/packaging/react-native/swap.cmake`,
    `-DRGGML_CARGO_TARGET_DIR=${input('CARGO_TARGET_DIR')}`, '-DFITTED=whisper', `-DCMAKE_PROJECT_whisper.rn_INCLUDE=${STAND_INS}/ReactAndroidConfig.cmake`));
  assert.deepEqual(ggmlSources(`${app}/whisper.rn`), []);
  assert.deepEqual(libraries(`${app}/whisper.rn`), ['whisper', 'whisper_v8fp16_va']);
  if (!skip) {
    const library = 'lib/arm64-v8a/libwhisper.so';
    run(app, ['cmake', '--build', 'whisper.rn', '--target', 'whisper']);
    run(app, ['cc', '-Wall', '-Wextra', '-Werror', `${STAND_INS}/app.c`, '-ldl', '-o', 'app']);
    assert.match(run(app, ['./app', library, input('WHISPER_MODEL'), input('SPEECH')]), /Thank you very much for listening/i);
    assert.match(run(app, doctor(library)), /holds rggml \S+ for whisper\.rn-0\.4\.0-rc\.8/);
  }
});

test('a patched header stops the build', () => {
  const app = newApp('npm');
  patch(`${app}/node_modules/whisper.rn/cpp/ggml.h`, (text) => text.replace('MAX_SRC            10', 'MAX_SRC 12'));
  assert.match(fails(app, configure(app, 'whisper.rn')), /are not those of whisper\.rn 0\.7\.4/);
});

test('a target with no library says what to install', () => {
  const app = newApp('npm');
  const command = configure(app, 'whisper.rn', '-DRGGML_RUST_TARGET=riscv64-linux-android');
  assert.match(fails(app, command), /run: rustup target add riscv64-linux-android/);
  assert.match(fails(app, command, { RUSTC: `${app}/absent` }), /Install Rust 1\.93 or later/);
});

test('without a prebuilt library, the sources in the package are built', () => {
  const app = newApp('npm');
  fs.rmSync(`${app}/node_modules/rggml/prebuilt`, { recursive: true });
  run(app, configure(app, 'whisper.rn'));
  assert.match(run(app, ['ninja', '-C', 'whisper.rn', '-t', 'commands']), /rggml\/source.*RGGML_ABI=.*whisper\.rn-0\.7\.4\.toml.*cargo/);
  run(`${app}/node_modules/rggml/source`, ['cargo', 'check', '--locked', '--target-dir', `${app}/target`]);
});

test('removing the hook brings the C ggml back', () => {
  const app = newApp('npm');
  run(app, configure(app, 'whisper.rn'));
  run(app, ['cmake', '-UCMAKE_PROJECT_INCLUDE', 'whisper.rn']);
  assert.ok(ggmlSources(`${app}/whisper.rn`).includes('ggml.c'));
  assert.deepEqual(libraries(`${app}/whisper.rn`), ['rnwhisper', 'rnwhisper_v8', 'rnwhisper_v8fp16_va_2']);
});
