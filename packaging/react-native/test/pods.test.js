const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { doctor, fails, input, install, newApp, run, upgradeLlama, withPrograms, write } = require('./app');
const { link } = require('./linker');
const { podInstall } = require('./tools');
const { duplicateOutputs, headerMap, includedHeaders, installed, words } = require('./xcode');

const LINE = "require_relative '../node_modules/rggml/rggml'";

const PODS = [
  { name: 'llama-rn', abi: 'llama.rn-0.12.9', backends: ['metal', 'blas'] },
  { name: 'whisper-rn', abi: 'whisper.rn-0.7.4', backends: ['metal'] },
];

/** @type {(app: string, name: string) => string[]} */
const ggmlSources = (app, name) => installed(app, name).sources.filter((file) => /^cpp\/gg.*\.(c|cpp|m)$/.test(file));

/**
 * A command that compiles an empty file of a pod to assembly.
 * @type {(app: string, name: string, target: string, language?: string) => string[]}
 */
function compile(app, name, target, language = 'c') {
  const flags = words(installed(app, name).spec.compiler_flags, { PODS_ROOT: `${app}/ios/Pods` });
  const strict = ['-Wall', '-Wextra', '-Werror', '-Wno-unused-command-line-argument'];
  return ['clang', `--target=${target}`, '-stdlib=libc++', ...strict, '-x', language, ...flags, '-S', '/dev/null', '-o', '-'];
}

/** @type {(app: string, name: string, language?: string) => string[] | null} */
const registered = (app, name, language) => run(app, compile(app, name, 'arm64-apple-ios13', language)).match(/(?<=_ggml_backend_)\w+(?=_reg@GOTPAGE\n)/g);

test('the line swaps the ggml of both pods, and keeps their backends', () => {
  const app = newApp('pnpm');
  run(app, podInstall(app, LINE));
  for (const { name, abi, backends } of PODS) {
    const { spec } = installed(app, name);
    assert.deepEqual(new Set(ggmlSources(app, name).map((file) => file.split('/')[1])), new Set(backends.map((backend) => `ggml-${backend}`)));
    assert.equal(spec.vendored_frameworks, undefined);
    assert.ok(!JSON.stringify(spec).includes(app), 'Podfile.lock would differ between machines');

    for (const settings of [spec.pod_target_xcconfig, spec.user_target_xcconfig]) {
      const [folder] = words(settings.LIBRARY_SEARCH_PATHS, { PODS_ROOT: `${app}/ios/Pods`, PLATFORM_NAME: 'iphoneos' });
      assert.match(run(app, doctor(`${folder}/lib${spec.libraries[0]}.a`)), new RegExp(`holds rggml \\S+ for ${abi}\n`));
    }
    for (const language of ['c', 'c++', 'objective-c', 'objective-c++']) {
      assert.deepEqual(registered(app, name, language), backends);
    }
    assert.match(fails(app, compile(app, name, 'arm64-apple-tvos13')), /has only iOS/);
  }

  run(app, podInstall(app, ''));
  assert.equal(installed(app, 'llama-rn').spec.vendored_frameworks, 'ios/rnllama.xcframework');
  podInstall(app, LINE);
  assert.match(fails(app, doctor()), /the installed llama-rn has the C ggml: run pod install/);
});

test('each pod finds all its own headers, and none of another pod', () => {
  const app = newApp('npm');
  run(app, podInstall(app, LINE));
  const pods = PODS.map(({ name }) => installed(app, name));
  const map = headerMap(app, pods);
  // The second pod loses each name that both have.
  for (const pod of pods.reverse()) {
    const searched = words(pod.spec.pod_target_xcconfig.USER_HEADER_SEARCH_PATHS, { PODS_ROOT: `${app}/ios/Pods`, PODS_TARGET_SRCROOT: pod.root });
    assert.deepEqual(searched.filter((folder) => !fs.existsSync(folder)), []);
    const headers = includedHeaders(app, pod, map);
    assert.ok(headers.includes(`${pod.root}/cpp/ggml-impl.h`));
    const isOwn = (file) => file.startsWith(pod.root) || file.includes('/.rggml/');
    assert.deepEqual(headers.filter((file) => path.isAbsolute(file) && !isOwn(file)), []);

    const files = fs.readdirSync(pod.root, { recursive: true }).filter((file) => /^(cpp|ios)\//.test(file));
    const missing = headers.filter((file) => !path.isAbsolute(file));
    assert.deepEqual(missing.filter((name) => /^RN\w+Spec\.h$/.test(name) || files.some((file) => file.endsWith(`/${name}`))), []);
    assert.ok(!headers.includes(`${pod.root}/cpp/ggml-cpu/common.h`), 'it is not the common.h that llama.cpp means');
  }
});

test('under use_frameworks! no two headers are copied to one place', () => {
  const app = newApp('npm');
  // As llama.rn's install script leaves it.
  write(`${app}/node_modules/llama.rn/ios/rnllama.xcframework/ios-arm64/rnllama.framework/Headers/llama.h`, '');
  run(app, podInstall(app, LINE));
  PODS.forEach(({ name }) => assert.deepEqual(duplicateOutputs(installed(app, name)), []));
  assert.doesNotMatch(JSON.stringify(installed(app, 'llama-rn').spec), /xcframework/);
});

test('no symbol is defined twice among both pods and our libraries', () => {
  const app = newApp('npm');
  run(app, podInstall(app, LINE));
  const [llama, whisper] = PODS.map(({ name }) => installed(app, name));
  const archives = [llama, whisper].map(({ spec }) => `ios/.rggml/iphoneos/lib${spec.libraries[0]}.a`);
  run(app, link(app, [llama, whisper], archives));

  // The same link refuses a source of ggml that was left in, and two pods that share a class.
  const unswapped = { ...whisper, sources: ['cpp/ggml-alloc.c'] };
  assert.match(fails(app, link(app, [unswapped], archives)), /duplicate symbol '_wsp_ggml_gallocr_new'/);
  const twins = [whisper, { ...whisper, spec: { name: 'twin' } }];
  assert.match(fails(app, link(app, twins, [])), /duplicate symbol '_OBJC_CLASS_\$_RNWhisper'/);
});

test('RGGML_BLAS=0 leaves the BLAS backend out, and only a change has the pod compiled again', () => {
  const app = newApp('npm');
  const written = (line) => {
    run(app, podInstall(app, line));
    return fs.statSync(`${app}/ios/.rggml/lm_ggml-prelude.h`).mtimeMs;
  };
  assert.equal(written(LINE), written(LINE));
  written(`ENV['RGGML_BLAS'] = '0'\n${LINE}`);
  assert.deepEqual(registered(app, 'llama-rn'), ['metal']);
  assert.match(fails(app, podInstall(app, LINE), { RGGML_BLAS: 'off' }), /RGGML_BLAS must be 0 or 1, not "off"/);
});

test('the whisper.rn of 2023 keeps only its Metal backend', () => {
  const app = newApp('npm');
  install(app, 'whisper.rn', input('CLASSIC_WHISPER'));
  // The package has no library for this release, and one of another stands in for what Rust would build.
  run(`${app}/node_modules/rggml/prebuilt`, ['cp', '--archive', 'whisper.rn-0.7.4', 'whisper.rn-0.4.0-rc.8']);
  run(app, podInstall(app, LINE));
  assert.deepEqual(ggmlSources(app, 'whisper-rn'), ['cpp/ggml-metal.m']);
});

test('a release that cannot be imported stops pod install, or keeps its framework where that is chosen', () => {
  const app = newApp('npm');
  upgradeLlama(app);
  assert.match(fails(app, podInstall(app, LINE)), /llama\.rn 9\.0\.0 is not a release [^]*RGGML_FALLBACK/);
  assert.match(run(app, podInstall(app, LINE), { RGGML_FALLBACK: '1' }), /keeps the C ggml/);
  assert.equal(installed(app, 'llama-rn').spec.vendored_frameworks, 'ios/rnllama.xcframework');
  assert.deepEqual(installed(app, 'whisper-rn').spec.libraries, ['wsp_ggml']);
});

test('with no prebuilt library and no Rust, it says what to install', () => {
  const app = newApp('npm');
  fs.rmSync(`${app}/node_modules/rggml/prebuilt`, { recursive: true });
  assert.match(fails(app, podInstall(app, LINE)), /Install Rust .* rustup target add aarch64-apple-ios\s/);
});

test('pod install and the compiler name a missing simulator, and both simulators share a library', () => {
  const app = newApp('npm');
  assert.match(run(app, podInstall(app, LINE)), /llama\.rn-0\.12\.9 cannot be built for the arm64 simulator: .* target add aarch64-apple-ios-sim/);
  const simulators = { 'aarch64-apple-ios-sim': 'arm64-apple-ios14-simulator', 'x86_64-apple-ios': 'x86_64-apple-ios14-simulator' };
  const { spec } = installed(app, 'llama-rn');
  for (const [rustTarget, target] of Object.entries(simulators)) {
    assert.match(fails(app, compile(app, 'llama-rn', target)), new RegExp(`target add ${rustTarget}; then run pod install`));
    const folder = `${app}/node_modules/rggml/prebuilt/llama.rn-0.12.9/${rustTarget}`;
    write(`${folder}/a.c`, 'int a;');
    run(folder, ['clang', `--target=${target}`, '-c', 'a.c']);
    run(folder, ['llvm-ar', 'rcs', 'liblm_ggml.a', 'a.o']);
  }

  assert.doesNotMatch(run(app, podInstall(app, LINE)), /llama\.rn-0\.12\.9 cannot/);
  Object.values(simulators).forEach((target) => run(app, compile(app, 'llama-rn', target)));
  const architectures = run(app, ['xcrun', 'lipo', '-archs', 'ios/.rggml/iphonesimulator/liblm_ggml.a'], withPrograms('xcode'));
  assert.deepEqual(architectures.trim().split(' ').sort(), ['arm64', 'x86_64']);
  assert.deepEqual(installed(app, 'llama-rn').spec, spec, 'Podfile.lock would differ between machines');
});

test('a slice that is built from source has only the exports and its personality routine global', () => {
  const app = newApp('npm');
  fs.rmSync(`${app}/node_modules/rggml/prebuilt/llama.rn-0.12.9`, { recursive: true });
  run(app, podInstall(app, LINE, { ...withPrograms('xcode', 'tiny-rust'), RUSTC: path.join(input('IOS_CARGO'), '../rustc') }));
  const symbols = run(app, ['llvm-nm', 'ios/.rggml/iphoneos/liblm_ggml.a']);
  assert.match(symbols.match(/(?<= [A-TV-Z] ).*/g)?.join(' ') ?? '', /^_lm_ggml_init _rggml_personality_[0-9a-f]{32}$/);
  assert.doesNotMatch(symbols, / _rust_eh_personality/);
});
