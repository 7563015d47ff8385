# What the library, the tests, the examples and the benchmarks have in common.

function(weft_enable_warnings target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wconversion $<$<BOOL:${WEFT_WERROR}>:-Werror>)
endfunction()

# weft_add_program(<target> [EXCLUDE_FROM_ALL] <source>...): an executable that uses weft.
function(weft_add_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE weft::weft)
  weft_enable_warnings(${target})
endfunction()
