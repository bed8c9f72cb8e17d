# Builds the full npm package, and then examples/react-native with it under the real NDK and Xcode.

name: React Native

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - name: Build every target, or fail
        run: >
          cargo xtask dist --targets
          aarch64-linux-android,i686-linux-android,x86_64-linux-android,aarch64-apple-ios,aarch64-apple-ios-sim,x86_64-apple-ios
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist

  android:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025]
        from: [archive, git]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/example-app
        with:
          from: ${{ matrix.from }}
          platform: android
          rust-targets: aarch64-linux-android armv7-linux-androideabi x86_64-linux-android
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - run: ./gradlew assembleRelease "-PreactNativeArchitectures=arm64-v8a,armeabi-v7a,x86_64"
        working-directory: ${{ runner.temp }}/app/android
      - run: npx rggml doctor android/app/build/outputs/apk/release/app-release.apk
        working-directory: ${{ runner.temp }}/app

  ios:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        frameworks: ['', static, dynamic]
        from: [archive, git]
        exclude:
          - { frameworks: static, from: git }
          - { frameworks: dynamic, from: git }
    runs-on: macos-15
    timeout-minutes: 120
    env:
      FRAMEWORKS: ${{ matrix.frameworks }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/example-app
        with:
          from: ${{ matrix.from }}
          platform: ios
          rust-targets: aarch64-apple-ios aarch64-apple-ios-sim x86_64-apple-ios
      - name: Build for devices and for the simulator
        working-directory: ${{ runner.temp }}/app/ios
        run: |
          pod install
          for sdk in iphoneos iphonesimulator; do
            xcodebuild -quiet -workspace Example.xcworkspace -scheme Example -configuration Release -sdk "$sdk" \
              -derivedDataPath ../derived CODE_SIGNING_ALLOWED=NO
          done
      - name: Check that both packages hold rggml
        working-directory: ${{ runner.temp }}/app
        shell: bash
        run: |
          ditto -c -k --keepParent derived/Build/Products/Release-iphoneos/Example.app Example.ipa
          npx rggml doctor Example.ipa | tee found.txt
          grep -q 'for llama.rn' found.txt
          grep -q 'for whisper.rn' found.txt
