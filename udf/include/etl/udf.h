// The interface between etl-engine and a library of user-defined SQL functions (UDFs).
//
// udf/abi.h is the C ABI, in which a function is called on a whole batch of rows. udf/library.h, for C++17 and later,
// makes such a function out of one that takes a single row:
//
//   #include <etl/udf.h>
//
//   ETL_UDF_LIBRARY(library) {
//     library.Add("GREET", [](std::string_view name) { return "Hello, " + std::string(name); });
//   }
//
// An aggregate function is a struct that Library::AddAggregate is given.
//
// Threads: each call in a query is bound once for each lane. A binding's state is used by one thread at a time, but
// bindings run side by side, so anything that they share needs its own lock. A library is never unloaded.

#pragma once

#include "udf/abi.h"

#if defined(__cplusplus) && !defined(ETL_UDF_NO_WRAPPER)
#include "udf/library.h"
#endif
