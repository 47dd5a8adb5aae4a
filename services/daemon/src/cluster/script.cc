#include "cluster/script.h"

#include <cctype>
#include <utility>

#include "shared/limits.h"

namespace krpc::daemon {

Position Position::Plus(const Position& inner) const {
  return {line + inner.line - 1, inner.line == 1 ? column + inner.column - 1 : inner.column};
}

std::string Position::ToString() const { return "line " + std::to_string(line) + ", column " + std::to_string(column); }

Result<std::optional<ScriptStatement>> Script::Next() {
  if (std::exchange(at_start_, false)) KRPC_RETURN_IF_ERROR(SkipByteOrderMark());
  for (int quote = 0;;) {
    const Position here = position_;
    const int byte = Read();
    if (byte == EOF) break;
    if (byte == 0) return Status::InvalidArgument(here.ToString() + ": a NUL byte; the input must be text in UTF-8");
    if (quote != 0) {
      if (byte == quote) quote = 0;  // A doubled one opens again at once.
    } else if (byte == '-' && ReadIf('-')) {
      ReadLineComment();
    } else if (byte == '/' && ReadIf('*')) {
      // The coordinator says what is wrong with one that is never closed.
      if (!ReadBlockComment() && !statement_) statement_ = {"/*", here};
    } else if (byte == ';') {
      if (!statement_) continue;
      statement_->sql.pop_back();
      break;
    } else if (std::isspace(byte) == 0) {
      if (!statement_) statement_ = {std::string(1, static_cast<char>(byte)), here};
      if (byte == '\'' || byte == '"' || byte == '`') quote = byte;
    }
  }
  // What was read before the failure may be a statement cut short, with another meaning.
  if (input_.bad()) return Status::IOError("cannot read the input");
  std::optional<ScriptStatement> statement = std::exchange(statement_, std::nullopt);
  if (statement && statement->sql.size() > kMaxStatementBytes) {
    return Status::InvalidArgument(statement->start.ToString() + ": " + kStatementTooLong);
  }
  return statement;
}

Status Script::SkipByteOrderMark() {
  if (prompt_) prompt_(false);
  const int first = input_.peek();
  if (first == 0xff || first == 0xfe) return Status::InvalidArgument("the input is in UTF-16: save it as UTF-8");
  if (first != 0xef) return Status::OK();
  statement_.emplace();
  if (ReadIf('\xef') && ReadIf('\xbb') && ReadIf('\xbf')) {
    statement_.reset();
    position_ = {};
  }
  return Status::OK();
}

int Script::Read() {
  if (std::exchange(prompt_is_due_, false) && prompt_) prompt_(statement_.has_value());
  const int byte = input_.get();
  if (byte == EOF) return EOF;
  // Past the limit, and the semicolon, it is enough to know that there was more.
  if (statement_ && statement_->sql.size() < kMaxStatementBytes + 2) statement_->sql += static_cast<char>(byte);
  if (byte == '\n' || (byte == '\r' && input_.peek() != '\n')) {
    position_ = {position_.line + 1, 1};
    prompt_is_due_ = true;
  } else if ((byte & 0xc0) != 0x80) {
    ++position_.column;
  }
  return byte;
}

bool Script::ReadIf(char expected) { return input_.peek() == static_cast<unsigned char>(expected) && Read() != EOF; }

void Script::ReadLineComment() {
  for (int byte = 0; byte != '\n' && byte != '\r' && byte != EOF;) byte = Read();
}

bool Script::ReadBlockComment() {
  int64_t depth = 1;
  for (int byte = Read(); byte != EOF; byte = Read()) {
    if (byte == '/' && ReadIf('*')) ++depth;
    if (byte == '*' && ReadIf('/') && --depth == 0) return true;
  }
  return false;
}

}  // namespace krpc::daemon
