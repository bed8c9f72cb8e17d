name: Example app
description: Copies the example out of the checkout, to app/ in the runner's temporary folder, installs rggml and prebuilds

inputs:
  from:
    description: archive, or git
    required: true
  platform:
    description: android, or ios
    required: true
  rust-targets:
    description: What an install from git builds
    required: true

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 22
    - if: inputs.from == 'archive'
      uses: actions/download-artifact@v4
      with:
        name: dist
        path: ${{ runner.temp }}/dist
    - shell: bash
      env:
        FROM: ${{ inputs.from }}
        PLATFORM: ${{ inputs.platform }}
        RUST_TARGETS: ${{ inputs.rust-targets }}
      run: |
        cp -R examples/react-native "$RUNNER_TEMP/app"
        cd "$RUNNER_TEMP/app"
        if [ "$FROM" = archive ]; then
          npm install ../dist/rggml-*.tgz
        else
          rustup update stable
          xargs rustup target add <<< "$RUST_TARGETS"
          npm install "git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git#$GITHUB_SHA"
        fi
        npx expo prebuild --no-install --platform "$PLATFORM"
