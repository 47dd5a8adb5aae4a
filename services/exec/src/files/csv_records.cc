#include "files/csv_records.h"

#include <algorithm>

#include "files/words.h"

namespace krpc::exec::files {

// Ctrl-Z ends the files of some old programs.
bool IsBlank(std::string_view field) { return field.find_first_not_of(" \t\x1a") == std::string_view::npos; }

size_t CsvRecord::Filled() const { return fields.size() - std::count_if(fields.begin(), fields.end(), IsBlank); }

size_t CsvRecord::Extent() const { return fields.rend() - std::find_if_not(fields.rbegin(), fields.rend(), IsBlank); }

Status CsvRecords::SkipLines(uint64_t count) {
  while (line_ <= count && Peek() != kEnd) {
    record_offset_ = text_offset_ + next_;
    record_line_ = line_;
    bool in_quotes = false;
    for (char before = delimiter_; !AtLineEnd(); before = text_[next_++]) {
      // A quote may only open a field, end one, or be doubled. After any other, DuckDB skips too much.
      const bool is_quote = Peek() == '"';
      const bool has_closed = !in_quotes && before == '"';
      if (is_quote ? !in_quotes && !has_closed && before != delimiter_ : has_closed && Peek() != delimiter_) {
        strict_ = false;
      }
      in_quotes = in_quotes != is_quote;
    }
    strict_ = strict_ && !in_quotes;
    TakeLineEnd();
  }
  return failure_;
}

Result<bool> CsvRecords::Next(CsvRecord& record) {
  // As many as a spreadsheet has.
  constexpr size_t kMostFields = 16384;
  record_offset_ = text_offset_ + next_;
  record.first_line = record_line_ = line_;
  const bool found = Peek() != kEnd;
  size_t count = 0;
  for (bool more = !AtLineEnd(); more; next_ += more ? 1 : 0) {
    if (count == kMostFields) Fail(record_line_, "has over " + std::to_string(kMostFields) + " fields");
    if (count == record.fields.size()) record.fields.emplace_back();
    TakeField(record.fields[count++]);
    more = Peek() == delimiter_;
  }
  record.fields.resize(count);
  record.last_line = line_;
  TakeLineEnd();
  KRPC_RETURN_IF_ERROR(failure_);
  return found;
}

bool CsvRecords::Refill() {
  if (!failure_.ok()) return false;
  text_offset_ += text_.size();
  next_ = 0;
  if (text_offset_ - record_offset_ > kMaxCsvRecordBytes) {
    Fail(record_line_, "starts a row of over 1 MiB, or has a quote that is never closed");
    return false;
  }
  const Status status = file_.Read(text_);
  if (status.IsCorruption()) {
    Fail(line_, status.message());
  } else if (!status.ok()) {
    failure_ = status;
    text_.clear();
  } else if (const size_t zero = text_.find('\0'); zero != std::string::npos) {
    Fail(line_ + std::count(text_.begin(), text_.begin() + zero, '\n'), "has a zero byte, so the file is not text");
  }
  return !text_.empty();
}

bool CsvRecords::AtLineEnd() {
  const int next = Peek();
  return next == kEnd || next == '\n' || next == '\r';
}

void CsvRecords::TakeLineEnd() {
  const int first = Peek();
  if (first == kEnd) return;
  ++next_;
  ++line_;
  const bool both = first == '\r' && Peek() == '\n';
  if (both) ++next_;
  const std::string_view kind = both ? "\r\n" : first == '\n' ? "\n" : "\r";
  strict_ = strict_ && (line_end_.empty() || line_end_ == kind);
  line_end_ = kind;
}

void CsvRecords::TakeField(std::string& field) {
  field.clear();
  for (int next = Peek(); next != delimiter_ && !AtLineEnd(); next = Peek()) {
    if (next == '"') {
      strict_ = strict_ && field.empty();
      if (field.find_last_not_of(' ') == std::string::npos) return TakeQuoted(field);
    }
    const char* const start = text_.data() + next_;
    const char* const last = text_.data() + text_.size();
    const char* end = start + 1;
    while (end != last && *end != delimiter_ && *end != '\n' && *end != '\r' && *end != '"') ++end;
    field.append(start, end);
    next_ += end - start;
  }
}

void CsvRecords::TakeQuoted(std::string& field) {
  const uint64_t opening_line = line_;
  field.clear();
  for (++next_;; ++next_) {
    const int next = Peek();
    if (next == kEnd) return Fail(opening_line, "has a quote that is never closed");
    if (next == '"') {
      ++next_;
      if (Peek() != '"') break;
    }
    if (next == '\r' || (next == '\n' && !field.ends_with('\r'))) ++line_;
    field += static_cast<char>(next);
  }
  if (line_end_.empty() && line_ > opening_line) strict_ = false;
  for (; Peek() == ' ' && delimiter_ != ' '; ++next_) strict_ = false;
  if (Peek() != delimiter_ && !AtLineEnd()) {
    Fail(opening_line,
         "has text after a closing quote: double each quote inside quotes, or use the option delimiter or skip");
  }
}

void CsvRecords::Fail(uint64_t line, std::string_view cause) {
  if (failure_.ok()) failure_ = FileError(source_.path, "line " + std::to_string(line) + " " + std::string(cause));
  text_.clear();
  next_ = 0;
}

}  // namespace krpc::exec::files
