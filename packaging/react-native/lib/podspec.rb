# frozen_string_literal: true

module Rggml
  # Edits the attributes of a podspec that builds from source, so that it links rggml.
  #
  # Podfile.lock has a checksum of the result, which must therefore be the same on every machine.
  class Podspec
    # Beside the Podfile.
    FOLDER = '.rggml'
    XCODE_FOLDER = "$(PODS_ROOT)/../#{FOLDER}"
    HEADER = /\.(h|hpp)\z/.freeze

    def initialize(attributes, package)
      @attributes = attributes
      @package = package
    end

    # Drops the sources that rggml replaces, and links its library.
    def replace_ggml(library, replaced)
      append('exclude_files', *replaced['files'], "#{replaced['folder']}/**/*.{c,cpp}")
      append('libraries', library)
      # A pod can hold no file from outside its folder, and a linker would drop one that nothing calls.
      prelude = %(-include "#{XCODE_FOLDER}/#{library}-prelude.h")
      @attributes['compiler_flags'] = [*@attributes['compiler_flags'], prelude].join(' ')
      # The pod links the library where it is a dynamic framework, and the app otherwise.
      %w[pod_target_xcconfig user_target_xcconfig].each do |config|
        add_paths(config, 'LIBRARY_SEARCH_PATHS', ["#{XCODE_FOLDER}/$(PLATFORM_NAME)"])
      end
    end

    # Has the pod find its headers by folder, and keeps them out of the Pods project.
    #
    # Xcode knows a listed header by its name alone. Two of one name in a framework are copied to the same place, which
    # stops the build. And its header map, which is searched before any folder, has one entry for a name in all pods.
    def hide_headers
      headers, @attributes['source_files'] = listed_files.partition { |file| file.match?(HEADER) }
      own = (searched_folders | folders_of(headers)).map { |folder| "$(PODS_TARGET_SRCROOT)/#{folder}" }
      # These serve only quoted includes, so a header such as jinja/string.h does not hide the system's.
      add_paths('pod_target_xcconfig', 'USER_HEADER_SEARCH_PATHS', [*own, "#{XCODE_FOLDER}/include"])
      # Other pods have a common.h or a log.h too.
      @attributes['pod_target_xcconfig']['USE_HEADERMAP'] = 'NO'
    end

    private

    # Without the headers of the package's prebuilt framework, which its install script may have downloaded.
    def listed_files
      Dir.glob(@attributes['source_files'], base: @package).grep_v(%r{\.xcframework/}).uniq.sort
    end

    # The podspec's own order settles which header of a name it means. React Native may have made the setting a list.
    def searched_folders
      paths = [*@attributes.dig('pod_target_xcconfig', 'HEADER_SEARCH_PATHS')].join(' ')
      paths.scan(%r{PODS_TARGET_SRCROOT[)\}]/([^"\s]+)}).flatten
    end

    # The shallowest come first.
    def folders_of(files)
      files.map { |file| File.dirname(file) }.sort_by { |folder| [folder.count('/'), folder] }
    end

    def append(attribute, *values)
      @attributes[attribute] = [*@attributes[attribute], *values]
    end

    def add_paths(config, setting, paths)
      settings = @attributes[config] || {}
      words = [settings.fetch(setting, '$(inherited)'), *paths.map { |path| %("#{path}") }]
      @attributes[config] = settings.merge(setting => words.join(' '))
    end
  end
end
