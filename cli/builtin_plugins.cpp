#include "cli/builtin_plugins.h"

#include <utility>

#include "cli/missing_plugins.h"
#include "connectors/assert/assert_sink.h"
#include "connectors/console/console.h"
#include "connectors/fake/fake_source.h"
#include "connectors/file/local_file.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/kafka/sink/kafka_sink.h"
#include "connectors/mysql_cdc/mysql_cdc.h"
#include "transforms/plugins.h"
#include "transforms/table_choice.h"

namespace etl {

Registry BuiltinPlugins() {
  Registry registry{
      .sources = {FakeSourcePlugin(), HdfsFileSourcePlugin(), JdbcSourcePlugin(), KafkaSourcePlugin(),
                  LocalFileSourcePlugin(), MySqlCdcPlugin(), S3FileSourcePlugin()},
      .transforms = {ComputePlugin(),     CopyPlugin(),         CsvPlugin(),         DataValidatorPlugin(),
                     FieldMapperPlugin(), FieldRenamePlugin(),  FilterPlugin(),      FilterRowKindPlugin(),
                     GrokPlugin(),        JsonPlugin(),         JsonPathPlugin(),    KeyValuePlugin(),
                     MetadataPlugin(),    RegexExtractPlugin(), ReplacePlugin(),     RowKindExtractorPlugin(),
                     SplitPlugin(),       SqlPlugin(),          TableFilterPlugin(), TableMergePlugin(),
                     TableRenamePlugin()},
      .sinks = {AssertSinkPlugin(), BlackholeSinkPlugin(), ConsoleSinkPlugin(), HdfsFileSinkPlugin(), JdbcSinkPlugin(),
                KafkaSinkPlugin(), LocalFileSinkPlugin(), S3FileSinkPlugin()}};
  for (Plugin<Transform>& transform : registry.transforms) transform = WithTableChoice(std::move(transform));
  registry.missing = SeaTunnelOnlyPlugins();
  return registry;
}

}  // namespace etl
