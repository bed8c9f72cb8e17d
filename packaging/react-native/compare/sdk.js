// The Android SDK and NDK that the app builds with.

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { readIfPresent } = require('./app');
const { Problem, RUST_ENV, findPackage } = require('../lib/release');

/**
 * @param {string} app
 * @param {'sdk' | 'ndk'} kit
 * @returns {string | undefined} Its folder, if `local.properties` has it.
 */
function localFolder(app, kit) {
  const value = readIfPresent(app, 'android/local.properties').match(new RegExp(`^\\s*${kit}\\.dir\\s*=\\s*(.+)`, 'm'))?.[1];
  // Java escapes the colon and the backslashes of a Windows path, and all that is not Latin-1.
  const unescaped = value?.replace(/\\(?:u([\da-f]{4})|(.))/gi, (_, code, plain) => plain ?? String.fromCharCode(parseInt(code, 16)));
  return unescaped && path.resolve(app, 'android', unescaped.trim());
}

/**
 * @param {string} app
 * @returns {string} Where Gradle would look, or else where Android Studio installs it. It may not exist.
 */
function findSdk(app) {
  /** @type {Record<string, string>} */
  const usual = { darwin: 'Library/Android/sdk', win32: 'AppData/Local/Android/Sdk' };
  const { ANDROID_HOME, ANDROID_SDK_ROOT } = process.env;
  return localFolder(app, 'sdk') || ANDROID_HOME || ANDROID_SDK_ROOT || path.join(os.homedir(), usual[process.platform] ?? 'Android/Sdk');
}

/**
 * @param {string} app
 * @returns {string | undefined}
 */
function ndkVersion(app) {
  const reactNative = findPackage(app, 'react-native');
  const texts = ['build.gradle', 'build.gradle.kts', 'gradle.properties'].map((name) => readIfPresent(app, 'android', name));
  // An Expo app names none, and takes React Native's.
  texts.push(reactNative ? readIfPresent(reactNative, 'gradle/libs.versions.toml') : '');
  return texts.join('\n').replace(/^\s*(\/\/|#).*/gm, '').match(/\bndkVersion\b.*?(\d+\.\d+\.\d+)/)?.[1];
}

/**
 * @param {string} app
 * @param {string} [given] The user's choice.
 * @returns {{toolchain: string, version: string}} Its toolchain file for CMake, and its version.
 */
function findNdk(app, given) {
  const [chosen, wanted] = [given ?? localFolder(app, 'ndk'), ndkVersion(app)];
  if (!chosen && !wanted) {
    throw new Problem('The app names no ndkVersion in android/build.gradle. Give an NDK with --ndk.');
  }
  const folder = path.resolve(chosen || path.join(findSdk(app), 'ndk', String(wanted)));
  const toolchain = path.join(folder, 'build/cmake/android.toolchain.cmake');
  if (!fs.existsSync(toolchain)) {
    const advice = chosen ? '' : ` Run sdkmanager "ndk;${wanted}", or give another with --ndk.`;
    throw new Problem(`There is no NDK in ${folder}.${advice}`);
  }
  return { toolchain, version: readIfPresent(folder, 'source.properties').match(/^Pkg\.Revision\s*=\s*(\S+)/m)?.[1] ?? 'unknown' };
}

/**
 * Android Studio puts neither adb nor its CMake and Ninja on the PATH.
 * @param {string} app
 * @returns {NodeJS.ProcessEnv} An environment in which they come first.
 */
function toolEnvironment(app) {
  const sdk = findSdk(app);
  const cmakes = path.join(sdk, 'cmake');
  const { compare } = new Intl.Collator('en', { numeric: true });
  const versions = (fs.existsSync(cmakes) ? fs.readdirSync(cmakes) : []).filter((version) => compare(version, '3.21') >= 0);
  const folders = [path.join(sdk, 'platform-tools'), ...versions.sort(compare).map((version) => path.join(cmakes, version, 'bin'))];
  return { ...RUST_ENV, PATH: [...folders, RUST_ENV.PATH].join(path.delimiter) };
}

module.exports = { findNdk, toolEnvironment };
