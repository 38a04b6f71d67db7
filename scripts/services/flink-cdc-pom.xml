<!-- Flink CDC's connector for MySQL. Maven only downloads it, with all that it depends on. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>etl-engine</groupId>
  <artifactId>flink-cdc-service</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-connector-mysql-cdc</artifactId>
      <version>3.6.0-2.2</version>
    </dependency>
  </dependencies>
</project>
