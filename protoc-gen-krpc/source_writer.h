#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "model.h"

namespace krpc::generator {

// Builds one generated file, and knows the parts that all kinds share.
class SourceWriter {
 public:
  using Parts = std::initializer_list<std::string_view>;
  using ServiceEmitter = void (*)(const Service&, SourceWriter&);

  // A whole file, with what `emit` writes for each service inside the package's namespace.
  static std::string Header(const File& file, Parts library_headers, Parts own_suffixes, ServiceEmitter emit);
  static std::string Source(const File& file, std::string_view header_suffix, ServiceEmitter emit);

  const File& file() const { return file_; }

  void Line(Parts parts = {});
  void Lines(std::string_view indent, const Comment& comment);

  // `head`, the items with commas between, and `tail`, wrapped at 120 columns where the items allow it.
  void List(Parts head, const std::vector<std::string>& items, std::string_view tail);

  // From the service's comment to "public:".
  void OpenClass(const Service& service, std::string_view name, std::string_view bases, bool deprecated);
  void NoteSkippedStreams(const Service& service);
  // What stands between `class` and its name.
  std::string export_prefix() const { return file_.export_macro.empty() ? "" : file_.export_macro + " "; }

 private:
  explicit SourceWriter(const File& file);
  std::string Finish(ServiceEmitter emit);

  const File& file_;
  std::string text_;
};

// The attribute with its trailing space, or nothing.
inline std::string_view Deprecated(bool deprecated) { return deprecated ? "[[deprecated]] " : ""; }

inline std::string Quoted(const std::string& name) { return '"' + name + '"'; }

// That of a handler or an authorization method.
struct Signature {
  std::string result;
  std::vector<std::string> parameters;
};

Signature HandlerSignature(const Method& method);
Signature AuthorizerSignature(const Service& service);

// The enumerator of krpc::internal::Streaming, for a method that is streaming.
std::string StreamingKind(const Method& method);

}  // namespace krpc::generator
