// Schemas and batches to the application.
#include <krpc/exchange/batch.h>

#include <array>

namespace krpc::exchange {
namespace {

// The private data of an exported struct. Each child has its own, because a consumer may move a child out and keep it.
template <typename Struct, typename Source>
struct Exported {
  static void Release(Struct* exported) {
    auto* const self = static_cast<Exported*>(exported->private_data);
    for (Struct& child : self->children) {
      if (child.release != nullptr) child.release(&child);
    }
    delete self;
    exported->release = nullptr;
  }

  // Gives `out` its owner and room for its children.
  static Exported& Attach(const Source& source, size_t child_count, Struct* out) {
    auto* const self = new Exported{source, std::vector<Struct>(child_count), {}, {}};
    for (Struct& child : self->children) self->child_pointers.push_back(&child);
    *out = {};
    out->n_children = static_cast<int64_t>(child_count);
    out->children = self->child_pointers.data();
    out->release = &Release;
    out->private_data = self;
    return *self;
  }

  Source source;
  std::vector<Struct> children;
  std::vector<Struct*> child_pointers;
  std::array<const void*, 3> buffers;
};

}  // namespace

void Schema::Export(ArrowSchema* out) const {
  using Owner = Exported<ArrowSchema, Schema>;
  Owner& owner = Owner::Attach(*this, size(), out);
  out->format = "+s";
  out->name = "";
  for (size_t i = 0; i < size(); ++i) {
    ArrowSchema& child = owner.children[i];
    Owner::Attach(*this, 0, &child);
    child.format = field(i).format.c_str();
    child.name = field(i).name.c_str();
    child.metadata = field(i).metadata.empty() ? nullptr : field(i).metadata.data();
    child.flags = field(i).nullable ? ARROW_FLAG_NULLABLE : 0;
  }
}

void Batch::Export(ArrowArray* out) const {
  using Owner = Exported<ArrowArray, Batch>;
  Owner& owner = Owner::Attach(*this, schema().size(), out);
  out->length = static_cast<int64_t>(rows());
  out->n_buffers = 1;
  out->buffers = owner.buffers.data();
  for (size_t i = 0; i < schema().size(); ++i) {
    ArrowArray& child = owner.children[i];
    const ColumnBuffers& from = column(i).buffers;
    const bool has_offsets = column(i).type.has_offsets();
    auto& buffers = Owner::Attach(*this, 0, &child).buffers;
    buffers = {from.validity, has_offsets ? from.offsets : from.values, from.values};
    child.length = out->length;
    child.null_count = static_cast<int64_t>(column(i).null_count);
    child.n_buffers = has_offsets ? 3 : 2;
    child.buffers = buffers.data();
  }
}

}  // namespace krpc::exchange
