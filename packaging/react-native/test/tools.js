// Runs Gradle and Ruby on an app, with stand-ins for the Android plugin and for CocoaPods.

const fs = require('node:fs');
const path = require('node:path');
const { input, withPrograms, write } = require('./app');

/**
 * Sets up `android/` as autolinking does.
 * @param {string} app
 * @param {string} line The end of settings.gradle.
 * @returns {string[]} A command that configures the packages' real build.gradle, and prints their arguments for CMake.
 */
function gradle(app, line) {
  const plugin = path.join(input('SCRATCH'), 'android-plugin');
  fs.cpSync(path.join(__dirname, 'gradle'), plugin, { recursive: true, force: false });
  write(`${app}/android/build.gradle`, `ext.REACT_NATIVE_NODE_MODULES_DIR = '${input('REACT_NATIVE')}'`);
  write(`${app}/android/settings.gradle`, `includeBuild '${plugin}'
['llama.rn', 'whisper.rn'].each {
    include it
    project(":$it").projectDir = file("../node_modules/$it/android")
}
${line}\n`);
  const home = path.join(input('SCRATCH'), 'gradle-home');
  return [input('GRADLE'), '--offline', '--gradle-user-home', home, '-Dorg.gradle.daemon.idletimeout=20000', '-p', 'android', 'help'];
}

/**
 * @param {string} app
 * @param {string} line The start of the Podfile.
 * @param {Record<string, string>} [machine] Its environment. By default it has Xcode, and no Rust.
 * @returns {string[]} A command that reads the packages' real podspecs, and leaves them in `ios/Pods` as JSON.
 */
function podInstall(app, line, machine = { ...withPrograms('xcode'), RUSTC: `${app}/absent` }) {
  write(`${app}/ios/Podfile`, `${line}
pod '../node_modules/llama.rn/llama-rn.podspec'
pod '../node_modules/whisper.rn/whisper-rn.podspec'
`);
  // RBS checks each call of our code against sig/.
  const checked = ['RBS_TEST_TARGET=Rggml,Rggml::*', `RBS_TEST_OPT=-I '${path.join(__dirname, '../sig')}'`, 'RBS_TEST_LOGLEVEL=error'];
  const variables = Object.entries(machine).map((pair) => pair.join('='));
  return ['env', '--chdir=ios', ...variables, ...checked, 'ruby', '-rrbs/test/setup', path.join(__dirname, 'cocoapods.rb')];
}

module.exports = { gradle, podInstall };
