const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { doctor, fails, input, newApp, run, upgradeLlama, withPrograms, write } = require('./app');

const GRADLE = 'apply from: "../node_modules/rggml/rggml.gradle"';

/** @type {(app: string, ...programs: string[]) => NodeJS.ProcessEnv} */
const withoutRust = (app, ...programs) => ({ ...withPrograms('xcode', ...programs), RUSTC: `${app}/absent`, HEXAGON_SDK_ROOT: `${app}/sdk`, HEXAGON_TOOLS_ROOT: app });

test('it says what each package links for each target, and what is missing', () => {
  const app = newApp('pnpm');
  assert.match(fails(app, doctor()), /the swap is off: add "rggml" to Expo's plugins/);
  write(`${app}/app.json`, '{"expo": {"plugins": [["rggml", {"blas": false}]]}}');
  const lines = fails(app, doctor(), withoutRust(app)).trim().split('\n');
  assert.deepEqual(lines.map((line) => line.replace(/ +/, ' ').replace(/(: |\. ).*/, '')), [
    'ok llama.rn 0.12.9 has the ABI llama.rn-0.12.9',
    'ok llama.rn for Android arm64-v8a links rggml, prebuilt',
    'PROBLEM llama.rn for Android x86_64 will not build',
    'note llama.rn loses its Hexagon backend',
    'ok llama.rn for iOS devices links rggml, prebuilt',
    'PROBLEM llama.rn for the arm64 simulator will not build',
    'PROBLEM llama.rn for the x86_64 simulator will not build',
    'note llama.rn for iOS runs large products on rggml, not BLAS',
    'ok whisper.rn 0.7.4 has the ABI whisper.rn-0.7.4',
    'ok whisper.rn for Android arm64-v8a links rggml, prebuilt',
    'PROBLEM whisper.rn for Android armeabi-v7a will not build',
    'PROBLEM whisper.rn for Android x86 will not build',
    'PROBLEM whisper.rn for Android x86_64 will not build',
    'ok whisper.rn for iOS devices links rggml, prebuilt',
    'PROBLEM whisper.rn for the arm64 simulator will not build',
    'PROBLEM whisper.rn for the x86_64 simulator will not build',
  ]);
  assert.match(lines[2], /Install Rust .* rustup target add x86_64-linux-android$/);
});

test("it follows the app's ABIs and fallback, and the machine's Rust, Python and Hexagon SDK", () => {
  const app = newApp('npm');
  write(`${app}/android/settings.gradle`, `// ${GRADLE}`);
  assert.match(fails(app, doctor()), /PROBLEM Android: the swap is off/);

  write(`${app}/android/settings.gradle`, GRADLE);
  write(`${app}/android/gradle.properties`, 'reactNativeArchitectures=arm64-v8a');
  write(`${app}/sdk/ipc/fastrpc/remote/ship/android_aarch64/libcdsprpc.so`, '');
  assert.match(run(app, doctor(), withoutRust(app)), /ok +llama\.rn keeps its Hexagon backend/);
  assert.match(fails(app, doctor(), withoutRust(app, 'no-python')), /PROBLEM llama\.rn for Android will not build: .* Python 3/);

  fs.rmSync(`${app}/node_modules/rggml/prebuilt`, { recursive: true });
  assert.match(run(app, doctor(), { RUSTC: path.join(input('ANDROID_CARGO'), '../rustc') }), /arm64-v8a links rggml, built from source/);
  upgradeLlama(app);
  assert.match(fails(app, doctor()), /PROBLEM llama\.rn for Android will not build: llama\.rn 9\.0\.0 is not/);
  write(`${app}/android/gradle.properties`, 'reactNativeArchitectures=x86\nrggmlFallback=true');
  assert.match(run(app, doctor(), withoutRust(app)), /note +llama\.rn for Android keeps the C ggml[^]*note +whisper\.rn for Android x86 keeps the C ggml/);
});

test("it finds the C ggml in the app's APK, and names a file that it cannot read", () => {
  const app = newApp('npm');
  ['x86_64', 'armeabi-v7a'].forEach((abi) => fs.cpSync(input('C_LIBRARY'), `${app}/lib/${abi}/librnwhisper.so`));
  fs.mkdirSync(`${app}/android/app/build/outputs/apk`, { recursive: true });
  run(app, ['zip', '--recurse-paths', 'android/app/build/outputs/apk/app.apk', 'lib']);
  const findings = fails(app, doctor());
  assert.match(findings, /PROBLEM android\/.*app\.apk: lib\/x86_64\/librnwhisper\.so holds the C ggml/);
  assert.match(findings, /PROBLEM .*lib\/armeabi-v7a\/librnwhisper\.so holds the C ggml/);

  write(`${app}/cut.apk`, 'PK');
  assert.match(fails(app, doctor('cut.apk', 'absent.so', 'package.json')), /cut\.apk cannot be read.*\n.*absent\.so cannot be read: ENOENT.*\n.*holds no ggml/);
});
