// An Android SDK whose adb and NDK are stand-ins, with a phone of its own.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { APP, scratch, write } = require('./command');

const NDK = '27.1.12297006';

/** What the kernel lists for each of QEMU's CPUs, as far as the packages look. */
const FEATURES = {
  'cortex-a53': 'fp asimd crc32',
  'cortex-a76': 'fp asimd crc32 atomics fphp asimdhp asimddp',
  'max,sve=off': 'fp asimd crc32 atomics fphp asimdhp asimddp i8mm',
};

/** @type {(name: string) => string} */
const which = (name) => execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();

/** @returns {string} Its folder. That is always the same, since the command's builds are cached by the NDK's path. */
function installSdk() {
  const sdk = path.join(APP, 'Android SDK');
  write(`${sdk}/platform-tools/adb`, `#!${process.execPath}\nrequire(${JSON.stringify(path.join(__dirname, 'adb.js'))});`, 0o755);
  write(`${sdk}/ndk/${NDK}/source.properties`, `Pkg.Desc = Android NDK\nPkg.Revision = ${NDK}\n`);
  write(`${sdk}/ndk/${NDK}/build/cmake/android.toolchain.cmake`, fs.readFileSync(path.join(__dirname, 'android.toolchain.cmake')));
  write(`${sdk}/ndk/${NDK}/build/cmake/liblog.a`, '!<arch>\n');
  write(`${APP}/android/build.gradle`, `buildscript {\n  ext {\n    // ndkVersion = "23.1.7779620"\n    ndkVersion = "${NDK}"\n  }\n}\n`);
  return sdk;
}

/**
 * @param {{devices?: Record<string, string>, cpu?: keyof FEATURES, freeBytes?: number, properties?: Record<string, string>}} [state]
 * @returns {{env: NodeJS.ProcessEnv, files: () => string[], isRunning: () => boolean, unplug: () => void}}
 */
function newPhone({ devices = { R5CT1: 'device' }, cpu = 'cortex-a76', freeBytes, properties } = {}) {
  const phone = scratch();
  write(`${phone}/state.json`, JSON.stringify({ devices, cpu, freeBytes }));
  write(`${phone}/proc/cpuinfo`, [0, 1].map((core) => `processor\t: ${core}\nFeatures\t: ${FEATURES[cpu]}\n\n`).join(''));
  fs.mkdirSync(`${phone}/data/local/tmp`, { recursive: true });

  const listed = Object.entries({
    'ro.build.version.release': '15',
    'ro.build.version.sdk': '35',
    'ro.product.cpu.abi': 'arm64-v8a',
    'ro.product.manufacturer': 'QEMU',
    'ro.product.model': 'Phone 1',
    'ro.soc.model': cpu,
    ...properties,
  });
  write(`${phone}/bin/getprop`, `#!${phone}/bin/sh\n${listed.map(([key, value]) => `echo '[${key}]: [${value}]'\n`).join('')}`, 0o755);
  const commands = { sh: 'mksh', 'qemu-aarch64': 'qemu-aarch64', cat: 'toybox', chmod: 'toybox', mkdir: 'toybox', rm: 'toybox' };
  Object.entries(commands).forEach(([name, program]) => fs.symlinkSync(which(program), `${phone}/bin/${name}`));

  /** @type {(id: string) => boolean} */
  const isOurs = (id) => {
    try {
      return fs.readFileSync(`/proc/${id}/cmdline`, 'utf8').includes(`${phone}/program-`);
    } catch {
      // It has just ended.
      return false;
    }
  };
  return {
    env: { TEST_PHONE: phone, ANDROID_HOME: installSdk(), ANDROID_SERIAL: '' },
    files: () => fs.readdirSync(`${phone}/data/local/tmp`),
    isRunning: () => fs.readdirSync('/proc').filter(Number).some(isOurs),
    unplug: () => write(`${phone}/unplugged`, ''),
  };
}

module.exports = { NDK, newPhone };
