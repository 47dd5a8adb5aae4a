// The two forms in which a result is written.
#pragma once

#include <krpc/daemon/sql_service.pb.h>

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::daemon {

// Takes the pieces of one result, in order. A result without columns prints nothing.
class Printer {
 public:
  virtual ~Printer() = default;
  virtual void Print(const FetchResponsePB& piece) = 0;
};

// RFC 4180, with LF. NULL is an empty field, and an empty string is "".
class CsvPrinter final : public Printer {
 public:
  explicit CsvPrinter(std::ostream& out) : out_(out) {}
  void Print(const FetchResponsePB& piece) override;

 private:
  std::ostream& out_;
  bool has_header_ = false;
};

// Aligned columns. It must hold rows to know their widths, so a long result comes as several tables.
class TablePrinter final : public Printer {
 public:
  explicit TablePrinter(std::ostream& out) : out_(out) {}
  void Print(const FetchResponsePB& piece) override;

 private:
  struct Cell {
    std::string text;
    size_t width = 0;  // On a terminal.
  };
  using Line = std::vector<Cell>;

  // Escapes what would move a terminal's cursor, or is not UTF-8.
  static Cell ToCell(std::string_view text);
  void WriteTable(const Line& header);

  std::ostream& out_;
  std::vector<Line> lines_;
  size_t bytes_ = 0;
  bool has_written_ = false;
};

}  // namespace krpc::daemon
