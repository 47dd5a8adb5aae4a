#include "cluster/printer.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

namespace krpc::daemon {
namespace {

constexpr size_t kMostHeldBytes = size_t{4} << 20;

// A longer value juts out of its column, rather than pad every other row.
constexpr size_t kWidestColumn = 200;

// Nothing for NULL, and for a value that a faulty peer left out.
std::optional<std::string_view> ValueOf(const RowPB& row, int column) {
  if (column >= row.values_size()) return {};
  for (const uint32_t null : row.nulls()) {
    if (null == static_cast<uint32_t>(column)) return {};
  }
  return row.values(column);
}

void AppendCsvField(int column, std::optional<std::string_view> value, std::string& text) {
  if (column > 0) text += ',';
  if (!value) return;
  const auto is_special = [](char byte) {
    return byte <= ',' && (byte == ',' || byte == '"' || byte == '\r' || byte == '\n');
  };
  if (!value->empty() && std::ranges::none_of(*value, is_special)) {
    text += *value;
    return;
  }
  text += '"';
  for (const char byte : *value) {
    if (byte == '"') text += '"';
    text += byte;
  }
  text += '"';
}

bool IsNumber(std::string_view type) {
  constexpr std::array kNumbers = {"tinyint", "smallint", "int", "bigint", "float", "double", "decimal"};
  return std::ranges::count(kNumbers, type.substr(0, type.find('('))) > 0;
}

}  // namespace

void CsvPrinter::Print(const FetchResponsePB& piece) {
  if (piece.columns().empty()) return;
  text_.clear();
  if (!std::exchange(has_header_, true)) {
    for (int i = 0; i < piece.columns_size(); ++i) AppendCsvField(i, piece.columns(i).name(), text_);
    text_ += '\n';
  }
  for (const RowPB& row : piece.rows()) {
    for (int i = 0; i < piece.columns_size(); ++i) AppendCsvField(i, ValueOf(row, i), text_);
    text_ += '\n';
  }
  out_ << text_;
}

void TablePrinter::Print(const FetchResponsePB& piece) {
  if (columns_.empty()) {
    for (const ColumnPB& column : piece.columns()) {
      const ScreenText name = ScreenText::Of(column.name());
      columns_.push_back({name, IsNumber(column.type()), std::min(name.width, kWidestColumn)});
    }
  }
  if (columns_.empty()) return;
  for (const RowPB& row : piece.rows()) {
    for (int i = 0; i < std::ssize(columns_); ++i) {
      cells_.push_back(ScreenText::Of(ValueOf(row, i).value_or("NULL")));
      held_bytes_ += sizeof(ScreenText) + cells_.back().text.size();
    }
    if (held_bytes_ >= kMostHeldBytes) WriteHeldRows();
  }
  if (!piece.done()) return;
  WriteHeldRows();
  if (has_rows_) WriteRule();
}

bool TablePrinter::FitColumns() {
  bool widened = false;
  for (size_t i = 0; i < cells_.size(); ++i) {
    size_t& width = columns_[i % columns_.size()].width;
    if (cells_[i].width <= width || cells_[i].width > kWidestColumn) continue;
    width = cells_[i].width;
    widened = true;
  }
  return widened;
}

void TablePrinter::WriteHeldRows() {
  if (FitColumns() || !has_header_) {
    WriteRule();
    for (const Column& column : columns_) WriteCell(column, column.name);
    WriteRule();
    has_header_ = true;
  }
  for (size_t i = 0; i < cells_.size(); ++i) WriteCell(columns_[i % columns_.size()], cells_[i]);
  has_rows_ = has_rows_ || !cells_.empty();
  cells_.clear();
  held_bytes_ = 0;
}

void TablePrinter::WriteRule() {
  for (const Column& column : columns_) out_ << '+' << std::string(column.width + 2, '-');
  out_ << "+\n";
}

void TablePrinter::WriteCell(const Column& column, const ScreenText& cell) {
  static const std::string spaces(kWidestColumn, ' ');
  const std::string_view padding(spaces.data(), column.width - std::min(column.width, cell.width));
  const std::string_view text = cell.text;
  out_ << "| " << (column.is_number ? padding : text) << (column.is_number ? text : padding)
       << (&column == &columns_.back() ? " |\n" : " ");
}

void PlanPrinter::Print(const FetchResponsePB& piece) {
  if (piece.columns_size() != 1) return table_.Print(piece);
  for (const RowPB& row : piece.rows()) out_ << ScreenLines(ValueOf(row, 0).value_or("")) << '\n';
}

}  // namespace krpc::daemon
