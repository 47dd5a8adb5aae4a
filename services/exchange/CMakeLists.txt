krpc_add_service_library(exchange
  PROTOS krpc/exchange/data_stream_service.proto
  SOURCES
    src/batch/arrow_export.cc
    src/batch/arrow_import.cc
    src/batch/batch.cc
    src/batch/builder.cc
    src/batch/checks.cc
    src/batch/codec.cc
    src/batch/hash.cc
    src/batch/order.cc
    src/batch/type.cc
    src/data_stream_service.cc
    src/stream/channel.cc
    src/stream/closed_receivers.cc
    src/stream/credit_ledger.cc
    src/stream/inbox.cc
    src/stream/inbox_consuming.cc
    src/stream/link.cc
    src/stream/merger.cc
    src/stream/outbox.cc
    src/stream/outbox_watch.cc
    src/stream/packer.cc
    src/stream/receiver.cc
    src/stream/registry.cc
    src/stream/router.cc
    src/stream/sender.cc
    src/stream/stream_manager.cc
    src/stream/unpacker.cc
  PUBLIC krpc::common
  PRIVATE krpc::lz4)
