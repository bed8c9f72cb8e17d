// FRAMEWORKS=static or dynamic gives the Podfile `use_frameworks!`.

module.exports = {
  name: 'Example',
  slug: 'example',
  android: { package: 'com.example.rggml' },
  ios: { bundleIdentifier: 'com.example.rggml' },
  plugins: ['rggml', ['expo-build-properties', { ios: { useFrameworks: process.env.FRAMEWORKS || undefined } }]],
};
