// A log that can be appended to and followed, as docs/rpc/streams.md shows it.

#include <krpc/client.h>
#include <krpc/coroutines.h>
#include <krpc/server.h>

#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "log.proxy.h"
#include "log.service.h"

namespace {

using demo::Line;
using demo::Position;

class Log final : public demo::LogIf {
 public:
  krpc::Task<krpc::Status> Append(krpc::Reader<Line> in, Position* response, krpc::RpcContext*) override {
    while (true) {
      krpc::Result<std::optional<Line>> next = co_await in.NextAsync();
      if (!next.ok() || !*next) co_return next.status();
      response->set_line(Add(**next));
    }
  }

  krpc::Task<krpc::Status> Follow(const Position* from, krpc::Writer<Line> out, krpc::RpcContext* context) override {
    for (uint64_t position = from->line();;) {
      krpc::Task<krpc::Status> appended = appended_.Wait();  // Before looking, so that no line is missed.
      for (; std::optional<Line> line = Find(position); ++position) {
        KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(*line));
      }
      const krpc::Status woken = co_await krpc::WithStopToken(context->drain_token(), appended);
      if (!woken.ok()) co_return krpc::Status::ServiceUnavailable("the server is stopping");
    }
  }

  krpc::Task<krpc::Status> Lookup(krpc::Reader<Position> in, krpc::Writer<Line> out,
                                  krpc::RpcContext* context) override {
    while (true) {
      const auto next = co_await krpc::WithStopToken(context->drain_token(), in.NextAsync());
      if (next.status().IsAborted()) co_return krpc::Status::ServiceUnavailable("the server is stopping");
      if (!next.ok() || !*next) co_return next.status();
      const std::optional<Line> line = Find((*next)->line());
      if (!line) co_return krpc::Status::NotFound("the log has no such line");
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(*line));
    }
  }

 private:
  uint64_t Add(const Line& line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(line);
    appended_.NotifyAll();
    return lines_.size();
  }

  std::optional<Line> Find(uint64_t position) {
    const std::lock_guard lock(mutex_);
    return position < lines_.size() ? std::optional(lines_[position]) : std::nullopt;
  }

  std::mutex mutex_;
  std::vector<Line> lines_;
  krpc::Event appended_;
};

krpc::Result<Position> AppendAll(const demo::LogProxy& log, const std::vector<std::string>& texts) {
  krpc::Upload<Line, Position> upload = log.Append();
  for (const std::string& text : texts) {
    Line line;
    line.set_text(text);
    if (!upload.Write(line).ok()) break;  // Finish tells why.
  }
  return upload.Finish();
}

krpc::Status Print(krpc::Reader<Line>& lines, std::string& printed) {
  while (true) {
    krpc::Result<std::optional<Line>> next = lines.Next();
    if (!next.ok()) return next.status();
    if (!*next) return krpc::Status::OK();
    printed += (*next)->text();
  }
}

krpc::Task<krpc::Result<std::optional<Line>>> FirstLine(const demo::LogProxy& log) {
  krpc::Duplex<Position, Line> lookup = log.Lookup({.idle_timeout = std::chrono::seconds(10)});
  const Position first;
  KRPC_CO_RETURN_IF_ERROR(co_await lookup.writer.WriteAsync(first));
  lookup.writer.Close();
  co_return co_await lookup.reader.NextAsync();
}

}  // namespace

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Log>());
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  krpc::Client client;
  const demo::LogProxy log(client, server.address());

  krpc::Reader<Line> lines = log.Follow(Position());
  if (AppendAll(log, {"a", "b", "c"})->line() != 3 || lines.Next()->value().text() != "a") return 1;
  if (krpc::SyncWait(FirstLine(log))->value().text() != "a") return 1;

  krpc::Duplex<Position, Line> idle = log.Lookup();
  if (!idle.writer.Write(Position()).ok() || !idle.reader.Next().ok()) return 1;

  if (!server.Shutdown() || !idle.reader.Next().status().IsRemoteError()) return 1;
  std::string printed;
  const krpc::Status ended = Print(lines, printed);
  std::cout << printed << '\n' << ended << '\n';
  return ended.IsRemoteError() && std::string("bc").starts_with(printed) ? 0 : 1;
}
