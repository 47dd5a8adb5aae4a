version: v2
plugins:
  - protoc_builtin: cpp
    out: gen
  - local: protoc-gen-krpc
    out: gen
