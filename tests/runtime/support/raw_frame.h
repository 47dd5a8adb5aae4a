// The wire format, written apart from the runtime's so that each checks the other.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::test {

inline constexpr std::string_view kHello{"hrpc\x09\0\0", 7};
inline constexpr int kNegotiationId = -33;
inline constexpr int kContextId = -3;

std::string Varint(uint64_t value);
std::string Field(int number, int64_t value);
std::string Field(int number, std::string_view bytes);

// The values of one field of a serialized message.
std::vector<int64_t> NumbersIn(const std::string& message, int number);
std::vector<std::string> StringsIn(const std::string& message, int number);

std::string LengthPrefix(uint32_t length);

// All of a frame but its body.
std::string Preamble(std::string_view header, size_t body_size);
std::string Frame(std::string_view header, std::string_view body);

// For a method of TestService. The bodies hold `text`.
std::string CallHeader(int call_id, std::string_view method);
std::string CallFrame(int call_id, std::string_view method, std::string_view text = {});
std::string AnswerFrame(int call_id, std::string_view text = {});

// The frames of a negotiation with PLAIN, in order.
std::string OfferFrame(bool tls = false);
std::string ChoiceFrame(bool tls = false, bool has_streams = false);
std::string ClientFlightFrame(std::string_view flight);
std::string ServerFlightFrame(std::string_view flight);
std::string InitiateFrame(std::string_view token);
std::string SuccessFrame();
std::string ContextFrame();

struct RawFrame {
  // Takes a frame without its length.
  static RawFrame Parse(std::string_view bytes);

  int request_id() const;
  int response_id() const;
  // The code of an error response, or -1 for any other.
  int error_code() const;
  // Of a TestService message with no sidecars.
  std::string text() const;

  std::string header;
  std::string body;
};

struct MalformedFrame {
  std::string flaw;
  std::string bytes;
};

// Frames that no receiver with a limit of 1 MiB may accept, made from a good `header` with no sidecars.
std::vector<MalformedFrame> MalformedFrames(const std::string& header, int offsets_field);

}  // namespace krpc::test
