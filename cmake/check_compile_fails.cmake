# Checks that SOURCE does not compile, and that the compiler says why clearly and briefly.
# The first line of SOURCE is "// error: <text that the first error must hold>".
#   cmake -DCOMPILER=<program> -DINCLUDES=<folders> -DSOURCE=<file> -P check_compile_fails.cmake
cmake_minimum_required(VERSION 3.21)

set(line_limit 25)

file(READ "${SOURCE}" text)
if(NOT text MATCHES "^// error: ([^\n]+)")
  message(FATAL_ERROR "${SOURCE} must begin with \"// error: <text>\"")
endif()
set(expected "${CMAKE_MATCH_1}")

list(TRANSFORM INCLUDES PREPEND -I)
set(ENV{LC_ALL} C)
execute_process(COMMAND "${COMPILER}" -std=c++20 -fsyntax-only ${INCLUDES} "${SOURCE}"
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
message("${output}")

string(REGEX MATCH ": (fatal )?error: [^\n]*" first_error "${output}")
string(REPLACE "\"}, {\"" "" first_error "${first_error}")  # clang quotes a long sentence in parts
string(FIND "${first_error}" "${expected}" position)
string(REGEX REPLACE "[^\n]+" "" line_ends "${output}")
string(LENGTH "${line_ends}" lines)

if(status EQUAL 0)
  message(FATAL_ERROR "It compiled.")
elseif(position EQUAL -1)
  message(FATAL_ERROR "The first error lacks: ${expected}")
elseif(lines GREATER_EQUAL line_limit)
  message(FATAL_ERROR "${lines} lines of output, where under ${line_limit} are allowed.")
endif()
