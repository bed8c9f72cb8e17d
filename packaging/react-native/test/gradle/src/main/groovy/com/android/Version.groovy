package com.android

/** The Android plugin's version, which whisper.rn reads. */
class Version {

    public static final String ANDROID_GRADLE_PLUGIN_VERSION = '8.11.0'

}
