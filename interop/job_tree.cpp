#include "interop/job_tree.h"

#include "config/job_spec.h"
#include "config/job_text.h"
#include "interop/inlong/group.h"
#include "interop/seatunnel1/job.h"
#include "interop/sql_file/script_grammar.h"
#include "interop/sql_file/translation.h"

namespace etl {

Node JobTreeOf(std::string_view text, const std::string& path, const Variables& variables, Warnings& warnings,
               Mistakes& mistakes) {
  const Location start = StartOf(path, text);
  if (IsSqlJob(path, text)) return sql_file::Translate(sql_file::ParseScript(start, variables, warnings), warnings);
  Node root = ParseJobTree(text, start, variables, warnings, mistakes);
  if (!inlong::IsGroup(root) && !seatunnel1::IsJob(root)) return root;
  mistakes.ThrowIfAny();
  if (seatunnel1::IsJob(root)) return seatunnel1::Translate(root, warnings);
  return sql_file::Translate(inlong::ReadGroup(root), warnings);
}

}  // namespace etl
