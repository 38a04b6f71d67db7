import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.DataStreamWriter;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.streaming.StreamingQueryProgress;
import org.apache.spark.sql.streaming.Trigger;

/** Runs a Structured Streaming query in local mode. A properties file gives its source, its SQL and its sink. */
public final class SparkDriver extends Driver {
  private final Semaphore startedTasks = new Semaphore(0);
  private SparkSession session;
  private StreamingQuery query;

  public static void main(String[] arguments) {
    new SparkDriver().serve();
  }

  @Override
  void start(Path script) throws Exception {
    var job = new Properties();
    try (var reader = Files.newBufferedReader(script)) {
      job.load(reader);
    }
    if (session == null) session = startSession(job);
    session.readStream().format(job.getProperty("source.format")).options(section(job, "source.option.")).load()
        .createOrReplaceTempView("source");
    var writer = writer(session.sql(job.getProperty("query")), job).options(section(job, "sink.option."));
    if (job.getProperty("mode").equals("BATCH")) {
      writer.trigger(Trigger.AvailableNow());
    } else {
      writer.outputMode("update").trigger(Trigger.RealTime("5 minutes"));  // Rows wait between batches.
    }
    startedTasks.drainPermits();
    query = writer.start();
    while (!startedTasks.tryAcquire(100, TimeUnit.MILLISECONDS)) {
      if (query.awaitTermination(1)) return;
    }
  }

  private SparkSession startSession(Properties job) {
    var builder = SparkSession.builder()
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1");
    section(job, "spark.").forEach((key, value) -> builder.config("spark." + key, value));
    SparkSession started = builder.getOrCreate();
    // By its first task, a query is planned and its code is generated.
    started.sparkContext().addSparkListener(new SparkListener() {
      @Override
      public void onTaskStart(SparkListenerTaskStart task) {
        startedTasks.release();
      }
    });
    return started;
  }

  private static DataStreamWriter<Row> writer(Dataset<Row> rows, Properties job) {
    if (job.getProperty("sink.format").equals("upsert")) {
      var upsert = new Upsert(section(job, "upsert."));
      VoidFunction2<Dataset<Row>, Long> write = (batch, number) -> batch.foreachPartition(upsert);
      return rows.writeStream().foreachBatch(write);
    }
    return rows.selectExpr(job.getProperty("sink.select", "*")).writeStream().format(job.getProperty("sink.format"));
  }

  private static Map<String, String> section(Properties job, String prefix) {
    return job.stringPropertyNames().stream()
        .filter(key -> key.startsWith(prefix))
        .collect(Collectors.toMap(key -> key.substring(prefix.length()), job::getProperty));
  }

  @Override
  void await() throws Exception {
    query.awaitTermination();
  }

  @Override
  long recordsRead() {
    return Arrays.stream(query.recentProgress()).mapToLong(StreamingQueryProgress::numInputRows).sum();
  }

  @Override
  void cancel() throws Exception {
    query.stop();
  }
}
