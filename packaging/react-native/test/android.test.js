// The packages' own Android CMake files, with the hook, on this computer's compiler.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const { test } = require('node:test');
const { doctor, fails, input, install, newApp, patch, read, run, upgradeLlama, withPrograms, write } = require('./app');
const { CHECKOUT, GPU, STAND_INS, buildWhisper, configure, skip } = require('./cmake');

/** @type {(build: string) => string[]} */
function ggmlSources(build) {
  const files = JSON.parse(read(`${build}/compile_commands.json`)).map(({ file }) => file.split(/\/cpp\/|\/ggml\/src\//)[1] ?? '');
  return [...new Set(files.filter((file) => /^gg(ml|uf)/.test(file)).map((file) => file.split('/')[0]))].sort();
}

/**
 * The Android plugin reads CMake's file API, and builds each target whose file ends in .so, even one excluded from `all`.
 * @type {(build: string) => string[]}
 */
function libraries(build) {
  const reply = `${build}/.cmake/api/v1/reply`;
  const targets = fs.readdirSync(reply).filter((name) => name.startsWith('target-')).map((name) => JSON.parse(read(`${reply}/${name}`)));
  assert.deepEqual(targets.filter(({ artifacts = [] }) => artifacts.length > 1), [], 'the plugin refuses a target with two outputs');
  return targets.filter(({ artifacts }) => artifacts?.[0].path.endsWith('.so')).map(({ name }) => name).sort();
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
  assert.match(fails(app, configure(app, 'llama.rn')), /llama\.rn 9\.0\.0 is not a release that rggml knows, and it cannot be imported[^]*ggml_tensor\.novel/);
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
    assert.match(buildWhisper(app, 'whisper'), /Thank you very much for listening/i);
    assert.match(run(app, doctor('lib/arm64-v8a/libwhisper.so')), /holds rggml \S+ for whisper\.rn-0\.4\.0-rc\.8/);
  }
});

test('a patched header stops the build', () => {
  const app = newApp('npm');
  patch(`${app}/node_modules/whisper.rn/cpp/ggml.h`, (text) => text.replace('MAX_SRC            10', 'MAX_SRC 12'));
  assert.match(fails(app, configure(app, 'whisper.rn')), /are not those of whisper\.rn 0\.7\.4/);
});

test('armeabi-v7a is swapped too, and needs no library for NEON', () => {
  const app = newApp('npm');
  run(app, configure(app, 'whisper.rn', '-DANDROID_ABI=armeabi-v7a'));
  assert.deepEqual(ggmlSources(`${app}/whisper.rn`), []);
  assert.deepEqual(libraries(`${app}/whisper.rn`), ['rnwhisper']);
});

test('llama.rn asks for Python before anything is built, and whisper.rn needs none', () => {
  const app = newApp('npm');
  assert.match(fails(app, configure(app, 'llama.rn'), withPrograms('no-python')), /llama\.rn built from source, which needs Python 3/);
  assert.match(run(app, configure(app, 'whisper.rn'), withPrograms('no-python')), /linking whisper\.rn-0\.7\.4/);
});

test('a target with no library says what to install', () => {
  const app = newApp('npm');
  const command = configure(app, 'whisper.rn', '-DRGGML_RUST_TARGET=riscv64-linux-android');
  assert.match(fails(app, command), /run: rustup target add riscv64-linux-android/);
  assert.match(fails(app, command, { RUSTC: `${app}/absent` }), /Install Rust 1\.93 or later/);
  write(`${app}/old-rustc`, '#!/bin/sh\necho rustc 1.80.1');
  fs.chmodSync(`${app}/old-rustc`, 0o755);
  assert.match(fails(app, command, { RUSTC: `${app}/old-rustc` }), /Rust 1\.80 is too old to build it\. +Run: rustup update/);
});

test('without a prebuilt library, the sources in the package are built', () => {
  const app = newApp('npm');
  fs.rmSync(`${app}/node_modules/rggml/prebuilt`, { recursive: true });
  run(app, configure(app, 'whisper.rn'));
  assert.match(run(app, ['ninja', '-C', 'whisper.rn', '-t', 'commands']), /rggml\/source.*RGGML_ABI=.*whisper\.rn-0\.7\.4\.toml.*cargo/);
  const check = skip ? ['metadata', '--no-deps', '--format-version=1'] : ['check', '--target-dir', `${app}/target`];
  run(`${app}/node_modules/rggml/source`, ['cargo', ...check, '--locked']);
});

test('the plan reads the same in any code page', () => {
  const app = newApp('npm');
  const text = run(app, ['node', 'node_modules/rggml/lib/plan.js', 'node_modules/whisper.rn', 'plan', 'aarch64-linux-android']);
  assert.match(text, /^[ -~]+\n$/);
  assert.match(JSON.parse(text).prebuilt, /José/);
});

test("a relative RGGML_CACHE is in the app's folder", () => {
  const app = newApp('npm');
  upgradeLlama(app, true);
  const { file } = JSON.parse(run(app, ['node', 'node_modules/rggml/lib/plan.js', 'node_modules/llama.rn'], { RGGML_CACHE: 'cache' }));
  assert.ok(file.startsWith(`${fs.realpathSync(app)}/cache/`), file);
});

test('a build folder outlives the Node that configured it', () => {
  const app = newApp('npm');
  fs.mkdirSync(`${app}/shell`);
  fs.symlinkSync(process.execPath, `${app}/shell/node`);
  run(app, configure(app, 'whisper.rn'), { PATH: `${app}/shell:${process.env.PATH}` });
  fs.rmSync(`${app}/shell`, { recursive: true });
  assert.match(run(app, ['cmake', 'whisper.rn']), /linking whisper\.rn-0\.7\.4/);
});

test('removing the hook brings the C ggml back', () => {
  const app = newApp('npm');
  run(app, configure(app, 'whisper.rn'));
  run(app, ['cmake', '-UCMAKE_PROJECT_INCLUDE', 'whisper.rn']);
  assert.ok(ggmlSources(`${app}/whisper.rn`).includes('ggml.c'));
  assert.deepEqual(libraries(`${app}/whisper.rn`), ['rnwhisper', 'rnwhisper_v8', 'rnwhisper_v8fp16_va_2']);
});
