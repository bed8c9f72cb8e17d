package com.android

import org.gradle.api.Plugin
import org.gradle.api.Project

/** Lets a real build.gradle run with no SDK, and prints the arguments that CMake would get. */
class LibraryPlugin implements Plugin<Project> {

    @Override
    void apply(Project project) {
        Block android = new Block(project: project)
        project.extensions.add('android', android)
        project.configurations.register('implementation')
        project.afterEvaluate {
            android.defaultConfig.externalNativeBuild.cmake.words['arguments'].each { Object argument ->
                project.logger.quiet("${project.name} $argument")
            }
        }
    }

}
