#include "cluster/shell.h"

#include <iostream>
#include <streambuf>

#include "cluster/line_editor.h"
#include "cluster/script.h"

namespace krpc::daemon {
namespace {

// The lines that are typed, as a stream that ends at Ctrl-C or Ctrl-D. A statement's lines are one entry of history.
class TypedLines final : public std::streambuf {
 public:
  explicit TypedLines(LineEditor& editor) : editor_(editor) {}
  ~TypedLines() override { Remember(); }

  LineEditor::Ending ending() const { return ending_; }
  void set_continues(bool continues) { continues_ = continues; }

  // Does nothing while the last line has more to run.
  void RememberIfComplete() {
    if (std::string_view(gptr(), egptr()).find_first_not_of(" \t\n") == std::string_view::npos) Remember();
  }

 private:
  void Remember() {
    entry_.erase(entry_.find_last_not_of(" \t\n") + 1);
    if (!entry_.empty()) editor_.Remember(entry_);
    entry_.clear();
  }

  int_type underflow() override {
    if (ending_ != LineEditor::Ending::kEnter) return traits_type::eof();
    if (!continues_) RememberIfComplete();
    ending_ = editor_.Read(continues_ ? "   -> " : "krpc> ", &line_);
    if (ending_ != LineEditor::Ending::kEnter) return traits_type::eof();
    entry_ += line_;
    if (!continues_ && IsLocalCommand(line_)) line_.insert(line_.size() - 1, ";");
    setg(line_.data(), line_.data(), line_.data() + line_.size());
    return traits_type::to_int_type(line_.front());
  }

  LineEditor& editor_;
  LineEditor::Ending ending_ = LineEditor::Ending::kEnter;
  bool continues_ = false;
  std::string line_;
  std::string entry_;
};

void ShowFailure(const Status& status) {
  if (!status.ok()) std::cerr << "error: " + ScreenLines(status.message()) + '\n';
}

// Gives false when the user leaves, and true after Ctrl-C, which drops all that was typed and has not run.
bool RunUntilInterrupted(LineEditor& editor, SqlRunner& runner) {
  TypedLines lines(editor);
  std::istream input(&lines);
  Script script(input, [&](bool continues) { lines.set_continues(continues); });
  while (true) {
    const Result<std::optional<ScriptStatement>> next = script.Next();
    lines.RememberIfComplete();
    if (lines.ending() != LineEditor::Ending::kEnter) {
      const bool interrupted = lines.ending() == LineEditor::Ending::kInterrupt;
      std::cerr << (interrupted ? "^C\n" : "\n");
      if (!interrupted && next.ok() && *next) std::cerr << "The last statement had no semicolon, and was not run.\n";
      return interrupted;
    }
    if (!next.ok() || !*next) {
      ShowFailure(next.status());
      return !input.bad();
    }
    const SqlRunner::Outcome outcome = runner.Run((*next)->sql);
    if (outcome.signal == SIGPIPE) ExitBySignal(SIGPIPE);
    if (outcome.signal == SIGINT) std::cerr << '\n';  // After the terminal's "^C".
    // Nobody counts the lines of a whole session.
    const Position start = {.column = (*next)->start.column};
    ShowFailure(outcome.position ? outcome.status.Prepend(start.Plus(*outcome.position).ToString()) : outcome.status);
    if (outcome.quit || outcome.signal != 0) return !outcome.quit;
  }
}

}  // namespace

Status RunShell(SqlRunner& runner) {
  KRPC_RETURN_IF_ERROR(runner.Coordinator().status());
  const Interrupts never_fatal;
  LineEditor editor;
  std::cerr << "End each statement with a semicolon. Type \"help\" for more, and \"quit\" or Ctrl-D to leave.\n";
  while (RunUntilInterrupted(editor, runner)) {
  }
  return Status::OK();
}

}  // namespace krpc::daemon
