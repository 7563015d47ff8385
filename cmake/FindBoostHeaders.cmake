# Finds Boost's headers, which are all that weft uses, and defines BoostHeaders::BoostHeaders.
# CMake has dropped FindBoost, and header-only Boost packages ship no BoostConfig.cmake.
# A Boost that the surrounding project has already found, or Boost_ROOT, is preferred.
find_path(BoostHeaders_INCLUDE_DIR boost/version.hpp
  HINTS ${Boost_INCLUDE_DIRS} ${Boost_ROOT} ${BOOST_ROOT} ENV Boost_ROOT ENV BOOST_ROOT
  PATH_SUFFIXES include)
mark_as_advanced(BoostHeaders_INCLUDE_DIR)

if(BoostHeaders_INCLUDE_DIR)
  file(STRINGS "${BoostHeaders_INCLUDE_DIR}/boost/version.hpp" BoostHeaders_VERSION
       REGEX "^#define BOOST_LIB_VERSION ")
  string(REGEX REPLACE ".*\"([0-9]+)_([0-9]+).*" "\\1.\\2" BoostHeaders_VERSION
         "${BoostHeaders_VERSION}")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(BoostHeaders
  REQUIRED_VARS BoostHeaders_INCLUDE_DIR
  VERSION_VAR BoostHeaders_VERSION)

if(BoostHeaders_FOUND AND NOT TARGET BoostHeaders::BoostHeaders)
  add_library(BoostHeaders::BoostHeaders INTERFACE IMPORTED)
  target_include_directories(BoostHeaders::BoostHeaders INTERFACE "${BoostHeaders_INCLUDE_DIR}")
endif()
