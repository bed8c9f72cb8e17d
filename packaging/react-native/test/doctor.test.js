const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { doctor, fails, input, newApp, run, upgradeLlama, write } = require('./app');

test('it names the packages and their ABIs, and sees whether the lines are there', () => {
  const app = newApp('pnpm');
  assert.match(fails(app, doctor()), /add "rggml" to Expo's plugins/);
  write(`${app}/app.json`, '{"expo": {"plugins": ["rggml"]}}');
  assert.match(run(app, doctor()), /llama\.rn 0\.12\.9 has the ABI llama\.rn-0\.12\.9\n.*whisper\.rn-0\.7\.4\n.*Expo: the swap is active/);

  write(`${app}/android/settings.gradle`, '// apply from: "../node_modules/rggml/rggml.gradle"');
  write(`${app}/ios/Podfile`, "require_relative '../node_modules/rggml/rggml'");
  upgradeLlama(app);
  assert.match(fails(app, doctor()), /PROBLEM llama\.rn 9\.0\.0 is not[^]*PROBLEM Android: the swap is off.*\nok +iOS/);
});

test("it finds the C ggml in the app's APK, and names a file that it cannot read", () => {
  const app = newApp('npm');
  fs.cpSync(input('C_LIBRARY'), `${app}/lib/x86_64/librnwhisper.so`);
  fs.mkdirSync(`${app}/android/app/build/outputs/apk`, { recursive: true });
  run(app, ['zip', '--recurse-paths', 'android/app/build/outputs/apk/app.apk', 'lib']);
  assert.match(fails(app, doctor()), /PROBLEM android\/.*app\.apk: lib\/x86_64\/librnwhisper\.so holds the C ggml/);

  write(`${app}/cut.apk`, 'PK');
  assert.match(fails(app, doctor('cut.apk', 'absent.so', 'package.json')), /cut\.apk cannot be read.*\n.*absent\.so cannot be read: ENOENT.*\n.*holds no ggml/);
});
