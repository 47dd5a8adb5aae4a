// Lines from a terminal, with editing and history.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "cluster/interrupts.h"
#include "cluster/screen_text.h"

struct editline;
struct history;

namespace krpc::daemon {

// For the main thread.
class LineEditor {
 public:
  enum class Ending { kEnter, kInterrupt, kEndOfInput };

  LineEditor();

  // Sets `line`, with its line feed, if the ending is kEnter.
  Ending Read(const char* prompt, std::string* line);

  // Adds to the history, and to its file, which other shells may have added to as well.
  void Remember(const std::string& entry);

 private:
  using HistoryPointer = std::unique_ptr<struct history, void (*)(struct history*)>;

  static LineEditor& Of(editline* editor);
  static char* Prompt(editline* editor);
  static int ReadCharacter(editline* editor, wchar_t* character);

  HistoryPointer LoadHistory() const;
  bool SaveToHistoryFile(const std::string& entry) const;

  // False after Ctrl-C.
  bool AwaitInput();

  const Utf8Locale locale_;
  // Empty if there is no place for one.
  std::filesystem::path history_file_;
  const HistoryPointer history_;
  const std::unique_ptr<editline, void (*)(editline*)> editor_;

  // During Read.
  std::string prompt_;
  const Interrupts* interrupts_ = nullptr;
};

}  // namespace krpc::daemon
