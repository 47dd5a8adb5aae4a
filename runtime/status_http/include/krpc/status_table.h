// What a page of a StatusServer is made of. It is served both as HTML and as JSON, and its text is always escaped.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace krpc {
namespace internal {
struct CellContents;
}

struct StatusTable;

// One value in a table. Immutable, so any thread may read it.
class StatusCell {
 public:
  // Shown as in "1.5 MiB". JSON has the number.
  struct Bytes {
    uint64_t count;
  };
  // Shown as in "20 ms". JSON has seconds.
  using Seconds = std::chrono::duration<double>;

  // Blank, and null in JSON.
  StatusCell() = default;

  // Any bytes. Those that are not UTF-8 are shown as \xNN.
  StatusCell(std::string text) : value_(std::move(text)) {}
  StatusCell(std::string_view text) : value_(std::string(text)) {}
  StatusCell(const char* text) : value_(std::string(text)) {}

  template <std::integral Number>
  StatusCell(Number number) {
    using Widest = std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>;
    value_.emplace<std::conditional_t<std::same_as<Number, bool>, bool, Widest>>(number);
  }
  StatusCell(double number) : value_(number) {}
  StatusCell(Bytes bytes) : value_(bytes) {}
  template <typename Rep, typename Period>
  StatusCell(std::chrono::duration<Rep, Period> time) : value_(Seconds(time)) {}

  template <typename T>
  StatusCell(const std::optional<T>& maybe) : StatusCell(maybe ? StatusCell(*maybe) : StatusCell()) {}

  // A list within the cell, shown as a line for each row, with no headings.
  explicit StatusCell(StatusTable lines);

 private:
  friend struct internal::CellContents;

  std::variant<std::monostate, std::string, bool, int64_t, uint64_t, double, Bytes, Seconds,
               std::shared_ptr<const StatusTable>>
      value_;
};

// In JSON, a member of the page's object: an array with an object for each row.
struct StatusTable {
  // These are the keys in JSON. HTML shows "calls_in_flight" as "Calls in flight".
  std::string name{};
  std::vector<std::string> columns{};

  // Each has a cell for each column.
  std::vector<std::vector<StatusCell>> rows{};

  // For people, under the heading.
  std::string note{};
};

inline StatusCell::StatusCell(StatusTable lines) : value_(std::make_shared<const StatusTable>(std::move(lines))) {}

}  // namespace krpc
