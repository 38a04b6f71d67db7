// The C ABI, in which a function is called on a whole batch of rows. Include <etl/udf.h> for it.

#pragma once

// NOLINTBEGIN(modernize-use-using, modernize-deprecated-headers, readability-identifier-naming): this is C.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Changes only when old libraries can no longer run. Additions go at the end of a struct that has a `struct_size`,
/// and each side reads only what the other's size covers.
#define ETL_UDF_ABI_VERSION 1

/// The types, each with the C type of one value in a column.
enum {
  ETL_UDF_NULL = 0,        ///< No values: the type of a bare NULL.
  ETL_UDF_BOOLEAN = 1,     ///< uint8_t, 0 or 1.
  ETL_UDF_TINYINT = 2,     ///< int64_t, as are all integers.
  ETL_UDF_SMALLINT = 3,    ///< int64_t.
  ETL_UDF_INT = 4,         ///< int64_t.
  ETL_UDF_BIGINT = 5,      ///< int64_t.
  ETL_UDF_FLOAT = 6,       ///< double.
  ETL_UDF_DOUBLE = 7,      ///< double.
  ETL_UDF_DECIMAL = 8,     ///< EtlUdfInt128: the value times ten to the type's scale.
  ETL_UDF_STRING = 9,      ///< EtlUdfText, in UTF-8.
  ETL_UDF_BYTES = 10,      ///< EtlUdfText.
  ETL_UDF_DATE = 11,       ///< int64_t: days since 1970-01-01.
  ETL_UDF_TIME = 12,       ///< int64_t: nanoseconds since midnight.
  ETL_UDF_TIMESTAMP = 13,  ///< EtlUdfTimestamp.
  ETL_UDF_ARRAY = 14,      ///< EtlUdfRange of its one child.
  ETL_UDF_MAP = 15,        ///< EtlUdfRange of its two children, the keys and the values.
  ETL_UDF_ROW = 16         ///< No values: its children hold the fields, at the row's own index.
};

__extension__ typedef __int128 EtlUdfInt128;

/// Not ended by a zero byte.
typedef struct EtlUdfText {
  const char* data;
  size_t size;
} EtlUdfText;

/// Counted from 1970-01-01T00:00 in no zone. Nanoseconds are 0 to 999,999,999.
typedef struct EtlUdfTimestamp {
  int64_t seconds;
  int64_t nanos;
} EtlUdfTimestamp;

typedef struct EtlUdfRange {
  uint32_t begin;
  uint32_t end;
} EtlUdfRange;

typedef struct EtlUdfType {
  int32_t id;
  int32_t precision;  ///< Of a decimal.
  int32_t scale;
  const char* name;  ///< Of a field of a row.
  size_t child_count;
  const struct EtlUdfType* children;
} EtlUdfType;

/// An argument. Value `i` is at `values[i & index_mask]`, since a constant is stored once.
typedef struct EtlUdfColumn {
  const EtlUdfType* type;
  const void* values;
  const uint64_t* validity;  ///< Read it with etl_udf_is_null.
  size_t index_mask;
  const struct EtlUdfColumn* children;
} EtlUdfColumn;

/// The result, in the engine's memory. Each of its `capacity` values is null until etl_udf_set_valid is called for it.
typedef struct EtlUdfOutput {
  const EtlUdfType* type;
  void* values;
  uint64_t* validity;
  size_t capacity;
  struct EtlUdfOutput* children;
} EtlUdfOutput;

/// One call on a batch. Nothing in it may be used after the call.
typedef struct EtlUdfCall {
  size_t struct_size;
  size_t rows;
  size_t argument_count;
  const EtlUdfColumn* arguments;
  /// Its text must lie in an argument, in memory from `allocate_text`, or in a constant of the library's.
  EtlUdfOutput* result;
  /// Blocks of memory that hold the arguments' text, and that stay alive as long as the result.
  size_t borrowable_count;
  const EtlUdfText* borrowable;
  /// Gives memory that lives as long as the result, or NULL. Ask for room for many values at once.
  char* (*allocate_text)(struct EtlUdfCall* call, size_t size);
  /// Lets the children of an array or a map hold `count` elements in all, and may move their values and validity.
  /// They begin with none. Gives 0 if it cannot.
  int (*reserve)(struct EtlUdfCall* call, EtlUdfOutput* list, size_t count);
  /// Fails one row, whatever was written for it. The message is copied.
  void (*fail_row)(struct EtlUdfCall* call, size_t row, const char* message);
} EtlUdfCall;

/// Asks a function whether it takes these types. It answers through one of the two callbacks, which copy what they get.
typedef struct EtlUdfBinding {
  size_t struct_size;
  size_t argument_count;
  const EtlUdfType* argument_types;
  void (*accept)(struct EtlUdfBinding* binding, const EtlUdfType* result_type);
  void (*refuse)(struct EtlUdfBinding* binding, const char* message);
} EtlUdfBinding;

typedef struct EtlUdfFunction {
  size_t struct_size;
  const char* name;  ///< Letters, digits and underscores, matched in any letter case.
  const void* data;  ///< The library's own.
  /// Gives the state that `call` and `release` get, which may be NULL.
  void* (*bind)(const struct EtlUdfFunction* function, EtlUdfBinding* binding);
  void (*call)(void* state, EtlUdfCall* call);
  /// Gets each state that is not NULL, once. May itself be NULL.
  void (*release)(void* state);
} EtlUdfFunction;

/// One group of an aggregate, during one call. Its state is bytes that only the function understands, and is empty
/// before its first row. The bytes go into checkpoints and to other threads, so they hold no pointer.
typedef struct EtlUdfGroup {
  size_t struct_size;
  EtlUdfText state;  ///< Not aligned.
  /// Replaces `state` with a copy of these bytes.
  void (*set_state)(struct EtlUdfGroup* group, const char* data, size_t size);
  /// Fails the job. The message is copied.
  void (*fail)(struct EtlUdfGroup* group, const char* message);
} EtlUdfGroup;

/// Changes a group by those `count` rows of the arguments, in order. Nulls are among them.
typedef void (*EtlUdfUpdate)(void* bound, EtlUdfGroup* group, const EtlUdfColumn* arguments, const uint32_t* rows,
                             size_t count);

typedef struct EtlUdfAggregate {
  size_t struct_size;
  const char* name;       ///< As a function's, and no function may have it too.
  const void* data;       ///< The library's own.
  int32_t state_version;  ///< A checkpoint that was written under another is refused.
  /// Gives what the others get as `bound`, which may be NULL.
  void* (*bind)(const struct EtlUdfAggregate* aggregate, EtlUdfBinding* binding);
  EtlUdfUpdate accumulate;
  /// Takes back rows that were added. If it is NULL, the engine keeps the rows of an input that has changes.
  EtlUdfUpdate retract;
  /// Adds the state of other rows. Neither state is empty.
  void (*merge)(void* bound, EtlUdfGroup* group, EtlUdfText other);
  /// Writes the result of a state, which may be empty, in a call of one row and no arguments. Its text must not lie in
  /// the state. To fail the row fails the job.
  void (*finish)(void* bound, EtlUdfText state, EtlUdfCall* call);
  /// Gets each `bound` that is not NULL, once. May itself be NULL.
  void (*release)(void* bound);
} EtlUdfAggregate;

typedef struct EtlUdfLibrary {
  uint32_t abi_version;  ///< The first member in every version.
  size_t struct_size;
  size_t function_count;
  const EtlUdfFunction* const* functions;
  const char* error;  ///< If not NULL, why the library cannot work. It stops the job.
  size_t aggregate_count;
  const EtlUdfAggregate* const* aggregates;
} EtlUdfLibrary;

/// The entry point that a library defines. What it gives must stay valid for the life of the process.
__attribute__((visibility("default"))) const EtlUdfLibrary* etl_udf_library(void);

static inline int etl_udf_is_null(const EtlUdfColumn* column, size_t index) {
  index &= column->index_mask;
  return column->validity && !(column->validity[index / 64] >> (index % 64) & 1);
}

static inline void etl_udf_set_valid(EtlUdfOutput* output, size_t index) {
  output->validity[index / 64] |= (uint64_t)1 << (index % 64);
}

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-use-using, modernize-deprecated-headers, readability-identifier-naming)
