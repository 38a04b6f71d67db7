import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.MemoryOffsetBackingStore;

/** Runs Debezium's embedded engine over a stretch of a binlog. Its records stay objects, and are only added up. */
public final class DebeziumDriver extends Driver {
  private static volatile String startOffset;

  private DebeziumEngine<ChangeEvent<SourceRecord, SourceRecord>> engine;
  private CompletableFuture<Void> begun;
  private CompletableFuture<Void> ended;
  private long wanted;
  private long wantedChecksum;
  private long changes;
  private long checksum;

  /** Makes every run begin at the script's place. */
  public static final class FixedStart extends MemoryOffsetBackingStore {
    @Override
    public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> keys) {
      byte[] offset = startOffset.getBytes(StandardCharsets.UTF_8);
      return CompletableFuture.completedFuture(
          keys.stream().collect(Collectors.toMap(key -> key, key -> ByteBuffer.wrap(offset))));
    }

    @Override
    public Set<Map<String, Object>> connectorPartitions(String connector) {
      return Set.of();
    }
  }

  public static void main(String[] arguments) {
    new DebeziumDriver().serve();
  }

  @Override
  void start(Path script) throws Exception {
    var job = new Properties();
    try (var reader = Files.newBufferedReader(script)) {
      job.load(reader);
    }
    startOffset = job.getProperty("bench.offset");
    wanted = Long.parseLong(job.getProperty("bench.changes"));
    wantedChecksum = Long.parseLong(job.getProperty("bench.checksum"));
    changes = checksum = 0;
    var first = begun = new CompletableFuture<>();
    var last = ended = new CompletableFuture<>();
    engine = DebeziumEngine.create(Connect.class).using(job).notifying(this::take).using((success, message, cause) -> {
      var failure = new IllegalStateException(message, cause);
      first.completeExceptionally(failure);
      last.completeExceptionally(failure);
    }).build();
    new Thread(engine).start();
    begun.get();
  }

  private void take(List<ChangeEvent<SourceRecord, SourceRecord>> batch,
      DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer) throws InterruptedException {
    for (var event : batch) {
      var change = (Struct) event.value().value();
      checksum += worth(change.getStruct("after")) - worth(change.getStruct("before"));
      changes++;
    }
    if (batch.isEmpty()) return;
    committer.markProcessed(batch.get(batch.size() - 1));
    committer.markBatchFinished();
    begun.complete(null);
    if (changes >= wanted) ended.complete(null);
  }

  private static long worth(Struct row) {
    if (row == null) return 0;
    return row.getInt64("id") + ((BigDecimal) row.get("total")).unscaledValue().longValue() + row.getString("note").length();
  }

  @Override
  void await() throws Exception {
    ended.get();
    if (checksum != wantedChecksum) throw new IllegalStateException("the changes do not add up to the table");
  }

  @Override
  long recordsRead() throws Exception {
    cancel();
    return changes;
  }

  @Override
  void cancel() throws Exception {
    engine.close();
  }
}
