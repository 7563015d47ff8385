# Sets weft_header_version from the macros in <weft/version.hpp>.
set(header ${CMAKE_CURRENT_LIST_DIR}/../dsl/include/weft/version.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})

file(STRINGS ${header} parts REGEX "^#define WEFT_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM parts REPLACE "[^0-9]" "")
list(JOIN parts . weft_header_version)
