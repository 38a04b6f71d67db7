#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "transforms/sql/parser/query.h"
#include "transforms/sql/parser/token_cursor.h"

namespace etl::sql {

/// The rules of the grammar, by recursive descent. A keyword that is not reserved counts as one only where no name
/// could.
class Grammar : protected TokenCursor {
 public:
  Grammar(std::string_view query, Dialect dialect, bool has_variables = false)
      : TokenCursor(query, has_variables, dialect), text_(query), dialect_(dialect) {}

  Statement ParseStatement() &&;

 protected:
  // For the grammars of statements that hold these.
  Expr ParseExpr();
  Expr ParseType();
  std::vector<Name> ParseColumnNames();

 private:
  using Rule = Expr (Grammar::*)();

  // query_grammar.cpp
  bool AtQuery(size_t ahead) const;
  /// At parentheses that hold a whole query, and not an expression or a join that begins with one.
  bool AtSubquery(size_t ahead = 0) const;
  Query ParseQuery();
  Expr ParseSubquery();
  NamedQuery ParseNamedQuery();
  QueryTerm ParseTerm();
  QueryBlock ParseBlock();
  SelectItem ParseItem();
  std::vector<Expr> ParseList();
  std::vector<Expr> ParseOrderBy();
  void ParseLimit(Query& query);
  int64_t ParseRowCount();

  // from_grammar.cpp
  TableRef ParseFrom();
  TableRef ParseJoins();
  std::optional<JoinType> ParseJoinType();
  TableRef ParseJoin(TableRef left, JoinType type, size_t offset);
  TableRef ParseTable(bool awaits_condition);
  TableRef ParseNamedTable();
  TableRef ParseParenthesizedTable();
  TableRef ParseWindowFunction();
  void SkipParameterName(std::string_view name);
  void ParseTableAlias(TableRef& table, bool awaits_condition);
  LateralView ParseLateralView();

  // expression_grammar.cpp
  Expr Nested(Rule rule);
  Expr ParseChain(ExprKind kind, std::initializer_list<std::string_view> operators, Rule operand);
  Expr ParseOr();
  Expr ParseAnd();
  Expr ParseNot();
  Expr ParsePredicate();
  Expr ParseMembership(Expr value);
  Expr ParseIs(Expr value);
  Expr ParseConcat();
  Expr ParseSum();
  Expr ParseProduct();
  Expr ParseSigned();
  Expr ParseAccess();
  Name ParseMember();
  Expr TakeLiteral(ExprKind kind);
  Expr ParsePrimary();
  Expr ParseCase();
  Expr ParseCast();
  Expr ParseCall();
  void ParseTrimArguments(Expr& call);
  Expr ParseInterval();
  Expr ParseFirstArgument(std::string_view function);
  Expr ParseCallSuffixes(Expr call);

  // flink_grammar.cpp: Flink's own spellings, each of which becomes the tree of a common one.
  bool is_flinks() const { return IsFlinks(dialect_); }
  void MarkDialect(Expr& expr) const;
  Expr ParseFlinkType();
  void ParseFlinkTypeParameters(Expr& type);
  std::optional<Expr> ParseFlinkPrimary();
  Expr ParseFlinkCast();
  Expr ParseFlinkJsonCall();
  Expr ParseFlinkRounding();
  Expr ParseFlinkTimeArithmetic();
  Expr TakeUnit();
  bool AtUnnest() const;
  TableRef ParseUnnest(TableRef table);

  // spark_grammar.cpp: likewise for Spark's.
  bool is_sparks() const { return dialect_ == Dialect::kSpark; }
  std::optional<Expr> ParseSparkPrimary();
  Expr ParseSparkNumber(std::string_view sign, size_t offset);
  Expr ParseSparkExtract();
  Expr ParseSparkStruct();
  /// Takes nothing unless a predicate that only Spark has, or writes so, follows the value.
  bool ParseSparkPredicate(Expr& value);
  /// Takes nothing unless the item is `explode(...)`, which becomes a view and the items that name its columns.
  bool ParseSparkGenerator(QueryBlock& block, std::vector<LateralView>& views);
  static void FinishSparkBlock(QueryBlock& block, std::vector<LateralView> views);

  std::string_view text_;
  Dialect dialect_;
  Statement statement_;
  std::vector<std::string> named_queries_;  // Those that WITH has put in reach.
  std::optional<Name> last_table_alias_;
};

}  // namespace etl::sql
