#include "engine/plugin/function.h"

#include <fmt/core.h>

#include <utility>

#include "config/job_error.h"
#include "engine/data/text.h"

namespace etl {

void FunctionCatalog::Add(std::unique_ptr<const UserFunction> function) {
  const std::string name = AsciiUpper(function->name());
  if (const UserFunction* earlier = Find(name)) {
    throw JobError(fmt::format("the function {} is defined twice, in {} and in {}; remove or rename one", name,
                               earlier->library(), function->library()));
  }
  functions_.emplace(name, std::move(function));
}

const UserFunction* FunctionCatalog::Find(std::string_view name) const {
  const auto found = functions_.find(AsciiUpper(name));
  return found == functions_.end() ? nullptr : found->second.get();
}

std::vector<std::string> FunctionCatalog::Names() const {
  std::vector<std::string> names;
  names.reserve(functions_.size());
  for (const auto& [name, function] : functions_) names.push_back(name);
  return names;
}

}  // namespace etl
