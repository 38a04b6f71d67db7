import java.sql.DriverManager;
import java.util.Iterator;
import java.util.Map;
import org.apache.spark.api.java.function.ForeachPartitionFunction;
import org.apache.spark.sql.Row;

/** Sends rows of strings through a prepared statement in batches, since Spark's JDBC writer cannot upsert. */
record Upsert(Map<String, String> options) implements ForeachPartitionFunction<Row> {
  @Override
  public void call(Iterator<Row> rows) throws Exception {
    int batchRows = Integer.parseInt(options.get("rows"));
    try (var connection = DriverManager.getConnection(options.get("url"), options.get("user"), options.get("password"));
        var statement = connection.prepareStatement(options.get("statement"))) {
      connection.setAutoCommit(false);
      while (rows.hasNext()) {
        for (int count = 0; count < batchRows && rows.hasNext(); count++) {
          Row row = rows.next();
          for (int column = 0; column < row.size(); column++) statement.setString(column + 1, row.getString(column));
          statement.addBatch();
        }
        statement.executeBatch();
        connection.commit();
      }
    }
  }
}
