// Makes a schema's free text safe to show in C++ source and in error messages.
#pragma once

#include <string>
#include <string_view>

#include "model.h"

namespace krpc::generator {

// Spells out, as \xNN, control characters, invalid UTF-8 and the marks that change the direction of text.
std::string Printable(std::string_view text);

// Appends `text` as a paragraph of line comments. Nothing in it can end a comment or continue one on the next line.
void AppendParagraph(std::string_view text, Comment& comment);

}  // namespace krpc::generator
