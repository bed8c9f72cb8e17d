# frozen_string_literal: true

require 'fileutils'
require 'json'
require 'open3'
require_relative 'lib/podspec'

# Swaps rggml into the pods of llama.rn and whisper.rn. At the top of ios/Podfile:
#
#   require_relative '../node_modules/rggml/rggml'
module Rggml
  # The variable that has each podspec build from source.
  FROM_SOURCE = {
    'llama-rn.podspec' => 'RNLLAMA_BUILD_FROM_SOURCE',
    'whisper-rn.podspec' => 'RNWHISPER_BUILD_FROM_SOURCE'
  }.freeze

  # Goes in front of the class methods of Pod::Specification.
  module Hook
    def from_file(path, subspec_name = nil)
      variable = FROM_SOURCE[File.basename(path)]
      package = File.dirname(File.expand_path(path))
      plan = variable && Rggml.plan(package)
      return super unless plan

      ENV[variable] = '1'
      super.tap do |spec|
        podspec = Podspec.new(spec.root.attributes_hash, package)
        podspec.replace_ggml(plan['library'], plan['replaced'])
        podspec.hide_headers
      end
    end
  end

  class << self
    # Nil if the package is to keep the C ggml. CocoaPods reads a podspec several times, and by several paths.
    def plan(package)
      @plans ||= {}
      real = File.realpath(package)
      @plans.fetch(real) { @plans[real] = prepare(real) }
    end

    private

    def prepare(package)
      folder = File.join(Pod::Config.instance.installation_root, Podspec::FOLDER)
      plan = ask(package, folder)
      return refuse(plan['problem']) unless plan['problem'].empty?

      plan['warnings'].each { |warning| Pod::UI.warn("rggml: #{warning}") }
      write(File.join(folder, "#{plan['library']}-prelude.h"), plan['header'])
      forward_codegen_header(package, folder)
      plan
    end

    def ask(package, folder)
      output, status = Open3.capture2('node', File.join(__dir__, 'lib/plan.js'), package, folder, 'ios')
      raise Pod::Informative, "rggml: cannot prepare the library for #{package}" unless status.success?

      JSON.parse(output)
    end

    def refuse(problem)
      unless ENV['RGGML_FALLBACK'] == '1'
        raise Pod::Informative, "rggml: #{problem}\nOr keep the C ggml with ENV['RGGML_FALLBACK'] = '1' in the Podfile."
      end

      Pod::UI.warn("rggml: #{problem}\nThe pod keeps the C ggml.")
      nil
    end

    # llama.rn imports the header that React Native generates for it by its bare name, which only a header map knows.
    def forward_codegen_header(package, folder)
      manifest = JSON.parse(File.read(File.join(package, 'package.json'), encoding: 'UTF-8'))
      name = manifest.dig('codegenConfig', 'name')
      write(File.join(folder, 'include', "#{name}.h"), "#import <#{name}/#{name}.h>\n") if name
    end

    # Xcode would compile the whole pod again after a needless write.
    def write(path, text)
      FileUtils.mkdir_p(File.dirname(path))
      File.write(path, text) unless File.exist?(path) && File.read(path) == text
    end
  end
end

Pod::Specification.singleton_class.prepend(Rggml::Hook)
