# Checks that every C++ block of the manual is an excerpt of an example or a test, and so compiles.
# Indentation and blank lines may differ.
#   cmake -DROOT=<checkout> -P check_snippets.cmake
cmake_minimum_required(VERSION 3.21)

# Every line ends up between two line feeds, so that only whole lines match.
function(normalize text result)
  string(REGEX REPLACE "[ \t\r]*\n[ \t\r\n]*" "\n" text "\n${text}\n")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE sources
     "${ROOT}/examples/*.[ch]pp" "${ROOT}/examples/*.h" "${ROOT}/tests/*.[ch]pp" "${ROOT}/tests/*.h")
set(code "")
foreach(source IN LISTS sources)
  file(READ "${source}" text)
  normalize("${text}" text)
  string(APPEND code "${text}")
endforeach()

file(GLOB pages RELATIVE "${ROOT}" "${ROOT}/README.md" "${ROOT}/docs/*.md")
set(checked 0)
foreach(page IN LISTS pages)
  file(READ "${ROOT}/${page}" rest)
  normalize("${rest}" rest)
  while(rest MATCHES "\n```cpp(\n.*)")
    set(rest "${CMAKE_MATCH_1}")
    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} snippet)
    string(FIND "${code}" "${snippet}" position)
    if(position EQUAL -1)
      message("${snippet}")
      message(SEND_ERROR "${page}: the block above is in no file under examples/ or tests/")
    endif()
    math(EXPR checked "${checked} + 1")
  endwhile()
endforeach()

if(checked EQUAL 0)
  message(FATAL_ERROR "Found no C++ block in the manual under ${ROOT}")
endif()
message(STATUS "Checked ${checked} blocks")
