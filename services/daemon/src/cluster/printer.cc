#include "cluster/printer.h"

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <optional>

namespace krpc::daemon {
namespace {

constexpr size_t kMostBytesInTable = size_t{16} << 20;

// Nothing for NULL, and for a value that a faulty peer left out.
std::optional<std::string_view> ValueOf(const RowPB& row, int column) {
  if (column >= row.values_size() || std::ranges::count(row.nulls(), static_cast<uint32_t>(column)) > 0) return {};
  return row.values(column);
}

void WriteCsvField(std::ostream& out, int column, std::optional<std::string_view> value) {
  if (column > 0) out << ',';
  if (!value) return;
  const bool needs_quotes = value->empty() || value->find_first_of(",\"\r\n") != std::string_view::npos;
  if (!needs_quotes) {
    out << *value;
    return;
  }
  out << '"';
  for (const char letter : *value) out << (letter == '"' ? "\"" : "") << letter;
  out << '"';
}

// While it lives, this thread reads text as UTF-8, whatever the user's locale.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  ~Utf8Locale() { uselocale(before_); }

 private:
  locale_t before_;
};

std::string Escaped(unsigned char byte) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  if (byte == '\n') return "\\n";
  if (byte == '\t') return "\\t";
  return {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 0xf]};
}

}  // namespace

void CsvPrinter::Print(const FetchResponsePB& piece) {
  if (piece.columns().empty()) return;
  if (!std::exchange(has_header_, true)) {
    for (int i = 0; i < piece.columns_size(); ++i) WriteCsvField(out_, i, piece.columns(i).name());
    out_ << '\n';
  }
  for (const RowPB& row : piece.rows()) {
    for (int i = 0; i < piece.columns_size(); ++i) WriteCsvField(out_, i, ValueOf(row, i));
    out_ << '\n';
  }
}

void TablePrinter::Print(const FetchResponsePB& piece) {
  if (piece.columns().empty()) return;
  const Utf8Locale locale;
  for (const RowPB& row : piece.rows()) {
    Line& line = lines_.emplace_back();
    for (int i = 0; i < piece.columns_size(); ++i) {
      line.push_back(ToCell(ValueOf(row, i).value_or("NULL")));
      bytes_ += sizeof(Cell) + line.back().text.size();
    }
  }
  if (piece.done() ? lines_.empty() && has_written_ : bytes_ < kMostBytesInTable) return;
  Line header;
  for (const ColumnPB& column : piece.columns()) header.push_back(ToCell(column.name()));
  WriteTable(header);
  lines_.clear();
  bytes_ = 0;
  has_written_ = true;
}

TablePrinter::Cell TablePrinter::ToCell(std::string_view text) {
  Cell cell;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const int width = length >= 1 && length <= text.size() ? wcwidth(character) : -1;
    const std::string shown = width < 0 ? Escaped(text.front()) : std::string(text.substr(0, length));
    cell.text += shown;
    cell.width += width < 0 ? shown.size() : width;
    text.remove_prefix(width < 0 ? 1 : length);
  }
  return cell;
}

void TablePrinter::WriteTable(const Line& header) {
  std::vector<size_t> widths;
  for (const Cell& cell : header) widths.push_back(cell.width);
  for (Line& line : lines_) {
    line.resize(header.size());
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].width);
  }
  std::string rule = "+";
  for (const size_t width : widths) rule += std::string(width + 2, '-') + "+";
  const auto write_line = [&](const Line& line) {
    for (size_t i = 0; i < line.size(); ++i)
      out_ << "| " << line[i].text << std::string(widths[i] - line[i].width + 1, ' ');
    out_ << "|\n";
  };
  out_ << rule << '\n';
  write_line(header);
  out_ << rule << '\n';
  std::ranges::for_each(lines_, write_line);
  if (!lines_.empty()) out_ << rule << '\n';
}

}  // namespace krpc::daemon
