// Stands in for Xcode on an installed pod, by the rules of swift-build's HeadermapTaskProducer and header search paths.

const fs = require('node:fs');
const path = require('node:path');
const { read, run, write } = require('./app');

/** Names that React Native's own pods list too, on a file system that ignores case. */
const OTHER_PODS_HEADERS = ['common.h', 'log.h', 'utils.h'];

/**
 * @typedef {object} Pod
 * @property {string} root
 * @property {Record<string, any>} spec
 * @property {string[]} sources
 * @property {string[]} headers Those in the target.
 * @property {string[]} resources
 */

/** @type {(app: string, name: string) => Pod} */
function installed(app, name) {
  const spec = JSON.parse(read(`${app}/ios/Pods/Local Podspecs/${name}.podspec.json`));
  return { spec, ...JSON.parse(read(`${app}/ios/Pods/${name}.files.json`)) };
}

/** @type {(text: string, settings: Record<string, string>) => string} */
function expand(text, settings) {
  const expanded = text.replace(/\$[({](\w+)[)}]/g, (_, name) => settings[name] ?? '');
  return expanded === text ? text : expand(expanded, settings);
}

/** @type {(text: string | string[] | undefined, settings: Record<string, string>) => string[]} */
function words(text, settings) {
  return (expand([text].flat().join(' '), settings).match(/"[^"]*"|\S+/g) ?? []).map((word) => word.replaceAll('"', ''));
}

/**
 * @param {Pod} pod
 * @returns {string[]} What "multiple commands produce" under `use_frameworks!`, which copies headers to one folder.
 */
function duplicateOutputs({ headers }) {
  return headers.map((header) => path.basename(header).toLowerCase()).filter((name, index, names) => names.indexOf(name) !== index);
}

/**
 * @param {string} app
 * @param {Pod[]} pods
 * @returns {string} A folder that acts as the project's header map, in which the first header of a name wins.
 */
function headerMap(app, pods) {
  const map = fs.mkdtempSync(`${app}/header map `);
  const others = OTHER_PODS_HEADERS.map((name) => `${app}/ios/Pods/Other/${name}`);
  others.forEach((header) => write(header, ''));
  const listed = pods.flatMap(({ root, headers, resources }) => [...headers, ...resources].map((file) => path.join(root, file)));
  for (const header of [...others, ...listed]) {
    if (!fs.existsSync(path.join(map, path.basename(header)))) {
      write(path.join(map, path.basename(header)), `#include "${header}"\n`);
    }
  }
  return map;
}

/**
 * Preprocesses a pod with Clang and no SDK.
 * @param {string} app
 * @param {Pod} pod
 * @param {string} map From `headerMap`.
 * @returns {string[]} The real path of each header that it reads, and the spelling of each that it cannot find.
 */
function includedHeaders(app, { root, spec, sources }, map) {
  const config = spec.pod_target_xcconfig;
  const settings = { PODS_ROOT: `${app}/ios/Pods`, PODS_TARGET_SRCROOT: root };
  const flags = [
    ...(config.USE_HEADERMAP === 'NO' ? [] : ['-iquote', map]),
    ...words(config.USER_HEADER_SEARCH_PATHS, settings).flatMap((folder) => ['-iquote', folder]),
    ...words(config.HEADER_SEARCH_PATHS, settings).flatMap((folder) => ['-I', folder]),
    ...words(spec.compiler_flags, settings),
  ];
  // The 150 models all have one include, and the assembly is data.
  const sample = sources.filter((file) => !/(?<!mtmd)\/models\/(?!llama\.cpp)|\.s$/.test(file)).map((file) => path.join(root, file));
  const clang = ['clang', '--target=arm64-apple-ios13', '-nostdinc', '-w', '-fobjc-arc', '-DRCT_NEW_ARCH_ENABLED', '-M', '-MG', ...flags, ...sample];
  const files = run(`${app}/ios`, clang).replaceAll('\\\n', ' ').match(/(\\ |\S)+/g).filter((word) => !word.endsWith(':'));
  const paths = [...new Set(files)].map((file) => file.replaceAll('\\ ', ' ')).filter((file) => !file.startsWith(map));
  return paths.map((file) => (path.isAbsolute(file) ? fs.realpathSync(file) : file));
}

module.exports = { duplicateOutputs, headerMap, includedHeaders, installed, words };
