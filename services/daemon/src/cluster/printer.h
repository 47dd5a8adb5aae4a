// The forms in which a result is written.
#pragma once

#include <krpc/daemon/sql_service.pb.h>

#include <ostream>
#include <string>
#include <vector>

#include "cluster/screen_text.h"

namespace krpc::daemon {

// Takes the pieces of one result, in order, and writes whole lines. A result without columns prints nothing.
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
  std::string text_;
  bool has_header_ = false;
};

// Aligned columns, with numbers to the right. It holds a few MiB of rows to learn their widths, and repeats the header
// where later rows need more.
class TablePrinter final : public Printer {
 public:
  explicit TablePrinter(std::ostream& out) : out_(out) {}
  void Print(const FetchResponsePB& piece) override;

 private:
  struct Column {
    ScreenText name;
    bool is_number = false;
    size_t width = 0;
  };

  // True if any column had to widen.
  bool FitColumns();
  void WriteHeldRows();
  void WriteRule();
  void WriteCell(const Column& column, const ScreenText& cell);

  std::ostream& out_;
  std::vector<Column> columns_;
  // Row after row.
  std::vector<ScreenText> cells_;
  size_t held_bytes_ = 0;
  bool has_header_ = false;
  bool has_rows_ = false;
};

// A plan's lines as they are, since a frame as wide as the longest would wrap each. Several columns are a table.
class PlanPrinter final : public Printer {
 public:
  explicit PlanPrinter(std::ostream& out) : out_(out), table_(out) {}
  void Print(const FetchResponsePB& piece) override;

 private:
  std::ostream& out_;
  TablePrinter table_;
};

}  // namespace krpc::daemon
