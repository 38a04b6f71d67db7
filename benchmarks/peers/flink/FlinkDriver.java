import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.minicluster.MiniClusterJobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Runs any SQL script that submits one job, on a cluster inside this JVM. A statement ends with a semicolon at the end
 * of a line, a comment has a line of its own, and each SET holds for the whole script.
 */
public final class FlinkDriver extends Driver {
  private static final Pattern SET = Pattern.compile("(?i)SET\\s+'(.*)'\\s*=\\s*'(.*)'");
  private static final ClassLoader LOADER = FlinkDriver.class.getClassLoader();

  private MiniCluster cluster;
  private JobID job;

  public static void main(String[] arguments) {
    new FlinkDriver().serve();
  }

  @Override
  void start(Path script) throws Exception {
    var settings = new Configuration();
    List<String> statements = new ArrayList<>();
    for (String statement : Files.readString(script).replaceAll("(?m)^\\s*--.*$", "").split("(?m);\\s*$")) {
      Matcher set = SET.matcher(statement.strip());
      if (set.matches()) {
        settings.setString(set.group(1), set.group(2));
      } else if (!statement.isBlank()) {
        statements.add(statement);
      }
    }
    if (cluster == null) cluster = startCluster(new Configuration(settings));

    var streams = new StreamExecutionEnvironment(settings) {
      @Override
      public JobClient executeAsync(StreamGraph graph) throws Exception {
        job = cluster.submitJob(graph.getJobGraph()).get().getJobID();
        return new MiniClusterJobClient(job, cluster, LOADER, MiniClusterJobClient.JobFinalizationBehavior.NOTHING);
      }
    };
    var tables = StreamTableEnvironment.create(
        streams, EnvironmentSettings.newInstance().withConfiguration(settings).build());
    statements.forEach(tables::executeSql);
    while (!isReading(cluster.getExecutionGraph(job).get())) Thread.sleep(5);
  }

  private static MiniCluster startCluster(Configuration settings) throws Exception {
    for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
        "taskmanager.host", "taskmanager.bind-host")) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");
    var cluster = new MiniCluster(
        new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(4).build());
    cluster.start();
    return cluster;
  }

  /** A task compiles its generated code before it is RUNNING. */
  private static boolean isReading(AccessExecutionGraph graph) {
    for (var task : graph.getAllExecutionVertices()) {
      if (task.getExecutionState() != ExecutionState.RUNNING && !task.getExecutionState().isTerminal()) return false;
    }
    return graph.getAllExecutionVertices().iterator().hasNext() || graph.getState().isTerminalState();
  }

  @Override
  void await() throws Exception {
    cluster.requestJobResult(job).get().toJobExecutionResult(LOADER);
  }

  @Override
  long recordsRead() throws Exception {
    long records = 0;
    for (var vertex : cluster.getArchivedExecutionGraph(job).get().getVerticesTopologically()) {
      if (!vertex.getName().startsWith("Source")) continue;
      for (var task : vertex.getTaskVertices()) {
        records += task.getCurrentExecutionAttempt().getIOMetrics().getNumRecordsIn();
      }
    }
    return records;
  }

  @Override
  void cancel() throws Exception {
    cluster.cancelJob(job).get();
    cluster.requestJobResult(job).get();
  }
}
