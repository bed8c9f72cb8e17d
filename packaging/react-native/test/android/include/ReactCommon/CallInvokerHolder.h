#pragma once

#include <ReactCommon/CallInvoker.h>
#include <memory>

namespace facebook::react {
struct CallInvokerHolder {
    using javaobject = CallInvokerHolder *;
    CallInvokerHolder *cthis() { return this; }
    std::shared_ptr<CallInvoker> getCallInvoker() { return nullptr; }
};
} // namespace facebook::react
