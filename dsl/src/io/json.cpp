// Compiles Boost.JSON, under the name that json.hpp gives it.
#include "io/json.hpp"

#define json weft_json
#include <boost/json/src.hpp>
#undef json
