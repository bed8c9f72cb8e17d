#pragma once

#include <jni.h>

// Android's jni.h has another type here than the JDK's.
#define AttachCurrentThread(env, arguments) AttachCurrentThread(reinterpret_cast<void **>(env), arguments)

namespace facebook::jni {
template <typename Pointer> using alias_ref = Pointer;
}
