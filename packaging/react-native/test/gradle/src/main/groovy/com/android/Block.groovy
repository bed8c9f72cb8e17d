package com.android

import org.gradle.api.Project

/** A block of the Android plugin's settings, which takes any name. */
class Block {

    Project project
    String ndkVersion = '27.1'
    final Map<String, List<Object>> words = [:].withDefault { [] }
    private final Map<String, Block> blocks = [:]

    Object methodMissing(String name, Object arguments) {
        List<Object> values = arguments as List<Object>
        // These are the script's own.
        if (name ==~ /(get|is|resolve|reactNative)[A-Z].*|file|println/) {
            throw new MissingMethodException(name, Block, values.toArray())
        }
        if (values.size() == 1 && values.first() in Closure) {
            Closure body = values.first() as Closure
            body.delegate = block(name)
            body.resolveStrategy = Closure.DELEGATE_FIRST
            return body.call()
        }
        return words[name].addAll(values)
    }

    Object propertyMissing(String name) {
        return block(name)
    }

    void propertyMissing(String name, Object value) {
        words[name] = [value]
    }

    private Block block(String name) {
        return blocks.computeIfAbsent(name) { new Block(project: project) }
    }

}
