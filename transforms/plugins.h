#pragma once

#include <string>

#include "engine/plugin/registry.h"

namespace etl {

Plugin<Transform> ComputePlugin();
Plugin<Transform> CopyPlugin();
Plugin<Transform> CsvPlugin();
Plugin<Transform> DataValidatorPlugin();
Plugin<Transform> FieldMapperPlugin();
Plugin<Transform> FieldRenamePlugin();
Plugin<Transform> FilterPlugin();
Plugin<Transform> FilterRowKindPlugin();
Plugin<Transform> GrokPlugin();
Plugin<Transform> JsonPlugin();
Plugin<Transform> JsonPathPlugin();
Plugin<Transform> KeyValuePlugin();
Plugin<Transform> MetadataPlugin();
Plugin<Transform> RegexExtractPlugin();
Plugin<Transform> ReplacePlugin();
Plugin<Transform> RowKindExtractorPlugin();
Plugin<Transform> SplitPlugin();
Plugin<Transform> SqlPlugin();
Plugin<Transform> TableFilterPlugin();
Plugin<Transform> TableMergePlugin();
Plugin<Transform> TableRenamePlugin();

/// The built-in SQL functions as a Markdown table.
std::string RenderFunctionReference();

}  // namespace etl
