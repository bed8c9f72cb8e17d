// The Expo config plugin, which adds rggml's line to settings.gradle and to the Podfile.

// Only `expo` is sure to be found from here: an app's @expo/config-plugins may lie inside it.
const { withPodfile, withSettingsGradle } = require('expo/config-plugins');

// Node finds the package, since in a monorepo it is not beside the app.
const GRADLE = 'apply from: providers.exec { workingDir(rootDir); commandLine("node", "--print", '
  + '"require.resolve(\'rggml/rggml.gradle\')") }.standardOutput.asText.get().trim()';
const GRADLE_FALLBACK = 'gradle.beforeProject { it.ext.rggmlFallback = true }';
const PODFILE = 'require `node --print "require.resolve(\'rggml/rggml.rb\')"`.strip';
const PODFILE_FALLBACK = "ENV['RGGML_FALLBACK'] = '1'";
const PODFILE_NO_BLAS = "ENV['RGGML_BLAS'] = '0'";

/**
 * @param {string} text
 * @param {string[]} lines What an earlier prebuild may have added.
 * @returns {string}
 */
function without(text, lines) {
  return text.split(/(?<=\n)/).filter((line) => !lines.includes(line.trim())).join('');
}

/** @type {import('expo/config-plugins').ConfigPlugin<{fallback?: boolean, blas?: boolean} | undefined>} */
const withRggml = (config, { fallback = false, blas = true, ...others } = {}) => {
  for (const [name, value] of Object.entries({ fallback, blas })) {
    if (typeof value !== 'boolean') {
      throw new TypeError(`rggml: the plugin's option "${name}" must be true or false, not ${JSON.stringify(value)}`);
    }
  }
  Object.keys(others).forEach((name) => console.warn(`rggml: the plugin has no option "${name}", only "fallback" and "blas"`));
  /** @type {(...candidates: (string | false)[]) => string} */
  const lines = (...candidates) => `${candidates.filter(Boolean).join('\n')}\n`;

  const withGradle = withSettingsGradle(config, (gradle) => {
    if (gradle.modResults.language !== 'groovy') {
      throw new Error('rggml: the plugin cannot edit settings.gradle.kts. Remove it, and add the lines by hand.');
    }
    const rest = without(gradle.modResults.contents, [GRADLE, GRADLE_FALLBACK]);
    gradle.modResults.contents = `${rest.trimEnd()}\n${lines(fallback && GRADLE_FALLBACK, GRADLE)}`;
    return gradle;
  });
  return withPodfile(withGradle, (podfile) => {
    const rest = without(podfile.modResults.contents, [PODFILE, PODFILE_FALLBACK, PODFILE_NO_BLAS]);
    podfile.modResults.contents = lines(fallback && PODFILE_FALLBACK, !blas && PODFILE_NO_BLAS, PODFILE) + rest;
    return podfile;
  });
};

module.exports = withRggml;
