# frozen_string_literal: true

# Gives an install from git the path that the npm package has.
require_relative 'packaging/react-native/rggml'
