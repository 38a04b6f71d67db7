#pragma once

#include <etl/udf.h>

#include <memory>
#include <string>

#include "engine/plugin/function.h"

namespace etl {

/// Presents a function of the C ABI to the SQL binder. `function` must outlive the result.
std::unique_ptr<const UserFunction> WrapLibraryFunction(const EtlUdfFunction& function, std::string library);

}  // namespace etl
