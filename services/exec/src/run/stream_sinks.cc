// The two sinks that send rows: to another fragment, and to the client.
#include <algorithm>
#include <atomic>
#include <utility>

#include "duck/quote.h"
#include "run/sink.h"
#include "run/stopwatch.h"
#include "schedule/counters.h"

namespace krpc::exec {
namespace {

class SendingSink final : public Sink {
 public:
  SendingSink(exchange::Sender sender, bool as_text, bool is_merged)
      : sender_(std::move(sender)), as_text_(as_text), is_merged_(is_merged) {}

  Status Finish(Connection& /*connection*/) override { return sender_.Finish(); }

  bool IsWanted() const override { return !sender_.receivers_closed(); }

  void AddCounters(control::Counters& counters) const override {
    const exchange::SenderStats sent = sender_.GetStats();
    counters[counter::kRowsOut] = rows_;
    counters[counter::kBytesOut] = static_cast<int64_t>(sent.bytes_sent);
    counters[counter::kOutputWait] = Nanoseconds(sent.blocked_time);
  }

  Status Consume(Connection& connection, const std::string& select, const std::function<void()>& close_input) override {
    const std::string sql = as_text_ ? SelectAsText(select) : select;
    return connection.Stream(sql, sender_.schema(), [&](const exchange::Batch& batch) -> Result<bool> {
      const bool is_first = rows_.fetch_add(static_cast<int64_t>(batch.rows())) == 0;
      // It has sorted by its first row, so it will read no more. Input that it has abandoned could hold up the senders'
      // rows for another instance, which the merge waits for while this one waits for the merge.
      if (is_first && is_merged_) close_input();
      KRPC_RETURN_IF_ERROR(sender_.Send(batch));
      // A client, or a LIMIT, may need no more than these.
      if (is_first) KRPC_RETURN_IF_ERROR(sender_.Flush());
      return IsWanted();
    });
  }

 private:
  exchange::Sender sender_;
  const bool as_text_;
  const bool is_merged_;
  std::atomic<int64_t> rows_ = 0;
};

}  // namespace

Result<std::unique_ptr<Sink>> MakeSendingSink(const QueryContext& query, size_t fragment, size_t position) {
  exchange::SenderOptions options = query.layout.SenderOf(fragment, position);
  options.buffer_bytes = query.memory.stream_buffer;
  // A merging receiver takes a batch from each sender, whatever its own buffer.
  options.batch_bytes = std::min(options.batch_bytes, options.buffer_bytes / 8);
  options.stop_token = query.stop;
  Result<exchange::Sender> sender = query.resources.streams.CreateSender(std::move(options));
  KRPC_RETURN_IF_ERROR(sender.status());
  const catalog::FragmentPB& plan = query.layout.fragment(fragment);
  const bool is_merged = plan.has_data_stream() && query.layout.InstanceCount(fragment) > 1 &&
                         !query.layout.ReceiverOf(plan.data_stream().consumer(), 0).merge_keys.empty();
  return {std::make_unique<SendingSink>(*std::move(sender), /*as_text=*/plan.has_plan_root(), is_merged)};
}

}  // namespace krpc::exec
