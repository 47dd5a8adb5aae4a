#include "cluster/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cwchar>
#include <iostream>

#include "base/text.h"

namespace krpc::daemon {
namespace {

constexpr int kMostEntries = 1000;
constexpr size_t kMostEntryBytes = size_t{16} << 10;

volatile std::sig_atomic_t has_resumed = 0;

std::filesystem::path FindHistoryFile() {
  const auto folder_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return std::filesystem::path(value != nullptr && value[0] == '/' ? value : "");
  };
  if (const auto state = folder_in("XDG_STATE_HOME"); !state.empty()) return state / "krpc/sql_history";
  if (const auto home = folder_in("HOME"); !home.empty()) return home / ".local/state/krpc/sql_history";
  return {};
}

}  // namespace

LineEditor::LineEditor()
    : history_file_(FindHistoryFile()),
      history_(LoadHistory()),
      editor_(el_init("krpc-cluster", stdin, isatty(STDERR_FILENO) != 0 ? stderr : stdout, stderr), el_end) {
  EditLine* editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_PROMPT, Prompt);
  el_set(editor, EL_GETCFN, ReadCharacter);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, ::history, history_.get());
  // As in readline.
  for (const auto& [keys, action] : {std::pair{"^I", "ed-insert"},
                                     {"^R", "em-inc-search-prev"},
                                     {"^U", "vi-kill-line-prev"},
                                     {"^W", "ed-delete-prev-word"},
                                     {"\\e[3~", "ed-delete-next-char"},
                                     {"\\e[1;5C", "em-next-word"},
                                     {"\\e[1;5D", "ed-prev-word"}}) {
    el_set(editor, EL_BIND, keys, action, nullptr);
  }
  el_source(editor, nullptr);  // The user's ~/.editrc.
}

LineEditor::Ending LineEditor::Read(const char* prompt, std::string* line) {
  // Not libedit's own handlers, which pass a signal on to the whole process group.
  const Interrupts interrupts;
  const SignalHandler resize(SIGWINCH, [](int) {});
  const SignalHandler resume(SIGCONT, [](int) { has_resumed = 1; });
  interrupts_ = &interrupts;
  prompt_ = prompt;
  el_resize(editor_.get());
  el_set(editor_.get(), EL_PREP_TERM, 1);  // Before the prompt, or the terminal would echo a quick answer too.
  int length = 0;
  const char* text = el_gets(editor_.get(), &length);
  el_set(editor_.get(), EL_PREP_TERM, 0);
  interrupts_ = nullptr;
  if (interrupts.count() > 0) return Ending::kInterrupt;
  if (text == nullptr || length <= 0) return Ending::kEndOfInput;
  *line = text;
  if (!line->ends_with('\n')) *line += '\n';
  return Ending::kEnter;
}

void LineEditor::Remember(const std::string& entry) {
  if (entry.size() > kMostEntryBytes) return;
  HistEvent event;
  ::history(history_.get(), &event, H_ENTER, entry.c_str());
  if (history_file_.empty() || SaveToHistoryFile(entry)) return;
  std::cerr << "krpc-cluster: cannot keep the history in " << internal::Quoted(history_file_.string()) << '\n';
  history_file_.clear();
}

LineEditor& LineEditor::Of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

char* LineEditor::Prompt(EditLine* editor) { return Of(editor).prompt_.data(); }

int LineEditor::ReadCharacter(EditLine* editor, wchar_t* character) {
  *character = 0;
  for (std::mbstate_t state{}; Of(editor).AwaitInput();) {
    char byte = 0;
    if (const ssize_t size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)); size <= 0) return static_cast<int>(size);
    const size_t length = std::mbrtowc(character, &byte, 1, &state);
    if (length == static_cast<size_t>(-2)) continue;
    if (length == static_cast<size_t>(-1))
      *character = L'\ufffd';  // Seen on the screen, unlike a byte that is dropped.
    return 1;
  }
  return -1;
}

LineEditor::HistoryPointer LineEditor::LoadHistory() const {
  HistoryPointer entries(history_init(), history_end);
  HistEvent event;
  ::history(entries.get(), &event, H_SETSIZE, kMostEntries);
  ::history(entries.get(), &event, H_SETUNIQUE, 1);
  if (!history_file_.empty()) ::history(entries.get(), &event, H_LOAD, history_file_.c_str());
  return entries;
}

bool LineEditor::SaveToHistoryFile(const std::string& entry) const {
  const HistoryPointer entries = LoadHistory();
  HistEvent event;
  ::history(entries.get(), &event, H_ENTER, entry.c_str());

  const std::string draft = history_file_.string() + "." + std::to_string(getpid());
  const mode_t mask = umask(S_IRWXG | S_IRWXO);  // Statements may hold private data.
  std::error_code error;
  std::filesystem::create_directories(history_file_.parent_path(), error);
  const bool saved =
      ::history(entries.get(), &event, H_SAVE, draft.c_str()) >= 0 && rename(draft.c_str(), history_file_.c_str()) == 0;
  umask(mask);
  if (!saved) unlink(draft.c_str());
  return saved;
}

bool LineEditor::AwaitInput() {
  termios modes{};
  tcgetattr(STDIN_FILENO, &modes);
  // Blocked outside ppoll, so that none falls between the check and the wait.
  sigset_t interrupt;
  sigset_t before;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_BLOCK, &interrupt, &before);
  pollfd readable = {.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  while (interrupts_->count() == 0 && ppoll(&readable, 1, nullptr, &before) < 0 && errno == EINTR) {
    el_resize(editor_.get());
    if (has_resumed == 0) continue;
    has_resumed = 0;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);  // The user's shell has had the terminal.
    el_set(editor_.get(), EL_REFRESH);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return interrupts_->count() == 0;
}

}  // namespace krpc::daemon
