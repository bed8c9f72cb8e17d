const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { APP, compare, failsWith, model, scratch, write } = require('./command');
const { NDK, newPhone } = require('./sdk');

const MODEL = ['--model', model('WHISPER')];

/** @returns {string} An app with whisper.rn and no `android/`. */
function bareApp() {
  const app = scratch();
  fs.mkdirSync(`${app}/node_modules`);
  fs.symlinkSync(`${APP}/node_modules/whisper.rn`, `${app}/node_modules/whisper.rn`);
  return app;
}

test('a wrong command line', async () => {
  const { env } = newPhone();
  await failsWith(compare([], env), /--model is missing/, 2);
  await failsWith(compare([...MODEL, '--fast'], env), /Unknown option '--fast'/, 2);
  await failsWith(compare([...MODEL, '--runs', '0'], env), /--runs is a whole number from 1 to 1000, not "0"/, 2);
  await failsWith(compare([...MODEL, '--flash-attention', 'yes'], env), /on or off/, 2);
  await failsWith(compare([...MODEL, '--host', '--serial', 'A'], env), /do not go with --host/, 2);
});

test('a wrong model', async () => {
  const voiceDetector = Buffer.from('lmgg\n\0\0\0silero-16k'.padEnd(64, '\x01'));
  for (const [file, line] of [
    ['absent.gguf', /Cannot read the model .*absent\.gguf: ENOENT/],
    ['.', /Cannot read the model .*: EISDIR/],
    [write(`${scratch()}/empty.gguf`, ''), /is neither a GGUF file nor a whisper\.cpp model/],
    [write(`${scratch()}/vad.bin`, voiceDetector), /is neither/],
  ]) {
    await failsWith(compare(['--host', '--model', file]), line);
  }
  await failsWith(compare(['--host', '--model', model('LLAMA')], {}, bareApp()), /needs llama\.rn, which is not installed/);
});

test('no adb, no CMake, or no compiler', async () => {
  const env = { PATH: scratch(), ANDROID_HOME: scratch(), RGGML_CACHE: scratch() };
  await failsWith(compare(MODEL, env), /adb was not found\. Install/);
  await failsWith(compare([...MODEL, '--host'], env), /cmake was not found\. Install/);
  await failsWith(compare([...MODEL, '--host'], { RGGML_CACHE: scratch(), CC: 'absent-cc' }), /build failed: Could not find compiler.*build\.log/);
});

test('no device that can be used', async () => {
  const two = { A1: 'device', 'emulator-5554': 'offline' };
  for (const [state, line, ...words] of [
    [{ devices: {} }, /adb sees no device\. Connect/],
    [{ devices: two }, /several devices: A1, emulator-5554\. Choose one with --serial/],
    [{ devices: two }, /no device B2, only A1, emulator-5554/, '--serial', 'B2'],
    [{ devices: two }, /emulator-5554 as "offline"/, '--serial', 'emulator-5554'],
    [{ devices: { A1: 'unauthorized' } }, /"unauthorized"\. Unlock it/],
    [{ devices: { A1: 'no permissions (user in plugdev group; are your udev rules wrong?)' } }, /"no permissions"\. Add the udev/],
    [{ properties: { 'ro.product.cpu.abi': 'armeabi-v7a' } }, /QEMU Phone 1 is armeabi-v7a/],
    [{ properties: { 'ro.build.version.sdk': '23', 'ro.build.version.release': '6.0' } }, /has Android 6\.0, and compare needs 7/],
  ]) {
    const phone = newPhone(state);
    await failsWith(compare([...MODEL, ...words], phone.env), line);
    assert.deepEqual(phone.files(), []);
  }
});

test('no NDK', async () => {
  const [{ env }, app] = [newPhone(), bareApp()];
  await failsWith(compare(MODEL, env, app), /names no ndkVersion.*--ndk/);
  await failsWith(compare([...MODEL, '--ndk', 'nowhere'], env, app), /There is no NDK in .*nowhere/);

  // As in an Expo app, with the SDK known only from local.properties.
  write(`${app}/node_modules/react-native/gradle/libs.versions.toml`, `[versions]\nndkVersion = "${NDK}1"\n`);
  write(`${app}/android/local.properties`, `sdk.dir=${env.ANDROID_HOME.replaceAll(' ', '\\ ')}\r\n`);
  const line = new RegExp(`no NDK in .*Android SDK/ndk/${NDK}1\\. Run sdkmanager "ndk;${NDK}1"`);
  await failsWith(compare(MODEL, { ...env, ANDROID_HOME: scratch(), PATH: scratch() }, app), line);
});
