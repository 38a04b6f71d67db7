find_package(absl REQUIRED)
find_package(CURL REQUIRED)
find_package(EXPAT REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(binary_codecs REQUIRED IMPORTED_TARGET libzstd protobuf snappy)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)

# The static RocksDB, if there is one: loading the shared one would slow every start, though few jobs use it.
find_library(ETL_ROCKSDB NAMES librocksdb.a rocksdb REQUIRED)
add_library(etl_rocksdb UNKNOWN IMPORTED GLOBAL)
set_target_properties(etl_rocksdb PROPERTIES IMPORTED_LOCATION ${ETL_ROCKSDB} INTERFACE_LINK_LIBRARIES "bz2;lz4;snappy;z;zstd")

etl_add_library(
  etl_engine
  SOURCES checkpoint/folder.cpp
          checkpoint/format.cpp
          checkpoint/remote/held_files.cpp
          checkpoint/remote/index_log.cpp
          checkpoint/remote/lease.cpp
          checkpoint/remote/leased_folder.cpp
          checkpoint/remote/mounts.cpp
          checkpoint/resume.cpp
          checkpoint/store.cpp
          data/batch.cpp
          data/column.cpp
          data/column_builder.cpp
          data/decimal.cpp
          data/name_pattern.cpp
          data/number_text.cpp
          data/origin.cpp
          data/schema_reader.cpp
          data/table.cpp
          data/temporal.cpp
          data/text.cpp
          data/type.cpp
          data/value_text.cpp
          exactly_once/channel.cpp
          exactly_once/committer.cpp
          exactly_once/shared_transactions.cpp
          exactly_once/spool_folder.cpp
          exactly_once/spooling_writer.cpp
          exactly_once/transactions.cpp
          formats/binary/avro_reader.cpp
          formats/binary/avro_schema.cpp
          formats/binary/avro_writer.cpp
          formats/binary/containers.cpp
          formats/binary/formats.cpp
          formats/binary/framing.cpp
          formats/binary/json_tree.cpp
          formats/binary/proto_reader.cpp
          formats/binary/proto_schema.cpp
          formats/binary/proto_writer.cpp
          formats/binary/registry.cpp
          formats/binary/scalar.cpp
          formats/binary/wire.cpp
          formats/catalog.cpp
          formats/changes/connect_output.cpp
          formats/changes/connect_types.cpp
          formats/changes/input.cpp
          formats/changes/output.cpp
          formats/changes/value_rules.cpp
          formats/charset.cpp
          formats/delimited/decoder.cpp
          formats/delimited/encoder.cpp
          formats/delimited/field_parser.cpp
          formats/delimited/field_splitter.cpp
          formats/delimited/options.cpp
          formats/delimited/time_layout.cpp
          formats/exact_values.cpp
          formats/json_census.cpp
          formats/json_converter.cpp
          formats/json_decoder.cpp
          formats/json_document.cpp
          formats/json_encoder.cpp
          formats/json_format.cpp
          formats/json_lexer.cpp
          formats/json_literal.cpp
          formats/json_path.cpp
          formats/json_path_evaluator.cpp
          io/file_system.cpp
          io/remote/files.cpp
          io/remote/hdfs_settings.cpp
          io/remote/http.cpp
          io/remote/options.cpp
          io/remote/patience.cpp
          io/remote/reader.cpp
          io/remote/s3.cpp
          io/remote/s3_client.cpp
          io/remote/s3_settings.cpp
          io/remote/scratch.cpp
          io/remote/url.cpp
          io/remote/web_hdfs.cpp
          io/remote/xml.cpp
          log.cpp
          plan/dead_letter_rules.cpp
          plan/plan.cpp
          plan/sharing_rules.cpp
          plan/table_flow.cpp
          plan/time_field.cpp
          plan/reference_rules.cpp
          plan/resumed_plan.cpp
          plugin/function.cpp
          plugin/placeholders.cpp
          replay/known_fields.cpp
          replay/letter_set.cpp
          replay/replay_checkpoint.cpp
          replay/replay_plan.cpp
          replay/router.cpp
          replay/survey.cpp
          runtime/control.cpp
          runtime/coordinator.cpp
          runtime/dataflow.cpp
          runtime/dead_letter_table.cpp
          runtime/dead_letters.cpp
          runtime/errands.cpp
          runtime/exchange.cpp
          runtime/group_run.cpp
          runtime/job.cpp
          runtime/ledger.cpp
          runtime/read_pacer.cpp
          runtime/reject_policy.cpp
          runtime/worker.cpp
          runtime/chain.cpp
          runtime/job_state.cpp
          runtime/keyed_sender.cpp
          runtime/lane.cpp
          runtime/study.cpp
          runtime/waiting_room.cpp
          runtime/operator_host.cpp
          spool/batch_codec.cpp
          spool/spool.cpp
          metrics/figures.cpp
          metrics/monitor.cpp
          metrics/progress.cpp
          metrics/timer.cpp
          metrics/value_bytes.cpp
          terminal/row_table.cpp
          terminal/screen.cpp
          terminal/source_excerpt.cpp
          plugin/probing.cpp
          terminal/live_line.cpp
          state/budget.cpp
          state/hash_entries.cpp
          state/key_group.cpp
          state/log_file.cpp
          state/sorted_entries.cpp
          state/store.cpp
          state/table.cpp
          state/codec.cpp
          state/spill.cpp
          state/spill_folder.cpp
          runtime/watermark_tracker.cpp
          runtime/sender_times.cpp
          output/additions.cpp
          output/materializer.cpp
          output/rules.cpp
          output/updates.cpp
          output/upserts.cpp
          output/whole_result.cpp
          output/worker_parts.cpp
          formats/json_predictor.cpp
          formats/json_scalar.cpp
          formats/json_shapes.cpp
          state/sorted_page.cpp
  PUBLIC etl_config absl::strings Threads::Threads
  PRIVATE absl::time ICU::uc simdjson::simdjson spdlog::spdlog ZLIB::ZLIB EXPAT::EXPAT OpenSSL::Crypto
          CURL::libcurl PkgConfig::binary_codecs PkgConfig::PCRE2 absl::btree absl::flat_hash_set etl_rocksdb)
etl_compile_by_folder(etl_engine)
