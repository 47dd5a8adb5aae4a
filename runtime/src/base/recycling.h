// Small blocks of memory, kept for reuse by the thread that freed them.
//
// Calls come and go by the dozen, and glibc's own cache for each thread holds seven blocks of a size.
#pragma once

#include <krpc/export.h>

#include <array>
#include <cstddef>
#include <new>
#include <utility>

#include "base/sanitizer.h"

namespace krpc::internal {

class KRPC_EXPORT Recycler {
 public:
  static void* Take(size_t size) {
    if (size > kLargest) return ::operator new(size);
    Spare*& newest = shelf.newest[ClassOf(size)];
    if (newest == nullptr) {
      shelf.wanted[ClassOf(size)] = true;
      return ::operator new(Rounded(size));
    }
    shelf.room += Rounded(size);
    return std::exchange(newest, newest->older);
  }

  // On any thread. `size` is what was asked for.
  static void Return(void* block, size_t size) {
    if (size > kLargest || !shelf.wanted[ClassOf(size)] || (shelf.room < Rounded(size) && !Open())) {
      return ::operator delete(block);
    }
    shelf.room -= Rounded(size);
    Spare*& newest = shelf.newest[ClassOf(size)];
    newest = new (block) Spare{newest};
  }

 private:
  static constexpr size_t kStep = 32;
#ifdef KRPC_INTERNAL_ASAN
  static constexpr size_t kLargest = 0;  // Reuse would hide a use after free.
#else
  static constexpr size_t kLargest = 2048;
#endif
  static constexpr size_t kClasses = kLargest / kStep + 1;
  static constexpr size_t kBytesPerThread = size_t{256} << 10;

  struct Spare {
    Spare* older;
  };

  // It has no destructor, so that it can be used for as long as its thread runs.
  struct Shelf {
    size_t room;
    bool opened;
    std::array<bool, kClasses> wanted;  // Blocks that the thread only frees would crowd out those that it reuses.
    std::array<Spare*, kClasses> newest;
  };

  static size_t ClassOf(size_t size) { return size / kStep; }
  static size_t Rounded(size_t size) { return (ClassOf(size) + 1) * kStep; }

  // Gives the shelf its room until the thread ends. False if that has been done.
  static bool Open();

  static constinit inline thread_local Shelf shelf{};
};

// For standard containers and std::allocate_shared.
template <typename T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <typename Other>
  Recycling(const Recycling<Other>& /*other*/) {}

  // NOLINTBEGIN(readability-identifier-naming,bugprone-sizeof-expression)
  T* allocate(size_t count) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    return static_cast<T*>(Recycler::Take(count * sizeof(T)));
  }
  void deallocate(T* block, size_t count) { Recycler::Return(block, count * sizeof(T)); }
  // NOLINTEND(readability-identifier-naming,bugprone-sizeof-expression)

  bool operator==(const Recycling&) const = default;
};

}  // namespace krpc::internal
