// Lays static libraries for iOS out as an XCFramework.
//
//   node xcframework.js FOLDER.xcframework TARGET=LIBRARY...

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** For each of Xcode's platforms, the Rust target of each architecture. */
const PLATFORMS = {
  iphoneos: { arm64: 'aarch64-apple-ios' },
  iphonesimulator: { arm64: 'aarch64-apple-ios-sim', x86_64: 'x86_64-apple-ios' },
};

const TARGETS = Object.values(PLATFORMS).flatMap(Object.values);

/**
 * @param {string} folder Named after the library, such as `lm_ggml.xcframework`.
 * @param {Record<string, string>} libraries By Rust target.
 * @returns {void}
 */
function write(folder, libraries) {
  const file = `lib${path.basename(folder, '.xcframework')}.a`;
  fs.rmSync(folder, { recursive: true, force: true });
  const entries = Object.entries(PLATFORMS).map(([platform, targets]) => {
    const present = Object.entries(targets).filter(([, target]) => target in libraries);
    if (present.length === 0) {
      return '';
    }
    const isSimulator = platform === 'iphonesimulator';
    const slice = `ios-${present.map(([arch]) => arch).join('_')}${isSimulator ? '-simulator' : ''}`;
    fs.mkdirSync(path.join(folder, slice), { recursive: true });
    const inputs = present.map(([, target]) => libraries[target]);
    execFileSync(process.env.LIPO ?? 'lipo', ['-create', ...inputs, '-output', path.join(folder, slice, file)]);
    return `
    <dict>
      <key>LibraryIdentifier</key><string>${slice}</string>
      <key>LibraryPath</key><string>${file}</string>
      <key>SupportedArchitectures</key><array>${present.map(([arch]) => `<string>${arch}</string>`).join('')}</array>
      <key>SupportedPlatform</key><string>ios</string>
      ${isSimulator ? '<key>SupportedPlatformVariant</key><string>simulator</string>' : ''}
    </dict>`;
  });
  fs.writeFileSync(path.join(folder, 'Info.plist'), `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>AvailableLibraries</key>
  <array>${entries.join('')}
  </array>
  <key>CFBundlePackageType</key><string>XFWK</string>
  <key>XCFrameworkFormatVersion</key><string>1.0</string>
</dict>
</plist>
`);
}

/**
 * @param {string} folder An XCFramework.
 * @returns {Record<string, string>} The name of the slice for each platform that has one.
 */
function slices(folder) {
  const names = fs.readdirSync(folder).filter((name) => name.startsWith('ios-'));
  return Object.fromEntries(names.map((name) => [name.endsWith('-simulator') ? 'iphonesimulator' : 'iphoneos', name]));
}

if (require.main === module) {
  const [folder, ...pairs] = process.argv.slice(2);
  write(folder, Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/))));
}

module.exports = { TARGETS, slices, write };
