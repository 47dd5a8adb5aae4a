#include <krpc/exchange/arrow_stream.h>

#include <cerrno>
#include <new>
#include <string>
#include <system_error>
#include <utility>

namespace krpc::exchange {
namespace {

Status CheckStreamCall(ArrowArrayStream* stream, int code) {
  if (code == 0) return {};
  const char* const text = stream->get_last_error(stream);
  return Status::IOError("the Arrow stream failed: " +
                         (text != nullptr ? text : std::generic_category().message(code)));
}

Status SendArrays(Sender& sender, ArrowArrayStream* stream) {
  // The arrays do not tell their own types, so reading them as the sender's would be a guess.
  const Result<Schema> schema = SchemaOfStream(stream);
  if (!schema.ok()) return schema.status();
  while (!sender.receivers_closed()) {
    ArrowArray array{};
    KRPC_RETURN_IF_ERROR(CheckStreamCall(stream, stream->get_next(stream, &array)));
    if (array.release == nullptr) break;
    const Result<Batch> batch = Batch::Import(*schema, &array);
    KRPC_RETURN_IF_ERROR(batch.ok() ? sender.Send(*batch) : batch.status().Prepend("bad batch"));
  }
  return {};
}

struct ExportedReceiver {
  static ExportedReceiver& Of(ArrowArrayStream* stream) {
    return *static_cast<ExportedReceiver*>(stream->private_data);
  }

  // No exception may pass into a C caller.
  template <typename Call>
  int CodeOf(const Call& call) {
    try {
      const Status status = call();
      if (status.ok()) return 0;
      error = status.ToString();
      return status.IsAborted()           ? ECANCELED
             : status.IsTimedOut()        ? ETIMEDOUT
             : status.IsInvalidArgument() ? EINVAL
                                          : EIO;
    } catch (const std::bad_alloc&) {
      error.clear();
      return ENOMEM;
    }
  }

  std::shared_ptr<Receiver> receiver;
  std::string error{};
};

}  // namespace

Result<Schema> SchemaOfStream(ArrowArrayStream* stream) {
  if (stream == nullptr || stream->release == nullptr) return Status::InvalidArgument("the stream has been released");
  ArrowSchema described{};
  KRPC_RETURN_IF_ERROR(CheckStreamCall(stream, stream->get_schema(stream, &described)));
  Result<Schema> schema = Schema::Import(described);
  if (described.release != nullptr) described.release(&described);
  return schema;
}

Status SendStream(Sender& sender, ArrowArrayStream* stream) {
  Status sent = SendArrays(sender, stream);
  if (!sent.ok()) sender.Cancel(sent);
  if (stream != nullptr && stream->release != nullptr) stream->release(stream);
  return sent;
}

void ExportStream(std::shared_ptr<Receiver> receiver, ArrowArrayStream* out) {
  out->private_data = new ExportedReceiver{std::move(receiver)};
  out->get_schema = [](ArrowArrayStream* stream, ArrowSchema* schema) {
    ExportedReceiver& self = ExportedReceiver::Of(stream);
    return self.CodeOf([&] {
      self.receiver->schema().Export(schema);
      return Status();
    });
  };
  out->get_next = [](ArrowArrayStream* stream, ArrowArray* array) {
    ExportedReceiver& self = ExportedReceiver::Of(stream);
    return self.CodeOf([&] { return self.receiver->Next(array).status(); });
  };
  out->get_last_error = [](ArrowArrayStream* stream) {
    const std::string& error = ExportedReceiver::Of(stream).error;
    return error.empty() ? nullptr : error.c_str();
  };
  out->release = [](ArrowArrayStream* stream) {
    delete &ExportedReceiver::Of(stream);
    stream->release = nullptr;
  };
}

}  // namespace krpc::exchange
