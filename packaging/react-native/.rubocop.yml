AllCops:
  # The Ruby of macOS.
  TargetRubyVersion: 2.6
  NewCops: enable
  SuggestExtensions: false
