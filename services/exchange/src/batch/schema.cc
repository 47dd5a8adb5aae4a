// Types and schemas from Arrow's format strings.
#include <krpc/exchange/schema.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.h"
#include "batch/columns.h"

namespace krpc::exchange {
namespace {

using enum Type::Kind;
using internal::kViewBytes;
using internal::Layout;
using internal::Node;

constexpr std::pair<std::string_view, Type> kPlainFormats[] = {
    {"b", {kBoolean, 0}},    {"c", {kSigned, 1}},   {"C", {kUnsigned, 1}}, {"s", {kSigned, 2}},
    {"S", {kUnsigned, 2}},   {"i", {kSigned, 4}},   {"I", {kUnsigned, 4}}, {"l", {kSigned, 8}},
    {"L", {kUnsigned, 8}},   {"e", {kFloat, 2}},    {"f", {kFloat, 4}},    {"g", {kFloat, 8}},
    {"u", {kString, 4}},     {"U", {kString, 8}},   {"z", {kBinary, 4}},   {"Z", {kBinary, 8}},
    {"tdD", {kSigned, 4}},   {"tdm", {kSigned, 8}}, {"tts", {kSigned, 4}}, {"ttm", {kSigned, 4}},
    {"ttu", {kSigned, 8}},   {"ttn", {kSigned, 8}}, {"tDs", {kSigned, 8}}, {"tDm", {kSigned, 8}},
    {"tDu", {kSigned, 8}},   {"tDn", {kSigned, 8}}, {"tiM", {kSigned, 4}}, {"tiD", {kInterval, 8}},
    {"tin", {kInterval, 16}}};

constexpr std::pair<std::string_view, Type> kCompoundFormats[] = {{"n", {kNull, 0}},
                                                                  {"vu", {kStringView, kViewBytes}},
                                                                  {"vz", {kBinaryView, kViewBytes}},
                                                                  {"+l", {kList, 4}},
                                                                  {"+L", {kList, 8}},
                                                                  {"+vl", {kListView, 4}},
                                                                  {"+vL", {kListView, 8}},
                                                                  {"+m", {kMap, 4}},
                                                                  {"+s", {kStruct, 0}},
                                                                  {"+r", {kRunEnds, 0}}};

// Reads numbers with commas between them.
std::optional<std::vector<int32_t>> FormatNumbers(std::string_view text) {
  std::vector<int32_t> numbers;
  for (const char* at = text.begin();;) {
    const auto [end, error] = std::from_chars(at, text.end(), numbers.emplace_back());
    if (error != std::errc()) return {};
    if (end == text.end()) return numbers;
    if (*end != ',') return {};
    at = end + 1;
  }
}

std::optional<Type> ParseDecimal(std::string_view parameters) {
  const auto numbers = FormatNumbers(parameters);
  if (!numbers || numbers->size() < 2 || numbers->size() > 3) return {};
  const int32_t precision = numbers->front();
  const int32_t bits = numbers->size() == 3 ? numbers->back() : 128;
  for (const auto& [known_bits, most_digits] : {std::pair{32, 9}, {64, 18}, {128, 38}, {256, 76}}) {
    if (bits == known_bits && precision >= 1 && precision <= most_digits) return Type{kSigned, size_t(bits) / 8};
  }
  return {};
}

// For each type id, the union's child that has it, or -1.
std::optional<std::vector<int8_t>> ParseTypeIds(std::string_view format) {
  std::vector<int8_t> child_of_id(INT8_MAX + 1, -1);
  const std::string_view list = format.substr(std::string_view("+us:").size());
  const auto ids = list.empty() ? std::vector<int32_t>() : FormatNumbers(list);
  if (!ids) return {};
  for (size_t child = 0; child < ids->size(); ++child) {
    const int32_t id = (*ids)[child];
    if (id < 0 || id > INT8_MAX || child_of_id[id] >= 0) return {};
    child_of_id[id] = static_cast<int8_t>(child);
  }
  return child_of_id;
}

std::optional<Type> ParseFormat(std::string_view format) {
  for (const auto& [plain, type] : kPlainFormats) {
    if (format == plain) return type;
  }
  for (const std::string_view timestamp : {"tss:", "tsm:", "tsu:", "tsn:"}) {
    if (format.starts_with(timestamp)) return Type{kSigned, 8};
  }
  if (format.starts_with("d:")) return ParseDecimal(format.substr(2));
  if (format.starts_with("w:")) {
    const auto width = FormatNumbers(format.substr(2));
    if (width && width->size() == 1 && width->front() >= 0) return Type{kFixedBinary, size_t(width->front())};
  }
  for (const auto& [compound, type] : kCompoundFormats) {
    if (format == compound) return type;
  }
  if (format.starts_with("+w:")) {
    const auto size = FormatNumbers(format.substr(3));
    if (size && size->size() == 1 && size->front() >= 0) return Type{kFixedList, size_t(size->front())};
  }
  if (format.starts_with("+us:") && ParseTypeIds(format)) return Type{kSparseUnion, 0};
  if (format.starts_with("+ud:") && ParseTypeIds(format)) return Type{kDenseUnion, sizeof(int32_t)};
  return {};
}

bool IsOneOf(const Field& field, std::string_view formats) {
  return field.format.size() == 1 && formats.find(field.format[0]) != std::string_view::npos;
}

// Before anything else recurses.
Status CheckSize(const Field& field, size_t depth, size_t& fields) {
  KRPC_RETURN_IF_ERROR(internal::CheckSchemaSize(depth, ++fields));
  for (const Field& child : field.children) KRPC_RETURN_IF_ERROR(CheckSize(child, depth + 1, fields));
  return field.dictionary != nullptr ? CheckSize(*field.dictionary, depth + 1, fields) : Status();
}

Status CheckChildFields(const Field& field, const Node& node) {
  const Type::Kind kind = node.type.kind;
  size_t children = std::ranges::count_if(node.child_of_id, [](int8_t child) { return child >= 0; });
  if (internal::IsList(node.type)) children = 1;
  if (kind == kRunEnds) children = 2;
  if (kind != kStruct && field.children.size() != children) {
    return Status::InvalidArgument("it has " + std::to_string(field.children.size()) + " children, and the format " +
                                   krpc::internal::Quoted(field.format) + " has " + std::to_string(children));
  }
  if (kind == kMap && (field.children[0].format != "+s" || field.children[0].children.size() != 2)) {
    return Status::InvalidArgument("a map's child must be a struct of a key and a value");
  }
  if (kind == kRunEnds && (!IsOneOf(field.children[0], "sil") || field.children[0].dictionary != nullptr)) {
    return Status::InvalidArgument("run ends must be signed integers of 16, 32 or 64 bits");
  }
  return {};
}

// The layout points to the node, which must stay where it is.
Status DescribeField(const Field& field, Node& node, Layout& layout) {
  const Result<Type> type = Type::Parse(field.format);
  if (!type.ok()) return type.status();
  node.field = &field;
  node.type = *type;
  if (internal::IsUnion(node.type)) node.child_of_id = *ParseTypeIds(field.format);
  KRPC_RETURN_IF_ERROR(CheckChildFields(field, node));
  ++layout.fields;
  layout.has_loose_fields |= internal::IsLoose(node.type);
  if (field.dictionary != nullptr) {
    if (!IsOneOf(field, "cCsSiIlL")) return Status::InvalidArgument("a dictionary's indexes must be integers");
    Result<Schema> values = Schema::Create({*field.dictionary});
    if (!values.ok()) return values.status().Prepend("its dictionary");
    const size_t bits = std::min<size_t>(8 * type->width - (type->kind == kSigned ? 1 : 0), 63);
    node.type.kind = kDictionary;
    node.dictionary = std::make_unique<internal::DictionaryNode>(std::move(*values), size_t{1} << bits);
    layout.dictionaries.push_back(&node);
  }
  node.children = std::vector<Node>(field.children.size());
  for (size_t i = 0; i < field.children.size(); ++i) {
    const Status described = DescribeField(field.children[i], node.children[i], layout);
    if (!described.ok()) return described.Prepend(internal::ChildName(field, i));
  }
  return {};
}

}  // namespace

Result<Type> Type::Parse(std::string_view format) {
  if (const std::optional<Type> type = ParseFormat(format)) return *type;
  return Status::InvalidArgument(krpc::internal::Quoted(format) +
                                 " is not an Arrow format string, such as \"l\" for int64 or \"u\" for text; "
                                 "if it is a producer's private type, cast the column to one of Arrow's");
}

Schema::Schema() : data_(std::make_shared<const Data>(Data{.layout = std::make_shared<const Layout>()})) {}

Result<Schema> Schema::Create(std::vector<Field> fields) {
  size_t count = 0;
  for (const Field& field : fields) KRPC_RETURN_IF_ERROR(CheckSize(field, 1, count));
  const auto layout = std::make_shared<Layout>(Layout{.columns = std::vector<Node>(fields.size())});
  const auto data = std::make_shared<Data>(Data{std::move(fields), {}, layout});
  Schema schema;
  schema.data_ = data;
  for (size_t i = 0; i < schema.size(); ++i) {
    const Status described = DescribeField(schema.field(i), layout->columns[i], *layout);
    if (!described.ok()) return described.Prepend(internal::ColumnName(schema, i));
    data->types.push_back(layout->columns[i].type);
  }
  return schema;
}

namespace internal {
namespace {

std::string Numbered(const char* what, size_t index, const Field& field) {
  return what + std::to_string(index) + (field.name.empty() ? "" : " (" + krpc::internal::Quoted(field.name) + ")");
}

}  // namespace

std::string ColumnName(const Schema& schema, size_t index) { return Numbered("column ", index, schema.field(index)); }
std::string ChildName(const Field& parent, size_t index) { return Numbered("child ", index, parent.children[index]); }

Status CheckSchemaSize(size_t depth, size_t fields) {
  if (depth > Schema::kMaxDepth) {
    return Status::InvalidArgument("types can nest at most " + std::to_string(Schema::kMaxDepth) + " deep");
  }
  if (fields <= Schema::kMaxColumns) return {};
  return Status::InvalidArgument("a schema can have at most " + std::to_string(Schema::kMaxColumns) +
                                 " columns, counting the fields within them");
}

std::string_view ShortestFormat(std::string_view format) {
  constexpr std::string_view kUsualDecimalBits = ",128";
  if (format.starts_with("d:") && format.ends_with(kUsualDecimalBits) && std::ranges::count(format, ',') == 2) {
    format.remove_suffix(kUsualDecimalBits.size());
  }
  return format;
}

std::string_view PlainFormat(std::string_view format) {
  if (format == "U" || format == "vu") return "u";
  if (format == "Z" || format == "vz") return "z";
  return ShortestFormat(format);
}

std::string FullFormat(const Field& field) {
  std::string format(ShortestFormat(field.format));
  if (field.dictionary != nullptr) return format + "{" + FullFormat(*field.dictionary) + "}";
  for (const Field& child : field.children) format += (&child == field.children.data() ? "<" : ",") + FullFormat(child);
  return field.children.empty() ? format : format + ">";
}

const Node& ValueNode(const Node& node) {
  const Node* values = &node;
  while (values->type.kind == kRunEnds || values->dictionary != nullptr) {
    values = values->dictionary != nullptr ? LayoutOf(values->dictionary->values).columns.data() : &values->children[1];
  }
  return *values;
}

}  // namespace internal
}  // namespace krpc::exchange
