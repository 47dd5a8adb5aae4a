#include "server/request_memory.h"

#include <google/protobuf/io/zero_copy_stream.h>

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "call/message_scan.h"

namespace krpc::internal {
namespace {

// Parsing a request of this size makes a few megabytes at worst, with messages of a usual width.
constexpr size_t kSmallRequestBytes = size_t{16} << 10;
constexpr size_t kUsualWorstGrowth = 128;
// What such a request takes of the arena if it has many small fields. To measure it takes longer than to parse it.
constexpr size_t kLargestUsualArena = 16 * kSmallRequestBytes;

// A request that is hardly larger parsed than it was on the wire is never refused, since its frame was let in.
size_t HarmlessGrowth(size_t wire_bytes) { return (size_t{4} << 10) + wire_bytes / 8; }

// With an allowance for malloc's header on each block.
size_t BytesOf(const google::protobuf::Arena& arena) {
  const size_t bytes = arena.SpaceAllocated();
  return bytes + bytes / 256;
}

// Without a schema, strings cannot be told from other fields. Unknown fields are one string, which grows by doubling,
// and each other string has a header on the heap that is smaller than its object on the arena.
size_t LiteHeapBytes(size_t wire_bytes, size_t arena_bytes) {
  return 2 * wire_bytes + std::min(arena_bytes, wire_bytes);
}

// Gives a parser small pieces, and ends early once `may_continue` says no.
class GatedInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  GatedInput(std::string_view bytes, std::function<bool()> may_continue)
      : bytes_(bytes), may_continue_(std::move(may_continue)) {}

  bool Next(const void** data, int* size) override {
    if (offset_ == bytes_.size() || !may_continue_()) return false;
    const std::string_view piece = bytes_.substr(offset_, kSmallRequestBytes / 4);
    *data = piece.data();
    *size = static_cast<int>(piece.size());
    offset_ += piece.size();
    return true;
  }
  void BackUp(int count) override { offset_ -= count; }
  bool Skip(int count) override {
    const size_t wanted = offset_ + count;
    offset_ = std::min(wanted, bytes_.size());
    return offset_ == wanted;
  }
  int64_t ByteCount() const override { return static_cast<int64_t>(offset_); }

 private:
  const std::string_view bytes_;
  const std::function<bool()> may_continue_;
  size_t offset_ = 0;
};

}  // namespace

Status RequestMemory::Parse(google::protobuf::MessageLite& message, const google::protobuf::Arena& arena,
                            bool may_overdraw) {
  // Calls that were queued before the budget was spent must not each add their worst to it, however small they are.
  const BufferPool& pool = request_.pool();
  if (request_.message().size() > std::min(kSmallRequestBytes, pool.budget() / kUsualWorstGrowth) ||
      pool.budget_spent()) {
    return ParseLarge(message, arena, may_overdraw);
  }
  KRPC_RETURN_IF_ERROR(ParseMessage(request_.message(), &message));
  const size_t arena_bytes = BytesOf(arena);
  if (arena_bytes > kSmallRequestBytes) KRPC_RETURN_IF_ERROR(Reserve(arena_bytes, may_overdraw));
  uncounted_ = &message;
  uncounted_arena_bytes_ = arena_bytes;
  // The handler may drop the sidecars, and the message's bytes with them.
  if (arena_bytes > kLargestUsualArena || !request_.sidecars().empty()) CountSmallRequest();
  return {};
}

void RequestMemory::CountSmallRequest() {
  if (uncounted_ == nullptr) return;
  const std::string_view bytes = request_.message();
  const google::protobuf::Message* const type = Scannable(*std::exchange(uncounted_, nullptr));
  FinishCounting(uncounted_arena_bytes_ + (type != nullptr ? EstimateHeapBytes(bytes, *type)
                                                           : LiteHeapBytes(bytes.size(), uncounted_arena_bytes_)));
}

Status RequestMemory::ParseLarge(google::protobuf::MessageLite& message, const google::protobuf::Arena& arena,
                                 bool may_overdraw) {
  const std::string_view bytes = request_.message();
  if (const google::protobuf::Message* const type = Scannable(message)) {
    const Result<ParsedSize> estimate = EstimateParsedSize(bytes, *type);
    if (!estimate.ok()) return estimate.status();
    KRPC_RETURN_IF_ERROR(Reserve(estimate->total(), may_overdraw));
    KRPC_RETURN_IF_ERROR(ParseMessageWithoutLimit(bytes, &message));
    FinishCounting(BytesOf(arena) + estimate->heap);
    return {};
  }

  // A lite message can only be watched as it grows. Its arrays may double within a piece, and so may the arena.
  Status room;
  GatedInput input(bytes, [&] {
    const size_t arena_bytes = BytesOf(arena);
    if (room.ok()) room = Reserve(2 * arena_bytes + LiteHeapBytes(bytes.size(), arena_bytes), may_overdraw);
    return room.ok();
  });
  const bool parsed = message.ParsePartialFromBoundedZeroCopyStream(&input, static_cast<int>(bytes.size()));
  KRPC_RETURN_IF_ERROR(room);
  KRPC_RETURN_IF_ERROR(OutcomeOfParsing(parsed, bytes, message));
  // Unknown values of a packed enum are kept with a tag each, so they can be longer than they were.
  const size_t kept_bytes = std::max(bytes.size(), message.ByteSizeLong());
  FinishCounting(BytesOf(arena) + LiteHeapBytes(kept_bytes, BytesOf(arena)));
  return {};
}

// The serialized message is about to be freed, so only what exceeds it must fit. Both count until then.
Status RequestMemory::Reserve(size_t parsed_bytes, bool may_overdraw) {
  const size_t wire_bytes = request_.message().size();
  const size_t before = parsed_bytes_.load(std::memory_order_relaxed);
  if (parsed_bytes <= before) return {};
  if (parsed_bytes > wire_bytes + HarmlessGrowth(wire_bytes)) {
    BufferPool& pool = request_.pool();
    const auto need = [&] {
      return "parsing the request's " + std::to_string(wire_bytes) + " bytes needs about " +
             std::to_string(parsed_bytes) + " bytes of memory";
    };
    if (request_.bytes_counted() - wire_bytes + parsed_bytes > pool.budget()) {
      return Status::InvalidArgument(need() + ", and a connection may use " + std::to_string(pool.budget()) +
                                     " (ServerOptions::max_memory_bytes_per_connection, or half of max_memory_bytes)");
    }
    if (!may_overdraw) {
      if (!pool.TryCharge(parsed_bytes - before, /*overdraft=*/wire_bytes)) {
        return Status::ServiceUnavailable(need() +
                                          ", which the server or this connection's share does not have now "
                                          "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)");
      }
      parsed_bytes_.store(parsed_bytes, std::memory_order_relaxed);
    }
  }
  SetParsedBytes(parsed_bytes);
  return {};
}

// The frame goes on counting for the message's bytes after they are freed, so that much is counted already.
void RequestMemory::FinishCounting(size_t parsed_bytes) {
  const size_t freed = request_.DropMessage();
  SetParsedBytes(parsed_bytes - std::min(parsed_bytes, freed));
}

void RequestMemory::DropSidecars() {
  if (request_.sidecars().empty()) return;
  request_.DropSidecars();
  frame_bytes_.store(0, std::memory_order_relaxed);
}

}  // namespace krpc::internal
