# frozen_string_literal: true

require 'json'
require 'open3'

# Swaps rggml into the pods of llama.rn and whisper.rn. At the top of ios/Podfile:
#
#   require_relative '../node_modules/rggml/rggml'
module Rggml
  # The variable that has each podspec build from source.
  FROM_SOURCE = {
    'llama-rn.podspec' => 'RNLLAMA_BUILD_FROM_SOURCE',
    'whisper-rn.podspec' => 'RNWHISPER_BUILD_FROM_SOURCE'
  }.freeze

  # Beside the Podfile. A podspec's checksum is in Podfile.lock, so it must hold no path of one machine.
  FOLDER = '.rggml'
  XCODE_FOLDER = "$(PODS_ROOT)/../#{FOLDER}"

  # Goes in front of the class methods of Pod::Specification.
  module Hook
    def from_file(path, subspec_name = nil)
      variable = FROM_SOURCE[File.basename(path)]
      plan = variable && Rggml.plan(File.dirname(File.expand_path(path)))
      return super unless plan

      ENV[variable] = '1'
      super.tap { |spec| Rggml.swap(spec.root.attributes_hash, plan) }
    end
  end

  class << self
    # Nil if the package is to keep the C ggml. CocoaPods reads a podspec several times.
    def plan(package)
      @plans ||= {}
      @plans.fetch(package) { @plans[package] = prepare(package) }
    end

    def swap(spec, plan)
      library = plan['library']
      replaced = plan['replaced']
      spec['exclude_files'] = [*spec['exclude_files'], *replaced['files'], "#{replaced['folder']}/**/*.{c,cpp}"]
      spec['libraries'] = [*spec['libraries'], library]
      # A pod can hold no file from outside its folder, and a linker would drop one that nothing calls.
      spec['compiler_flags'] = [*spec['compiler_flags'], %(-include "#{XCODE_FOLDER}/#{library}-backends.h")].join(' ')
      # The pod links the library where it is a dynamic framework, and the app otherwise.
      %w[pod_target_xcconfig user_target_xcconfig].each { |key| spec[key] = with_search_path(spec[key] || {}, plan) }
    end

    private

    def prepare(package)
      folder = File.join(Pod::Config.instance.installation_root, FOLDER)
      plan = ask(package, folder)
      return refuse(plan['problem']) unless plan['problem'].empty?

      File.write(File.join(folder, "#{plan['library']}-backends.h"), plan['registration'])
      plan
    end

    def ask(package, folder)
      output, status = Open3.capture2('node', File.join(__dir__, 'lib/plan.js'), package, folder, 'ios')
      raise Pod::Informative, "rggml: cannot prepare the library for #{package}" unless status.success?

      JSON.parse(output)
    end

    def refuse(problem)
      unless ENV['RGGML_FALLBACK'] == '1'
        raise Pod::Informative, "rggml: #{problem} Or keep the C ggml with ENV['RGGML_FALLBACK'] = '1' in the Podfile."
      end

      Pod::UI.warn("rggml: #{problem} The pod keeps the C ggml.")
      nil
    end

    def with_search_path(settings, plan)
      slice = "RGGML_#{plan['library'].upcase}"
      path = %("#{XCODE_FOLDER}/#{plan['library']}.xcframework/$(#{slice}_$(PLATFORM_NAME))")
      settings.merge(plan['slices'].transform_keys { |platform| "#{slice}_#{platform}" },
                     'LIBRARY_SEARCH_PATHS' => "#{settings.fetch('LIBRARY_SEARCH_PATHS', '$(inherited)')} #{path}")
    end
  end
end

Pod::Specification.singleton_class.prepend(Rggml::Hook)
