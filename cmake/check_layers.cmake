# Checks that includes point one way: a file includes its own layer and earlier ones only.
#   cmake -DROOT=<checkout> -P check_layers.cmake
cmake_minimum_required(VERSION 3.21)

# Each pattern matches a path as it is included. The first that matches counts.
set(layers
  "weft/(element|error|explanation|half|options|version)[.]|weft/backend/abi/"
  weft/backend/simd/ weft/backend/routine/
  support/ kernels/ ir/ stages/ schedule/ runtime/
  "(weft/)?tensor/" "(weft/)?expr/" "(weft/)?ops/|weft/per_target" weft/compile/ "(weft/)?eval/"
  "(weft/)?(io|reference)/"
  "weft/[a-z]+[.]hpp")

function(layer_of path result)
  set(position 0)
  foreach(pattern IN LISTS layers)
    if(path MATCHES "^(${pattern})")
      set(${result} ${position} PARENT_SCOPE)
      return()
    endif()
    math(EXPR position "${position} + 1")
  endforeach()
  message(FATAL_ERROR "${path} is in no layer")
endfunction()

set(checked 0)
foreach(folder backend/include backend/src dsl/include dsl/src)
  file(GLOB_RECURSE files RELATIVE "${ROOT}/${folder}" "${ROOT}/${folder}/*")
  foreach(file IN LISTS files)
    layer_of(${file} own)
    string(REGEX REPLACE "/.*" "" family ${file})
    file(STRINGS "${ROOT}/${folder}/${file}" lines REGEX "^#include (\"|<weft/)")
    foreach(line IN LISTS lines)
      string(REGEX REPLACE "^#include .([^\">]*).*" "\\1" included "${line}")
      layer_of(${included} other)
      # A source file may include the entry header that declares what it defines.
      if(other GREATER own AND NOT included STREQUAL "weft/${family}.hpp")
        message(SEND_ERROR "${folder}/${file} includes ${included}, from a later layer")
      endif()
      math(EXPR checked "${checked} + 1")
    endforeach()
  endforeach()
endforeach()

if(checked EQUAL 0)
  message(FATAL_ERROR "Found no include under ${ROOT}")
endif()
message(STATUS "Checked ${checked} includes")
