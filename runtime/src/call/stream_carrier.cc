#include "call/stream_carrier.h"

#include <utility>

#include "call/stream.h"

namespace krpc::internal {

void StreamCarrier::AddToLine(std::shared_ptr<Stream> stream) {
  Line added;
  added.push_back(std::move(stream));
  Append(added);
}

void StreamCarrier::Append(Line& streams) {
  const MutexLock lock(line_mutex_);
  line_.splice(line_.end(), streams);
  has_line_ = true;
}

bool StreamCarrier::ServeLine() {
  Line first;
  {
    const MutexLock lock(line_mutex_);
    if (line_.empty()) return false;
    first.splice(first.end(), line_, line_.begin());
    has_line_ = !line_.empty();
  }
  if (first.front()->TakeTurn()) Append(first);
  return true;
}

}  // namespace krpc::internal
