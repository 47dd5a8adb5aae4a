# What can be done only once the whole project has been read: deleting the output that no rule writes any more, and
# refusing a program that holds two schemas of one name. Internal.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcLinks.cmake")

# A header that was left behind would be found before the one that has taken its place in another library.
function(_krpc_delete_left_over_files)
  # Its paths are relative, so that a copy of a build folder deletes nothing in the original. It is not in CMakeFiles,
  # which `cmake --fresh` empties.
  set(record "${CMAKE_BINARY_DIR}/krpc-generated-files.txt")
  get_property(files GLOBAL PROPERTY KRPC_GENERATED_FILES)
  set(current "")
  foreach(file IN LISTS files)
    file(RELATIVE_PATH file "${CMAKE_BINARY_DIR}" "${file}")
    list(APPEND current "${file}")
  endforeach()
  if(EXISTS "${record}")
    file(READ "${record}" left_over)
    list(REMOVE_ITEM left_over "" ${current})
    foreach(file IN LISTS left_over)
      cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_BINARY_DIR}" NORMALIZE)
      file(REMOVE "${file}")
    endforeach()
  endif()
  file(WRITE "${record}" "${current}")
endfunction()

# Notes that `target` holds the messages of the file `proto`, which protobuf knows as `name`. The property KRPC_SCHEMAS
# has DIGEST:NAME for each, and is installed with the target.
function(_krpc_note_schema target proto name)
  get_source_file_property(generated "${proto}" GENERATED)
  if(generated)
    set(text "${proto}")
  else()
    file(READ "${proto}" text)
  endif()
  if(NOT text MATCHES "optimize_for[ \t]*=[ \t]*LITE_RUNTIME")  # Such a file is not registered.
    string(MD5 digest "${text}")
    _krpc_append_schemas(${target} "${digest}:${name}")
    set_property(GLOBAL APPEND PROPERTY KRPC_ALL_SCHEMAS "${digest}:${name}")
  endif()
endfunction()

function(_krpc_append_schemas target schemas)
  set_property(TARGET ${target} APPEND PROPERTY KRPC_SCHEMAS ${schemas})
  set_property(TARGET ${target} APPEND PROPERTY EXPORT_PROPERTIES KRPC_SCHEMAS)
endfunction()

# protoc names a file's symbols after the file. Given two files of one name, the linker keeps one set of symbols without
# a word, and the program then crashes.
function(_krpc_check_schema_names program)
  _krpc_link_closure(libraries ALL ${program})
  foreach(library IN LISTS libraries)
    _krpc_get_property(schemas "${library}" KRPC_SCHEMAS)
    foreach(schema IN LISTS schemas)
      string(SUBSTRING "${schema}" 33 -1 name)
      string(MD5 key "${name}")
      if(NOT DEFINED schema_${key})
        set(schema_${key} "${schema}")
        set(library_${key} "${library}")
      elseif(NOT schema STREQUAL schema_${key})
        message(SEND_ERROR
          "${program} links two different schemas named \"${name}\", in ${library_${key}} and in ${library}, and "
          "protobuf allows a program one file of each name. If they are versions of one schema, use the same one in "
          "both. If not, rename one, or give a folder above both in IMPORT_DIRS (SOURCE_ROOT for KRPC_GENERATE), so "
          "that their names differ as in \"users/service.proto\" and \"bills/service.proto\".")
      endif()
    endforeach()
  endforeach()
endfunction()

function(_krpc_check_programs_under folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY")
      _krpc_check_schema_names(${target})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(folder IN LISTS folders)
    _krpc_check_programs_under("${folder}")
  endforeach()
endfunction()

function(_krpc_finish_project)
  _krpc_delete_left_over_files()

  # Following every program's links is slow, and needless unless two schemas somewhere have one name.
  _krpc_remember_imported_targets()
  get_property(schemas GLOBAL PROPERTY KRPC_ALL_SCHEMAS)
  list(REMOVE_DUPLICATES schemas)
  list(TRANSFORM schemas REPLACE "^[0-9a-f]+:" "" OUTPUT_VARIABLE names)
  set(distinct_names "${names}")
  list(REMOVE_DUPLICATES distinct_names)
  if(NOT names STREQUAL distinct_names)
    _krpc_check_programs_under("${CMAKE_SOURCE_DIR}")
  endif()
endfunction()

cmake_language(DEFER CALL _krpc_remember_imported_targets)
block()
  get_property(is_deferred GLOBAL PROPERTY KRPC_FINISH_IS_DEFERRED)
  if(NOT is_deferred)
    set_property(GLOBAL PROPERTY KRPC_FINISH_IS_DEFERRED ON)
    # Twice, so that it also follows the calls that are deferred after this one.
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL cmake_language DEFER CALL _krpc_finish_project)
  endif()
endblock()
