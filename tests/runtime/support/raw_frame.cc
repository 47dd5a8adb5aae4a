#include "support/raw_frame.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>

#include <stdexcept>

namespace krpc::test {
namespace {

using google::protobuf::UnknownField;

template <typename Read>
auto ValuesIn(const std::string& message, int number, UnknownField::Type type, Read read) {
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(message)) throw std::runtime_error("the bytes are not a protobuf message");
  std::vector<decltype(read(fields.field(0)))> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() == number && fields.field(i).type() == type) values.push_back(read(fields.field(i)));
  }
  return values;
}

std::string Features(bool tls) { return Field(1, 1) + (tls ? Field(1, 2) : ""); }
std::string Flight(std::string_view flight) { return Field(2, 5) + Field(5, flight); }
std::string PlainMechanism() { return Field(4, Field(2, "PLAIN")); }

}  // namespace

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value > 0x7f; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string Field(int number, int64_t value) { return Varint(number << 3) + Varint(value); }

std::string Field(int number, std::string_view bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + std::string(bytes);
}

std::vector<int64_t> NumbersIn(const std::string& message, int number) {
  return ValuesIn(message, number, UnknownField::TYPE_VARINT,
                  [](const UnknownField& field) { return static_cast<int64_t>(field.varint()); });
}

std::vector<std::string> StringsIn(const std::string& message, int number) {
  return ValuesIn(message, number, UnknownField::TYPE_LENGTH_DELIMITED,
                  [](const UnknownField& field) { return std::string(field.length_delimited()); });
}

std::string LengthPrefix(uint32_t length) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(length >> shift);
  return bytes;
}

std::string Preamble(std::string_view header, size_t body_size) {
  const std::string rest = Varint(header.size()) + std::string(header) + Varint(body_size);
  return LengthPrefix(rest.size() + body_size) + rest;
}

std::string Frame(std::string_view header, std::string_view body) {
  return Preamble(header, body.size()) + std::string(body);
}

std::string CallHeader(int call_id, std::string_view method) {
  return Field(3, call_id) + Field(6, Field(1, "krpc.test.TestService") + Field(2, method));
}

std::string CallFrame(int call_id, std::string_view method, std::string_view text) {
  return Frame(CallHeader(call_id, method), Field(1, text));
}

std::string AnswerFrame(int call_id, std::string_view text) { return Frame(Field(1, call_id), Field(1, text)); }

std::string OfferFrame(bool tls) { return Frame(Field(3, kNegotiationId), Features(tls) + Field(2, 1)); }
std::string ChoiceFrame(bool tls, bool has_streams) {
  return Frame(Field(1, kNegotiationId),
               Features(tls) + (has_streams ? Field(1, 1010) : "") + Field(2, 1) + PlainMechanism());
}
std::string ClientFlightFrame(std::string_view flight) { return Frame(Field(3, kNegotiationId), Flight(flight)); }
std::string ServerFlightFrame(std::string_view flight) { return Frame(Field(1, kNegotiationId), Flight(flight)); }
std::string InitiateFrame(std::string_view token) {
  return Frame(Field(3, kNegotiationId), Field(2, 2) + Field(3, token) + PlainMechanism());
}
std::string SuccessFrame() { return Frame(Field(1, kNegotiationId), Field(2, int64_t{0})); }
std::string ContextFrame() { return Frame(Field(3, kContextId), ""); }

RawFrame RawFrame::Parse(std::string_view bytes) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  RawFrame frame;
  for (std::string* part : {&frame.header, &frame.body}) {
    int size = 0;
    if (!in.ReadVarintSizeAsInt(&size) || !in.ReadString(part, size)) throw std::runtime_error("a frame is cut short");
  }
  if (!in.ExpectAtEnd()) throw std::runtime_error("a frame has bytes after its body");
  return frame;
}

int RawFrame::request_id() const { return static_cast<int>(NumbersIn(header, 3).at(0)); }
int RawFrame::response_id() const { return static_cast<int>(NumbersIn(header, 1).at(0)); }
int RawFrame::error_code() const {
  return NumbersIn(header, 2) == std::vector<int64_t>{1} ? static_cast<int>(NumbersIn(body, 2).at(0)) : -1;
}
std::string RawFrame::text() const { return StringsIn(body, 1).at(0); }

std::vector<MalformedFrame> MalformedFrames(const std::string& header, int offsets_field) {
  const auto sized = [](const std::string& rest) { return LengthPrefix(rest.size()) + rest; };
  const std::string head = Varint(header.size()) + header;
  std::string too_many_offsets;
  for (int i = 0; i <= 10'000; ++i) too_many_offsets += Field(offsets_field, int64_t{0});
  return {
      {"zero length", LengthPrefix(0)},
      {"one byte over the limit", LengthPrefix((1 << 20) - 3)},
      {"negative length", LengthPrefix(0x80000000)},
      {"length that wraps", LengthPrefix(0xffffffff)},
      {"header longer than the frame", sized(Varint(100) + header)},
      {"endless header length", sized(std::string(12, '\xff'))},
      {"no body length", sized(head)},
      {"endless body length", sized(head + std::string(12, '\xff'))},
      {"body length that wraps", sized(head + Varint((uint64_t{1} << 32) + 2) + "ab")},
      {"body longer than the frame", sized(head + Varint(3) + "ab")},
      {"bytes after the body", sized(head + Varint(1) + "ab")},
      {"header that is not a message", Frame("\xff\xff\xff", "")},
      {"no call id", Frame("", "")},
      {"offset beyond the body", Frame(header + Field(offsets_field, 3), "ab")},
      {"huge offset", Frame(header + Field(offsets_field, 0xffffffff), "ab")},
      {"offsets that decrease", Frame(header + Field(offsets_field, 2) + Field(offsets_field, 1), "ab")},
      {"too many sidecars", Frame(header + too_many_offsets, "")},
  };
}

}  // namespace krpc::test
