#include "request_template.h"

#include <sstream>
#include <utility>

#include "base/text.h"
#include "files.h"

namespace krpc::cli {
namespace {

char AnyOf(std::string_view characters, std::mt19937_64& random) { return characters[random() % characters.size()]; }

// Of version 4.
std::string RandomUuid(std::mt19937_64& random) {
  std::string uuid = "xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx";
  for (char& digit : uuid) {
    if (digit == 'x' || digit == 'v') digit = AnyOf(digit == 'x' ? "0123456789abcdef" : "89ab", random);
  }
  return uuid;
}

}  // namespace

Result<RequestTemplate> RequestTemplate::Parse(std::string_view text, size_t max_bytes) {
  RequestTemplate parsed;
  size_t room = max_bytes;
  for (size_t open = text.find("{{"); open != std::string_view::npos; open = text.find("{{")) {
    const size_t close = text.find("}}", open);
    if (close == std::string_view::npos) return Status::InvalidArgument("it has {{ with no }} after it");
    Result<Placeholder> placeholder = ParsePlaceholder(std::string(text.substr(open + 2, close - open - 2)));
    KRPC_RETURN_IF_ERROR(placeholder.status());
    const size_t letters = placeholder->kind == Kind::kLetters ? placeholder->arguments[0] : 0;
    if (letters > room) return TooLong("it would have", max_bytes);
    room -= letters;
    placeholder->text_before = text.substr(0, open);
    parsed.placeholders_.push_back(*std::move(placeholder));
    text.remove_prefix(close + 2);
  }
  parsed.text_after_ = text;
  return parsed;
}

Result<RequestTemplate::Placeholder> RequestTemplate::ParsePlaceholder(const std::string& words) {
  std::istringstream in(words);
  std::string name;
  in >> name;
  std::vector<int64_t> numbers;
  bool are_numbers = true;
  while (are_numbers && !in.eof() && !(in >> std::ws).eof()) are_numbers = !(in >> numbers.emplace_back()).fail();
  const auto is = [&](std::string_view wanted, size_t count) {
    return are_numbers && name == wanted && numbers.size() == count;
  };
  if (is("number", 0)) return Placeholder{{}, Kind::kNumber, {0}};
  if (is("number", 1) && numbers[0] >= 0) return Placeholder{{}, Kind::kNumber, numbers};
  if (is("random", 2) && numbers[0] > numbers[1]) {
    return Status::InvalidArgument(internal::Quoted("{{" + words + "}}") + " has its lowest above its highest");
  }
  if (is("random", 2)) return Placeholder{{}, Kind::kRandom, numbers};
  if (is("letters", 1) && numbers[0] >= 0) return Placeholder{{}, Kind::kLetters, numbers};
  if (is("uuid", 0)) return Placeholder{{}, Kind::kUuid, {}};
  return Status::InvalidArgument(internal::Quoted("{{" + words + "}}") +
                                 " is not a placeholder; there are {{number}}, {{number FIRST}}, "
                                 "{{random LOWEST HIGHEST}}, {{letters COUNT}} and {{uuid}}");
}

std::string RequestTemplate::Fill(uint64_t number, std::mt19937_64& random) const {
  std::string text;
  for (const auto& [text_before, kind, arguments] : placeholders_) {
    text += text_before;
    switch (kind) {
      case Kind::kNumber:
        text += std::to_string(static_cast<uint64_t>(arguments[0]) + number);
        break;
      case Kind::kRandom:
        text += std::to_string(std::uniform_int_distribution<int64_t>(arguments[0], arguments[1])(random));
        break;
      case Kind::kLetters:
        for (int64_t i = 0; i < arguments[0]; ++i) text += AnyOf("abcdefghijklmnopqrstuvwxyz", random);
        break;
      case Kind::kUuid:
        text += RandomUuid(random);
        break;
    }
  }
  return text + text_after_;
}

}  // namespace krpc::cli
