#include "http2.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "base/user_code.h"
#include "exchange.h"
#include "fields.h"

namespace krpc::http {
namespace {

constexpr size_t kBytesPerWrite = size_t{128} << 10;
constexpr size_t kFrameHeaderBytes = 9;
constexpr int32_t kConnectionWindow = 16 << 20;

// A peer that makes us queue more than this, and reads none, is not read.
constexpr size_t kMostQueuedFrames = 4 * kMostExchanges;

// Other failures mean that the stream has closed, or that the frame is needless.
void CheckMemory(int outcome) {
  if (outcome == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
}

std::string_view AsText(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

Status Http2Failure(ssize_t code) {
  return Status::NetworkError(std::string("HTTP/2 failed: ") + nghttp2_strerror(static_cast<int>(code)));
}

}  // namespace

struct Http2::Callbacks {
  // No exception may pass through nghttp2.
  static int Run(void* self, int32_t stream_id, const auto& step) try {
    Http2& http = *static_cast<Http2*>(self);
    return step(http, static_cast<Exchange*>(nghttp2_session_get_stream_user_data(http.session(), stream_id)));
  } catch (...) {
    internal::LogCurrentException("the runtime");
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int OnBeginFields(nghttp2_session* session, const nghttp2_frame* frame, void* self) {
    return Run(self, 0, [&](Http2& http, Exchange* /*none*/) {
      http.field_bytes_ = 0;
      if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
      Exchange& exchange = http.opener_();
      exchange.stream_id = frame->hd.stream_id;
      return nghttp2_session_set_stream_user_data(session, exchange.stream_id, &exchange);
    });
  }

  static int OnField(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                     const uint8_t* value, size_t value_size, uint8_t /*flags*/, void* self) {
    return Run(self, frame->hd.stream_id, [&](Http2& http, Exchange* exchange) -> int {
      // The exchange refuses a block that is too large, and says why. This stops one that goes on and on.
      http.field_bytes_ += CostOfField(AsText(name, name_size), AsText(value, value_size));
      if (http.field_bytes_ > 8 * kMostFieldBytes) return NGHTTP2_ERR_CALLBACK_FAILURE;
      if (exchange != nullptr) exchange->OnField(AsText(name, name_size), AsText(value, value_size));
      return 0;
    });
  }

  static int OnFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    return Run(self, frame->hd.stream_id, [&](Http2& http, Exchange* exchange) {
      const uint8_t type = frame->hd.type;
      http.has_heard_settings_ |= type == NGHTTP2_SETTINGS;
      http.has_heard_goaway_ |= type == NGHTTP2_GOAWAY;
      // The peer has heard the notice, so all that it sent before that has come.
      if (type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0 && http.has_given_notice_) http.Leave(true);
      if (exchange == nullptr) return 0;
      if (type == NGHTTP2_HEADERS) exchange->OnFieldsEnd();
      if (EndsStream(*frame)) exchange->OnEnd();
      return 0;
    });
  }

  static int OnData(nghttp2_session* session, uint8_t /*flags*/, int32_t stream_id, const uint8_t* bytes, size_t size,
                    void* self) {
    return Run(self, stream_id, [&](Http2& /*http*/, Exchange* exchange) {
      // A stream whose reader has stopped must not hold up the others.
      CheckMemory(nghttp2_session_consume_connection(session, size));
      if (exchange != nullptr) exchange->OnData(AsText(bytes, size));
      return 0;
    });
  }

  static int OnFrameSent(nghttp2_session* session, const nghttp2_frame* frame, void* self) {
    const int32_t id = frame->hd.stream_id;
    const Http2& http = *static_cast<Http2*>(self);
    // Only now, as a ping would overtake the notice.
    if (frame->hd.type == NGHTTP2_GOAWAY && http.has_given_notice_ && !http.has_left_) {
      return nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE, nullptr);
    }
    if (!http.opener_ || !EndsStream(*frame)) return 0;
    // The call has been answered, so the rest of its request is not wanted.
    if (nghttp2_session_get_stream_remote_close(session, id) != 0) return 0;
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
  }

  // Or its caller would wait for ever.
  static int OnFrameNotSent(nghttp2_session* session, const nghttp2_frame* frame, int error, void* self) {
    if (!static_cast<Http2*>(self)->opener_ || error != NGHTTP2_ERR_FRAME_SIZE_ERROR) return 0;
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_INTERNAL_ERROR);
  }

  static int OnClosed(nghttp2_session* /*session*/, int32_t stream_id, uint32_t error_code, void* self) {
    return Run(self, stream_id, [&](Http2& /*http*/, Exchange* exchange) {
      if (exchange != nullptr) exchange->OnClosed(error_code);
      return 0;
    });
  }

  static ssize_t MeasureData(nghttp2_session* session, int32_t stream_id, uint8_t* /*buffer*/, size_t room,
                             uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    return Run(self, stream_id, [&](Http2& http, Exchange* exchange) -> int {
      const Outbox& outbox = exchange->outbox;
      if (outbox.size() == 0 && !outbox.has_ended()) return NGHTTP2_ERR_DEFERRED;
      *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
      if (outbox.has_ended() && outbox.size() <= room) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (const std::vector<nghttp2_nv>& trailers = http.List(outbox.trailers()); !trailers.empty()) {
          *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
          CheckMemory(nghttp2_submit_trailer(session, stream_id, trailers.data(), trailers.size()));
        }
      }
      return static_cast<int>(std::min(outbox.size(), room));
    });
  }

  static int SendData(nghttp2_session* /*session*/, nghttp2_frame* frame, const uint8_t* header, size_t size,
                      nghttp2_data_source* /*source*/, void* self) {
    return Run(self, frame->hd.stream_id, [&](Http2& http, Exchange* exchange) -> int {
      std::string& output = *http.output_;
      if (exchange->outbox.size() > size) output.reserve(kBytesPerWrite + 2 * size);
      output += AsText(header, kFrameHeaderBytes);
      exchange->outbox.MoveTo(output, size);
      exchange->OnSent(size);
      return output.size() >= kBytesPerWrite ? NGHTTP2_ERR_PAUSE : 0;
    });
  }

  static bool EndsStream(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static constexpr nghttp2_data_provider kFromOutbox{{}, &MeasureData};
};

Http2::Http2(Opener opener) : opener_(std::move(opener)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  CheckMemory(nghttp2_session_callbacks_new(&callbacks));
  const internal::Owned<nghttp2_session_callbacks, nghttp2_session_callbacks_del> owned_callbacks(callbacks);
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, &Callbacks::OnBeginFields);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, &Callbacks::OnField);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, &Callbacks::OnFrame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, &Callbacks::OnData);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, &Callbacks::OnFrameSent);
  nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, &Callbacks::OnFrameNotSent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, &Callbacks::OnClosed);
  nghttp2_session_callbacks_set_send_data_callback(callbacks, &Callbacks::SendData);

  nghttp2_option* options = nullptr;
  CheckMemory(nghttp2_option_new(&options));
  const internal::Owned<nghttp2_option, nghttp2_option_del> owned_options(options);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);

  nghttp2_session* made = nullptr;
  CheckMemory((opener_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&made, callbacks, this, options));
  session_.reset(made);
  const std::array<nghttp2_settings_entry, 3> settings{
      {opener_ ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMostExchanges}
               : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kBodyWindow},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMostFieldBytes}}};
  CheckMemory(nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
  CheckMemory(nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, kConnectionWindow));
}

Status Http2::Receive(std::string_view input) {
  const ssize_t taken = nghttp2_session_mem_recv(session(), internal::AsBytes(input), input.size());
  return taken < 0 ? Http2Failure(taken) : Status();
}

Status Http2::Produce(std::string& output) {
  output_ = &output;
  while (output.size() < kBytesPerWrite) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &bytes);
    if (size <= 0) return size < 0 ? Http2Failure(size) : Status();
    output += AsText(bytes, size);
  }
  return {};
}

bool Http2::wants_input() const { return nghttp2_session_get_outbound_queue_size(session()) < kMostQueuedFrames; }

bool Http2::is_done() const {
  return nghttp2_session_want_read(session()) == 0 && nghttp2_session_want_write(session()) == 0;
}

std::vector<nghttp2_nv>& Http2::List(std::string_view fields) {
  list_.clear();
  ForEachField(fields, [this](std::string_view name, std::string_view value) {
    // Values that differ each time would only push others out of HPACK's table.
    list_.push_back({const_cast<uint8_t*>(internal::AsBytes(name)), const_cast<uint8_t*>(internal::AsBytes(value)),
                     name.size(), value.size(),
                     static_cast<uint8_t>(name == "grpc-timeout" ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE)});
  });
  return list_;
}

void Http2::Respond(Exchange& exchange, std::string_view fields, bool has_body) {
  const std::vector<nghttp2_nv>& list = List(fields);
  CheckMemory(nghttp2_submit_response(session(), exchange.stream_id, list.data(), list.size(),
                                      has_body ? &Callbacks::kFromOutbox : nullptr));
}

bool Http2::Request(Exchange& exchange, std::string_view fields) {
  const std::vector<nghttp2_nv>& list = List(fields);
  exchange.stream_id =
      nghttp2_submit_request(session(), nullptr, list.data(), list.size(), &Callbacks::kFromOutbox, &exchange);
  return exchange.stream_id > 0;
}

bool Http2::takes_requests() const {
  return !has_heard_goaway_ && nghttp2_session_get_next_stream_id(session()) < (uint32_t{1} << 30);
}

void Http2::Resume(Exchange& exchange) { CheckMemory(nghttp2_session_resume_data(session(), exchange.stream_id)); }

void Http2::Consume(Exchange& exchange, size_t bytes) {
  CheckMemory(nghttp2_session_consume_stream(session(), exchange.stream_id, bytes));
}

void Http2::Cancel(Exchange& exchange) {
  CheckMemory(nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, exchange.stream_id, NGHTTP2_CANCEL));
}

void Http2::Leave(bool at_once) {
  if (at_once && !std::exchange(has_left_, true)) {
    CheckMemory(nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session()),
                                      NGHTTP2_NO_ERROR, nullptr, 0));
  } else if (!has_left_ && !std::exchange(has_given_notice_, true)) {
    CheckMemory(nghttp2_submit_shutdown_notice(session()));
  }
}

}  // namespace krpc::http
