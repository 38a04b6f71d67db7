find_package(absl REQUIRED)
pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=2.0.2)

etl_add_library(
  etl_kafka
  SOURCES client.cpp
          client_settings.cpp
          cluster.cpp
          cursor.cpp
          embedded_cluster.cpp
          fetcher.cpp
          group/member.cpp
          group/seat.cpp
          jaas.cpp
          kafka_source.cpp
          kept_message.cpp
          lane_reader.cpp
          message_columns.cpp
          message_decoder.cpp
          mock_cluster.cpp
          partition_tracker.cpp
          security_settings.cpp
          seek.cpp
          sink/failure.cpp
          sink/kafka_sink.cpp
          sink/markers.cpp
          sink/message_layout.cpp
          sink/producer.cpp
          sink/record_encoder.cpp
          sink/settings.cpp
          sink/shared_topic.cpp
          sink/topic_admin.cpp
          sink/topic_scan.cpp
          sink/transactional_topic.cpp
          source_settings.cpp
          source_table.cpp
          subscription.cpp
          probe.cpp
  PUBLIC etl_engine PkgConfig::RDKAFKA
  PRIVATE absl::cleanup etl_tls)
