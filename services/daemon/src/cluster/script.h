// Cuts what a user wrote into statements.
#pragma once

#include <krpc/result.h>

#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <string>

namespace krpc::daemon {

// Characters from 1, as the front end counts them. A line ends at LF, CRLF or CR.
struct Position {
  // Where `inner` is, which counts from this position.
  Position Plus(const Position& inner) const;

  // As in "line 1, column 8".
  std::string ToString() const;

  int64_t line = 1;
  int64_t column = 1;
};

struct ScriptStatement {
  // From its first word up to its semicolon.
  std::string sql;
  Position start;
};

// A statement ends at a semicolon outside quotes and comments, or at the end of the input. It reads no further than
// that, so statements run as they are typed. The front end's Lexer must agree with it on quotes and comments.
class Script {
 public:
  // `prompt` runs before each line is read, and is told whether a statement has begun.
  explicit Script(std::istream& input, std::function<void(bool continues)> prompt = {})
      : input_(input), prompt_(std::move(prompt)) {}

  // Nothing at the end. A statement that is too long is a failure, after which the next can be read.
  Result<std::optional<ScriptStatement>> Next();

 private:
  Status SkipByteOrderMark();

  // Each keeps what it reads if a statement has begun. Read gives EOF at the end.
  int Read();
  bool ReadIf(char expected);
  void ReadLineComment();
  bool ReadBlockComment();  // They nest. False if it is never closed.

  std::istream& input_;
  const std::function<void(bool)> prompt_;
  Position position_;
  bool at_start_ = true;
  bool prompt_is_due_ = false;
  std::optional<ScriptStatement> statement_;
};

}  // namespace krpc::daemon
