// Links pods with Apple's own linker.
//
// Their sources compile only with Apple's SDK. So ctags lists what each source defines, and the linker gets an object
// that defines the same names. That takes in every branch of an #if, but no definition that a macro writes.

const path = require('node:path');
const { input, read, run, write } = require('./app');

/** @typedef {import('./xcode').Pod} Pod */

/**
 * @typedef {object} Tag
 * @property {string} name
 * @property {string} kind
 * @property {string} path
 * @property {string} [scope] Its class or namespace.
 * @property {string} [signature]
 * @property {string} [typeref]
 * @property {string} [template]
 * @property {string} [properties]
 */

/** @type {(root: string, files: string[]) => Tag[]} */
function functionsAndVariables(root, files) {
  const options = ['--language-force=C++', '--kinds-C++=fv', '--fields=+S', '--fields-C++=+{properties}{template}'];
  const listing = run(root, ['ctags-universal', '--output-format=json', '--sort=no', '--extras=-{fileScope}', ...options, ...files]);
  return listing.split('\n').filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
}

/**
 * @param {Tag} tag
 * @returns {boolean} Whether a second definition is an error, and not merged or private.
 */
function isStrong({ kind, path: file, scope = '', typeref = '', template, properties = '' }) {
  // ctags takes the local variables of an Objective-C method for global ones.
  const isPrivateVariable = /\.mm?$/.test(file) || (/\bconst(expr)?\b[^*]*$/.test(typeref) && !properties.includes('extern'));
  const isPrivate = scope.includes('__anon') || (kind === 'variable' && isPrivateVariable);
  return !isPrivate && !template && !/inline|constexpr/.test(properties);
}

/**
 * @param {Pod} pod
 * @returns {string[]} Its global symbols. A name outside any class or namespace counts as a C name, which is stricter than C++.
 */
function definedBy({ root, sources }) {
  const [assembly, objectiveC, code] = [/\.s$/, /\.mm?$/, /\.(c|cpp|mm?)$/].map((pattern) => sources.filter((file) => pattern.test(file)));
  const definitions = functionsAndVariables(root, code);
  const classes = objectiveC.flatMap((file) => read(path.join(root, file)).match(/(?<=^@implementation +)\w+\b(?! *\()/gm) ?? []);
  const labels = assembly.flatMap((file) => read(path.join(root, file)).match(/(?<=\.globl +)\w+/g) ?? []);
  return [...new Set([
    ...definitions.filter(isStrong).map(({ scope, name, signature = '' }) => (scope ? `_${scope}::${name}${signature}` : `_${name}`)),
    ...classes.map((name) => `_OBJC_CLASS_$_${name}`),
    ...labels,
  ])];
}

/**
 * @param {string} app
 * @param {Pod[]} pods
 * @param {string[]} archives
 * @returns {string[]} A command that links all of them into one binary, as an app with static pods and `-all_load` does.
 */
function link(app, pods, archives) {
  const objects = pods.map((pod) => {
    const symbols = definedBy(pod).map((name) => `"${name.replace(/["\\\s]/g, '_')}"`);
    const [source, object] = ['s', 'o'].map((extension) => `${app}/${pod.spec.name}.${extension}`);
    write(source, symbols.map((symbol) => `.globl ${symbol}\n${symbol}: ret\n`).join(''));
    run(app, ['clang', '--target=arm64-apple-ios13', '-c', source, '-o', object]);
    return object;
  });
  const options = '-dylib -arch arm64 -platform_version ios 13.0 13.0 -Z -lSystem -undefined dynamic_lookup -all_load'.split(' ');
  return [input('APPLE_LINKER'), ...options, `-L${path.join(__dirname, '../../../c_tests/linking')}`, ...objects, ...archives, '-o', 'linked'];
}

module.exports = { link };
