// What krpcd adds to its status server. Each function adds a page and its metrics, and keeps what it is given.
#pragma once

#include <krpc/admission/controller.h>
#include <krpc/jni/jvm.h>
#include <krpc/status_server.h>

namespace krpc::daemon {

void AddJvmPage(StatusServer& status, const jni::Jvm& jvm);

void AddPoolsPage(StatusServer& status, const admission::Controller& controller);

}  // namespace krpc::daemon
