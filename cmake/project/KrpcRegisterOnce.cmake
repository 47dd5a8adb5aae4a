# Lets several shared libraries or plugins of one process each hold the messages of `target`. See register_once.h.
function(krpc_register_schemas_once target)
  get_property(schemas TARGET ${target} PROPERTY KRPC_SCHEMAS)
  get_target_property(out_dir ${target} KRPC_GENERATED_DIR)
  list(TRANSFORM schemas REPLACE "^[0-9a-f]+:" "")
  foreach(name IN LISTS schemas)
    # protoc writes the other characters of our files' names as _ and their codes.
    string(REPLACE "_" "_5f" symbol "${name}")
    string(REPLACE "/" "_2f" symbol "${symbol}")
    string(REPLACE "." "_2e" symbol "${symbol}")
    string(REGEX REPLACE "\\.proto$" "" stem "${name}")
    set_property(SOURCE "${out_dir}/${stem}.pb.cc" APPEND PROPERTY COMPILE_OPTIONS
      -w -include "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/register_once.h" "-DKRPC_MESSAGES_HEADER=<${stem}.pb.h>"
      -DKRPC_DESCRIPTOR_TABLE=descriptor_table_${symbol})
  endforeach()
endfunction()
