const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { doctor, fails, input, install, newApp, read, run, upgradeLlama, write } = require('./app');
const { podInstall } = require('./tools');

const LINE = "require_relative '../node_modules/rggml/rggml'";

/** @type {(app: string, pod: string) => Record<string, any>} */
const installed = (app, pod) => JSON.parse(read(`${app}/ios/Pods/Local Podspecs/${pod}.podspec.json`));

/** @type {(text: string, settings: Record<string, string>) => string} */
function expand(text, settings) {
  const expanded = text.replace(/\$\((\w+)\)/g, (_, name) => settings[name] ?? '');
  return expanded === text ? text : expand(expanded, settings);
}

const PODS = [
  { pod: 'llama-rn', abi: 'llama.rn-0.12.9', prefix: 'lm_', backends: ['metal', 'blas'] },
  { pod: 'whisper-rn', abi: 'whisper.rn-0.7.4', prefix: 'wsp_', backends: ['metal'] },
];

test('the line swaps the ggml of both pods, and keeps their backends', () => {
  const app = newApp('pnpm');
  run(app, podInstall(app, LINE));
  for (const { pod, abi, prefix, backends } of PODS) {
    const spec = installed(app, pod);
    const compiled = read(`${app}/ios/Pods/${pod}.sources`).split('\n').filter((file) => /^cpp\/gg.*\.(c|cpp|m)$/.test(file));
    assert.deepEqual(new Set(compiled.map((file) => file.split('/')[1])), new Set(backends.map((name) => `ggml-${name}`)));
    assert.equal(spec.vendored_frameworks, undefined);
    assert.ok(!JSON.stringify(spec).includes(app), 'Podfile.lock would differ between machines');

    const xcode = { PODS_ROOT: `${app}/ios/Pods`, PLATFORM_NAME: 'iphoneos' };
    for (const settings of [spec.pod_target_xcconfig, spec.user_target_xcconfig]) {
      const folder = JSON.parse(expand(settings.LIBRARY_SEARCH_PATHS, { ...settings, ...xcode }));
      assert.match(run(app, doctor(`${folder}/lib${spec.libraries[0]}.a`)), new RegExp(`holds rggml \\S+ for ${abi}\n`));
    }
    for (const language of ['c', 'c++', 'objective-c', 'objective-c++']) {
      const compile = `clang --target=arm64-apple-ios13 -stdlib=libc++ -Wall -Wextra -Werror -Wno-unused-command-line-argument -x ${language}`;
      const assembly = run(app, ['sh', '-c', `${compile} ${expand(spec.compiler_flags, xcode)} -S /dev/null -o -`]);
      assert.deepEqual(assembly.match(new RegExp(`(?<=_${prefix}ggml_backend_)\\w+(?=_reg@GOTPAGE\n)`, 'g')), backends);
    }
    assert.match(fails(app, ['sh', '-c', `clang --target=arm64-apple-tvos13 ${expand(spec.compiler_flags, xcode)} -E -xc /dev/null`]), /has only iOS/);
  }

  run(app, podInstall(app, ''));
  assert.equal(installed(app, 'llama-rn').vendored_frameworks, 'ios/rnllama.xcframework');
  podInstall(app, LINE);
  assert.match(fails(app, doctor()), /the installed llama-rn has the C ggml: run pod install/);
});

test('the whisper.rn of 2023 keeps only its Metal backend', () => {
  const app = newApp('npm');
  install(app, 'whisper.rn', input('CLASSIC_WHISPER'));
  // The package has no library for this release, and one of another stands in for what Rust would build.
  run(`${app}/node_modules/rggml/prebuilt`, ['cp', '--archive', 'whisper.rn-0.7.4', 'whisper.rn-0.4.0-rc.8']);
  run(app, podInstall(app, LINE));
  const compiled = read(`${app}/ios/Pods/whisper-rn.sources`).split('\n').filter((file) => /^cpp\/gg.*\.(c|cpp|m)$/.test(file));
  assert.deepEqual(compiled, ['cpp/ggml-metal.m']);
});

test('a release that cannot be imported stops pod install, or keeps its framework where that is chosen', () => {
  const app = newApp('npm');
  upgradeLlama(app);
  assert.match(fails(app, podInstall(app, LINE)), /llama\.rn 9\.0\.0 is not a release [^]*RGGML_FALLBACK/);
  assert.match(run(app, podInstall(app, LINE), { RGGML_FALLBACK: '1' }), /keeps the C ggml/);
  assert.equal(installed(app, 'llama-rn').vendored_frameworks, 'ios/rnllama.xcframework');
  assert.deepEqual(installed(app, 'whisper-rn').libraries, ['wsp_ggml']);
});

test('with no prebuilt library and no Rust, it says what to install', () => {
  const app = newApp('npm');
  fs.rmSync(`${app}/node_modules/rggml/prebuilt`, { recursive: true });
  assert.match(fails(app, podInstall(app, LINE), { RUSTC: `${app}/absent` }), /Install Rust .* rustup target add aarch64-apple-ios/);
});

test('an XCFramework has a slice for devices, and one for both simulators', () => {
  const app = newApp('npm');
  write(`${app}/a.c`, 'int a;');
  const targets = { 'aarch64-apple-ios': 'arm64-apple-ios14', 'aarch64-apple-ios-sim': 'arm64-apple-ios14-simulator', 'x86_64-apple-ios': 'x86_64-apple-ios14-simulator' };
  Object.values(targets).forEach((target) => run(app, ['clang', `--target=${target}`, '-c', 'a.c', '-o', target]));
  run(app, ['node', 'node_modules/rggml/lib/xcframework.js', 'a.xcframework', ...Object.entries(targets).map((pair) => pair.join('='))]);

  const convert = 'import json, plistlib; print(json.dumps(plistlib.load(open("a.xcframework/Info.plist", "rb"))))';
  const slices = JSON.parse(run(app, ['python3', '-c', convert])).AvailableLibraries;
  assert.deepEqual(slices.map((slice) => [slice.LibraryIdentifier, slice.SupportedPlatformVariant]),
    [['ios-arm64', undefined], ['ios-arm64_x86_64-simulator', 'simulator']]);
  for (const slice of slices) {
    const architectures = run(app, [process.env.LIPO, '-archs', `a.xcframework/${slice.LibraryIdentifier}/${slice.LibraryPath}`]);
    assert.deepEqual(architectures.trim().split(' ').sort(), slice.SupportedArchitectures);
  }
});
