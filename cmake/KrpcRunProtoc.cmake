# Runs protoc on one file during the build, as `cmake -D... -P KrpcRunProtoc.cmake`. KrpcProtoc.cmake gives it:
#   PROTOC, PLUGIN       the programs; without a PLUGIN, no stubs are written
#   ROOT, NAME           the file is ROOT/NAME
#   MESSAGES, OPTIONS    whether to write NAME.pb.*, and the plugin's options
#   IMPORT_DIRS          where imports are looked for, and then in those of INCLUDE_DIRS that exist
#   OUT_DIR, HEADERS     where the output goes, and the headers that may be among it
#   OUTPUT               the first file of the output; OUTPUT.d gets the files that it was made from
#
# Generator expressions have become plain lists by now. Within one, a comma in a path would end an argument.
cmake_minimum_required(VERSION 3.25)

# protoc splits a folder's path at each colon, so it reaches such a folder through a link in OUT_DIR, where it runs.
function(path_for_protoc result_var dir)
  set(${result_var} "${dir}")
  if(dir MATCHES ":")
    string(MD5 link "${OUTPUT}:${dir}")
    file(CREATE_LINK "${dir}" "${OUT_DIR}/${link}" SYMBOLIC)
    set(${result_var} "${link}")
  endif()
  return(PROPAGATE ${result_var})
endfunction()

function(escape_for_depfile variable)
  string(REPLACE "$" "$$" escaped "${${variable}}")
  string(REGEX REPLACE "([ #])" "\\\\\\1" escaped "${escaped}")
  set(${variable} "${escaped}" PARENT_SCOPE)
endfunction()

set(flags "")
list(REMOVE_ITEM OPTIONS "")
if(MESSAGES AND NOT "pb" IN_LIST OPTIONS)
  set(flags "${OPTIONS}")
  list(FILTER flags INCLUDE REGEX "^dllexport_decl=")
  list(TRANSFORM flags PREPEND --cpp_opt=)
  list(APPEND flags --cpp_out=.)
endif()
if(PLUGIN)
  list(TRANSFORM OPTIONS PREPEND --krpc_opt=)
  list(APPEND flags "--plugin=protoc-gen-krpc=${PLUGIN}" --krpc_out=. ${OPTIONS})
endif()

file(MAKE_DIRECTORY "${OUT_DIR}")
set(dirs ${IMPORT_DIRS})
foreach(dir IN LISTS INCLUDE_DIRS)
  if(IS_DIRECTORY "${dir}")
    list(APPEND dirs "${dir}")
  endif()
endforeach()
list(REMOVE_DUPLICATES dirs)
set(paths "")
foreach(dir IN LISTS dirs)
  path_for_protoc(path "${dir}")
  list(APPEND paths "${path}")
  list(APPEND flags "--proto_path==${path}")  # Without the second `=`, one in the path would be taken for it.
endforeach()
path_for_protoc(root "${ROOT}")

file(REMOVE ${HEADERS})  # The options may no longer ask for one of them.
execute_process(COMMAND "${PROTOC}" ${flags} "--dependency_out=${OUTPUT}.raw" "${root}/${NAME}"
                WORKING_DIRECTORY "${OUT_DIR}" RESULT_VARIABLE status)

# protoc escapes nothing in its list, but it does put one path on each line:
#   OUTPUT \<newline>OUTPUT: INPUT\<newline> INPUT
set(inputs "")
if(status EQUAL 0)
  file(READ "${OUTPUT}.raw" raw)
  file(REMOVE "${OUTPUT}.raw")
  string(FIND "${raw}" ": " colon)
  math(EXPR first_input "${colon} + 2")
  string(SUBSTRING "${raw}" ${first_input} -1 inputs)
  string(REPLACE "\\\n " "\n" inputs "${inputs}")
endif()
foreach(dir path IN ZIP_LISTS dirs paths)
  if(NOT path STREQUAL dir)
    file(REMOVE "${OUT_DIR}/${path}")
    string(REPLACE "${path}" "${dir}" inputs "${inputs}")
  endif()
endforeach()
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${PROTOC} failed on ${ROOT}/${NAME}: ${status}")
endif()

# Warnings in these are not the user's to mend. A SYSTEM include folder would hide them too, but it is searched after
# all others, and BINARY_ROOT may hold the user's own headers.
foreach(header IN LISTS HEADERS)
  if(EXISTS "${header}")
    file(READ "${header}" text)
    file(WRITE "${header}" "#pragma GCC system_header\n${text}")
  endif()
endforeach()

set(target "${OUTPUT}")
escape_for_depfile(target)
escape_for_depfile(inputs)
string(REPLACE "\n" " \\\n  " inputs "${inputs}")
file(WRITE "${OUTPUT}.d" "${target}: ${inputs}\n")
