# A project outside weft's own build. It fetches weft if given WEFT_URL, and otherwise finds it.
cmake_minimum_required(VERSION 3.21)
project(weft_user LANGUAGES CXX)
enable_testing()

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG ${WEFT_TAG})
  FetchContent_MakeAvailable(weft)

  get_directory_property(extras DIRECTORY ${weft_SOURCE_DIR} SUBDIRECTORIES)
  if(extras)
    message(FATAL_ERROR "As a subproject, weft should build its library only, but adds ${extras}")
  endif()
else()
  find_package(weft ${WEFT_VERSION} REQUIRED)
endif()
find_package(Eigen3 CONFIG REQUIRED)

add_executable(user user.cpp)
target_link_libraries(user PRIVATE weft::weft Eigen3::Eigen)
target_compile_options(user PRIVATE -Wall -Wextra -Werror)
add_test(NAME user COMMAND user)
