# frozen_string_literal: true

require 'fileutils'
require 'json'
require 'pathname'

# Stands in for `pod install`: reads the Podfile, and stores each podspec as CocoaPods does.
module Pod
  class Informative < StandardError; end

  Config = Struct.new(:installation_root)
  Config.define_singleton_method(:instance) { Config.new(Pathname.pwd) }
  UI = Warning

  # Takes any attribute.
  class Specification
    attr_reader :attributes_hash

    def self.from_file(path, _subspec_name = nil)
      Pod.module_eval(File.read(path), File.expand_path(path))
    end

    def initialize
      @attributes_hash = {}
      yield self
    end

    def root
      self
    end

    def subspec(_name, &block)
      (attributes_hash['subspecs'] ||= []) << Specification.new(&block).attributes_hash
    end

    def method_missing(name, value = nil)
      value.nil? ? attributes_hash[name.to_s] : attributes_hash[name.to_s.chomp('=')] = value
    end

    def respond_to_missing?(*)
      true
    end
  end
  Spec = Specification

  # React Native's turns the search paths into a list.
  def self.install_modules_dependencies(spec)
    config = spec.pod_target_xcconfig
    config['HEADER_SEARCH_PATHS'] = [*config['HEADER_SEARCH_PATHS'], '"$(PODS_ROOT)/boost"']
  end
end

# The files that the pod has in the Pods project. As in CocoaPods, exclude_files applies to resources too.
def files(spec, root)
  listed = ->(key) { Dir.glob(spec[key] || [], base: root) - Dir.glob(spec['exclude_files'] || [], base: root) }
  headers, sources = listed['source_files'].partition { |file| file.end_with?('.h', '.hpp') }
  sources += subspec_sources(spec, root)
  { root: root, sources: sources, headers: headers, resources: listed['resources'].grep(/\.h\z/) }
end

def subspec_sources(spec, root)
  spec.fetch('subspecs', []).flat_map { |subspec| files(subspec, root)[:sources] }
end

def pod(path)
  spec = Pod::Specification.from_file(Pathname.new(path)).attributes_hash
  File.write("Pods/Local Podspecs/#{spec['name']}.podspec.json", JSON.generate(spec))
  File.write("Pods/#{spec['name']}.files.json", JSON.generate(files(spec, File.realpath(File.dirname(path)))))
end

FileUtils.mkdir_p('Pods/Local Podspecs')
load File.expand_path('Podfile')
