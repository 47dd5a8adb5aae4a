#include "base/user_code.h"

#include <glog/logging.h>

#include "base/text.h"

namespace krpc::internal {

void LogCurrentException(std::string_view culprit) {
  LOG(ERROR) << culprit << " threw " << Quoted(CurrentExceptionText());
}

}  // namespace krpc::internal
