#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/data/batch.h"
#include "interop/flink/sql_text.h"
#include "interop/flink/translation.h"

namespace etl::flink {

struct NamedValue {
  std::string name;
  Value value;
  bool is_computed = false;  // So it is given a name in a view before anything else reads it.
  bool is_arrival = false;   // It is PROCTIME(). Set only in the rows that a block gives.
};

/// A SELECT that is still being written.
struct Rows {
  struct SortKey {
    std::string sql;
    std::string direction;
  };

  std::string from;
  std::vector<std::string> conditions;
  std::vector<NamedValue> columns;
  std::vector<SortKey> order;  // A view has no order, so the keys are passed on to the INSERT.
  bool changes = false;        // Flink updates and deletes these rows.
  bool ranks_windows = false;  // They are a stream's top rows of each window.
  /// Rows that the job file lists are all inserts to Flink. If they have other kinds here, these are their short
  /// names, and the expression that gives each row's.
  std::set<std::string> kinds;
  std::string kind;

  const NamedValue* Find(std::string_view name) const;
  const Value& at(std::string_view name) const;
  /// Overwrites a column of that name, or else appends one.
  void Put(const std::string& name, Value value);
  /// With `hidden`, the sort keys and the kind are selected too.
  std::string Select(bool hidden = false) const;
};

/// Reads a column of what follows FROM.
NamedValue Stored(const std::string& name, const Type& type);

/// Gathers the statements, and keeps their names apart.
class ScriptWriter {
 public:
  ScriptWriter(const Request& request, bool streaming) : request_(request), streaming_(streaming) {}

  bool streaming() const { return streaming_; }
  /// What is written next belongs to a block of the job, after which it is named.
  void BeginBlock(std::string name, std::string comment);

  /// Returns the quoted name.
  std::string AddTable(std::string_view suffix, std::span<const std::string> columns, const Properties& properties);
  /// Gives rows that only read the view. The one that is `last` has the block's name.
  Rows AddView(const Rows& rows, bool last = false);
  /// The same for a query that Rows cannot hold, and which has those columns.
  Rows AddView(const std::string& query, Rows like, bool last = false);
  /// Makes a view unless the rows only read one, with no condition.
  Rows Settled(Rows rows);
  /// The rows of all, whose columns are alike.
  Rows Unite(std::span<const Rows> inputs);
  void AddInsert(std::string statement) { inserts_.push_back(std::move(statement)); }
  /// The name by which to call a UDF. Throws Unsupported if no Java class stands for it.
  std::string UseFunction(std::string_view name);

  std::vector<Statement> Finish() &&;

 private:
  std::string NewName(const std::string& wanted);
  void Add(std::string text, Properties properties = {});

  const Request& request_;
  bool streaming_;
  std::string block_;
  std::string comment_;
  int steps_ = 0;
  std::set<std::string> names_;
  std::set<std::string> functions_;
  std::vector<Statement> statements_;
  std::vector<std::string> inserts_;
};

}  // namespace etl::flink
