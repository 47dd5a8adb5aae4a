// Schemas and batches to the application.
#include <krpc/exchange/batch.h>

#include <atomic>

#include "batch/columns.h"

namespace krpc::exchange {
namespace internal {
namespace {

// The private data of all the structs of one export. It lasts until each is released, because a consumer may move a
// child out and keep it.
template <typename Struct, typename Source>
class Exported {
 public:
  // There is room for `structs` besides the root, and for `buffers` pointers.
  Exported(Source source, size_t structs, size_t buffers)
      : source_(std::move(source)), structs_(structs), pointers_(structs), buffers_(buffers), unreleased_(structs + 1) {
    for (size_t i = 0; i < structs; ++i) pointers_[i] = &structs_[i];
  }

  // Gives `out` its owner, and empty structs for its children and dictionary.
  void Attach(size_t children, bool has_dictionary, Struct& out) {
    out.n_children = static_cast<int64_t>(children);
    out.children = pointers_.data() + std::exchange(used_structs_, used_structs_ + children);
    if (has_dictionary) out.dictionary = pointers_[used_structs_++];
    out.release = &Release;
    out.private_data = this;
  }

  const void** next_buffer() { return buffers_.data() + used_buffers_; }
  void AddBuffer(const void* buffer) { buffers_[used_buffers_++] = buffer; }

 private:
  static size_t MarkReleased(Struct* exported) {
    if (exported == nullptr || exported->release == nullptr) return 0;
    exported->release = nullptr;
    size_t count = 1 + MarkReleased(exported->dictionary);
    for (int64_t i = 0; i < exported->n_children; ++i) count += MarkReleased(exported->children[i]);
    return count;
  }

  static void Release(Struct* exported) {
    auto* const self = static_cast<Exported*>(exported->private_data);
    const size_t released = MarkReleased(exported);
    if (self->unreleased_.fetch_sub(released) == released) delete self;
  }

  const Source source_;
  std::vector<Struct> structs_;
  std::vector<Struct*> pointers_;
  std::vector<const void*> buffers_;
  size_t used_structs_ = 0;
  size_t used_buffers_ = 0;
  std::atomic<size_t> unreleased_;
};

size_t CountFields(const Field& field) {
  size_t count = 1 + (field.dictionary != nullptr ? CountFields(*field.dictionary) : 0);
  for (const Field& child : field.children) count += CountFields(child);
  return count;
}

void ExportField(const Field& field, Exported<ArrowSchema, Schema>& owner, ArrowSchema& out) {
  owner.Attach(field.children.size(), field.dictionary != nullptr, out);
  out.format = field.format.c_str();
  out.name = field.name.c_str();
  out.metadata = field.metadata.empty() ? nullptr : field.metadata.data();
  out.flags = (field.nullable ? ARROW_FLAG_NULLABLE : 0) | (field.ordered ? ARROW_FLAG_DICTIONARY_ORDERED : 0) |
              (field.keys_sorted ? ARROW_FLAG_MAP_KEYS_SORTED : 0);
  for (size_t i = 0; i < field.children.size(); ++i) ExportField(field.children[i], owner, *out.children[i]);
  if (field.dictionary != nullptr) ExportField(*field.dictionary, owner, *out.dictionary);
}

void CountArrays(const Column& column, size_t& arrays, size_t& buffers) {
  ++arrays;
  buffers += kBuffersPerColumn;
  if (column.parts == nullptr) return;
  buffers += column.parts->data.size();
  for (const Column& child : column.children()) CountArrays(child, arrays, buffers);
  if (column.parts->dictionary != nullptr) CountArrays(column.parts->dictionary->column(0), arrays, buffers);
}

void ExportColumn(const Column& column, Exported<ArrowArray, Batch>& owner, ArrowArray& out) {
  const Type& type = column.type;
  const std::span<const Column> children = column.children();
  owner.Attach(children.size(), type.kind == Type::Kind::kDictionary, out);
  out.length = static_cast<int64_t>(column.rows);
  out.null_count = type.kind == Type::Kind::kNull ? out.length : static_cast<int64_t>(column.null_count);
  out.buffers = owner.next_buffer();
  if (HasValidity(type)) owner.AddBuffer(column.buffers.validity);
  if (IsUnion(type)) owner.AddBuffer(column.buffers.values);
  if (column.buffers.offsets != nullptr) owner.AddBuffer(column.buffers.offsets);
  if (IsView(type)) {
    static constexpr int64_t kNoSizes = 0;
    for (const void* data : column.parts->data) owner.AddBuffer(data);
    owner.AddBuffer(column.parts->data.empty() ? &kNoSizes : column.parts->data_bytes.data());
  } else if (!IsUnion(type) && HasValues(type)) {
    owner.AddBuffer(column.buffers.values);
  }
  out.n_buffers = owner.next_buffer() - out.buffers;
  for (size_t i = 0; i < children.size(); ++i) ExportColumn(children[i], owner, *out.children[i]);
  if (out.dictionary != nullptr) ExportColumn(column.parts->dictionary->column(0), owner, *out.dictionary);
}

}  // namespace
}  // namespace internal

void Schema::Export(ArrowSchema* out) const {
  size_t fields = 0;
  for (const Field& column : data_->fields) fields += internal::CountFields(column);
  auto* const owner = new internal::Exported<ArrowSchema, Schema>(*this, fields, 0);
  *out = {.format = "+s", .name = ""};
  owner->Attach(size(), false, *out);
  for (size_t i = 0; i < size(); ++i) internal::ExportField(field(i), *owner, *out->children[i]);
}

void Batch::Export(ArrowArray* out) const {
  size_t arrays = 0;
  size_t buffers = 1;
  for (const Column& column : data_->columns) internal::CountArrays(column, arrays, buffers);
  auto* const owner = new internal::Exported<ArrowArray, Batch>(*this, arrays, buffers);
  *out = {.length = static_cast<int64_t>(rows()), .n_buffers = 1, .buffers = owner->next_buffer()};
  owner->AddBuffer(nullptr);
  owner->Attach(schema().size(), false, *out);
  for (size_t i = 0; i < schema().size(); ++i) internal::ExportColumn(column(i), *owner, *out->children[i]);
}

}  // namespace krpc::exchange
