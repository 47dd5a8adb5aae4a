// Usage: plugin_host local|global PACKAGE...
// Global plugins bind to each other's symbols, as the shared libraries that a program links do.
#include <dlfcn.h>

#include <cstdio>
#include <string>

int main(int count, char** words) {
  const int scope = std::string(words[1]) == "global" ? RTLD_GLOBAL : RTLD_LOCAL;
  for (int i = 2; i < count; ++i) {
    void* plugin = dlopen(("./lib" + std::string(words[i]) + "_plugin.so").c_str(), RTLD_NOW | scope);
    if (plugin == nullptr) std::puts(dlerror());
    if (plugin == nullptr || reinterpret_cast<int (*)(const char*)>(dlsym(plugin, "Run"))(words[i]) != 0) return 1;
  }
  return 0;
}
