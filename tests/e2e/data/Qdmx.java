import java.util.Map;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;

/** The example UDF, for Flink. */
public class Qdmx extends ScalarFunction {
  public String eval(@DataTypeHint("ROW<m MAP<STRING, STRING>>") Row row, String key) {
    Map<String, String> map = row == null ? null : row.getFieldAs(0);
    if (map == null) return null;
    for (Map.Entry<String, String> entry : map.entrySet()) {
      if (entry.getKey().equalsIgnoreCase(key)) return entry.getValue() == null ? "" : entry.getValue();
    }
    return null;
  }
}
