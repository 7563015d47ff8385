// Boost.JSON, which json.cpp compiles into the library as boost::weft_json. So weft needs no Boost
// library at link time, and shares no symbol with a program's own copy, whatever its version.
#pragma once

#define BOOST_JSON_NO_LIB
#define BOOST_CONTAINER_NO_LIB
#define json weft_json
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#undef json

namespace weft::detail {

namespace json = boost::weft_json;

}  // namespace weft::detail
