# Rewrites the list of imports that protoc wrote with --dependency_out as a depfile that build tools can read.
#   cmake -DRAW=protoc's-file -DDEPFILE=result -DOUTPUT=first-generated-file -P KrpcFixDepfile.cmake
#
# protoc escapes nothing, but it does put one path on each line:
#   OUTPUT \<newline>OUTPUT: INPUT\<newline> INPUT
cmake_minimum_required(VERSION 3.25)

function(escape_path variable)
  string(REPLACE "$" "$$" escaped "${${variable}}")
  string(REGEX REPLACE "([ #])" "\\\\\\1" escaped "${escaped}")
  set(${variable} "${escaped}" PARENT_SCOPE)
endfunction()

file(READ "${RAW}" raw)
string(FIND "${raw}" ": " colon)
math(EXPR first_input "${colon} + 2")
string(SUBSTRING "${raw}" ${first_input} -1 inputs)
string(REPLACE "\\\n " "\n" inputs "${inputs}")
escape_path(inputs)
string(REPLACE "\n" " \\\n  " inputs "${inputs}")
escape_path(OUTPUT)
file(WRITE "${DEPFILE}" "${OUTPUT}: ${inputs}\n")
file(REMOVE "${RAW}")
