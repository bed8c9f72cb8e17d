// The Expo config plugin, which adds rggml's line to settings.gradle and to the Podfile.

const { withPodfile, withSettingsGradle } = require('@expo/config-plugins');

// Node finds the package, since in a monorepo it is not beside the app.
const GRADLE = 'apply from: providers.exec { workingDir(rootDir); commandLine("node", "--print", '
  + '"require.resolve(\'rggml/rggml.gradle\')") }.standardOutput.asText.get().trim()';
const GRADLE_FALLBACK = 'gradle.beforeProject { it.ext.rggmlFallback = true }';
const PODFILE = 'require `node --print "require.resolve(\'rggml/rggml.rb\')"`.strip';
const PODFILE_FALLBACK = "ENV['RGGML_FALLBACK'] = '1'";

/**
 * @param {string} text
 * @param {string[]} lines What an earlier prebuild may have added.
 * @returns {string}
 */
function without(text, lines) {
  return text.split(/(?<=\n)/).filter((line) => !lines.includes(line.trim())).join('');
}

/** @type {import('@expo/config-plugins').ConfigPlugin<{fallback?: boolean} | undefined>} */
const withRggml = (config, { fallback = false } = {}) => {
  /** @type {(line: string, fallbackLine: string) => string} */
  const lines = (line, fallbackLine) => (fallback ? `${fallbackLine}\n${line}\n` : `${line}\n`);

  const withGradle = withSettingsGradle(config, (gradle) => {
    const rest = without(gradle.modResults.contents, [GRADLE, GRADLE_FALLBACK]);
    gradle.modResults.contents = `${rest.trimEnd()}\n${lines(GRADLE, GRADLE_FALLBACK)}`;
    return gradle;
  });
  return withPodfile(withGradle, (podfile) => {
    const rest = without(podfile.modResults.contents, [PODFILE, PODFILE_FALLBACK]);
    podfile.modResults.contents = lines(PODFILE, PODFILE_FALLBACK) + rest;
    return podfile;
  });
};

module.exports = withRggml;
