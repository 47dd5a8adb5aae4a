#pragma once

#include <krpc/result.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "files/text_file.h"

namespace krpc::exec::files {

inline constexpr size_t kMaxCsvRecordBytes = size_t{1} << 20;

struct CsvRecord {
  std::vector<std::string> fields;
  // Counting from 1.
  uint64_t first_line = 0;
  uint64_t last_line = 0;

  // The number of fields that are not blank, and the number up to the last of those.
  size_t Filled() const;
  size_t Extent() const;
};

bool IsBlank(std::string_view field);

// Cuts a file into records, and fails where a reader would have to guess. Each line may end in LF, CRLF or CR.
class CsvRecords {
 public:
  CsvRecords(const TextSource& source, char delimiter) : source_(source), file_(source), delimiter_(delimiter) {}

  Status SkipLines(uint64_t count);

  // False at the end. An empty line is a record with no fields.
  Result<bool> Next(CsvRecord& record);

  // Whether all that has been read is strictly RFC 4180, with one kind of line end and with neither the first line nor
  // a skipped one ending inside quotes.
  bool strict() const { return strict_; }

 private:
  static constexpr int kEnd = -1;

  // kEnd also after a failure.
  int Peek() { return next_ < text_.size() || Refill() ? static_cast<unsigned char>(text_[next_]) : kEnd; }
  bool Refill();
  bool AtLineEnd();
  void TakeLineEnd();
  void TakeField(std::string& field);
  void TakeQuoted(std::string& field);
  void Fail(uint64_t line, std::string_view cause);

  const TextSource& source_;
  TextFile file_;
  const char delimiter_;
  std::string text_;
  size_t next_ = 0;
  // Places in the whole text.
  uint64_t text_offset_ = 0;
  uint64_t record_offset_ = 0;
  uint64_t line_ = 1;
  uint64_t record_line_ = 1;
  std::string_view line_end_;
  bool strict_ = true;
  Status failure_;
};

}  // namespace krpc::exec::files
