import com.hazelcast.client.config.ClientConfig;
import com.hazelcast.instance.impl.HazelcastInstanceFactory;
import java.nio.file.Path;
import org.apache.seatunnel.common.config.Common;
import org.apache.seatunnel.common.config.DeployMode;
import org.apache.seatunnel.engine.client.SeaTunnelClient;
import org.apache.seatunnel.engine.client.job.ClientJobProxy;
import org.apache.seatunnel.engine.common.config.ConfigProvider;
import org.apache.seatunnel.engine.common.config.JobConfig;
import org.apache.seatunnel.engine.common.config.SeaTunnelConfig;
import org.apache.seatunnel.engine.common.runtime.ExecutionMode;
import org.apache.seatunnel.engine.core.job.JobResult;
import org.apache.seatunnel.engine.core.job.JobStatus;
import org.apache.seatunnel.engine.server.SeaTunnelNodeContext;

/** Runs job files on SeaTunnel's own engine, Zeta, with the server and its client in this JVM, as in its local mode. */
public final class SeaTunnelDriver extends Driver {
  private final SeaTunnelConfig settings = ConfigProvider.locateAndGetSeaTunnelConfig();
  private SeaTunnelClient client;
  private ClientJobProxy job;

  public static void main(String[] arguments) {
    Common.setDeployMode(DeployMode.CLIENT);
    new SeaTunnelDriver().serve();
  }

  @Override
  void start(Path script) throws Exception {
    if (client == null) client = startServer();
    var config = new JobConfig();
    config.setName("bench");
    job = client.createExecutionContext(script.toString(), config, settings).execute();
    while (job.getJobStatus().ordinal() < JobStatus.RUNNING.ordinal()) Thread.sleep(5);
  }

  private SeaTunnelClient startServer() {
    settings.getEngineConfig().setMode(ExecutionMode.LOCAL);
    var server = HazelcastInstanceFactory.newHazelcastInstance(
        settings.getHazelcastConfig(), "bench", new SeaTunnelNodeContext(settings));
    var config = new ClientConfig().setClusterName(settings.getHazelcastConfig().getClusterName());
    config.getNetworkConfig().getAutoDetectionConfig().setEnabled(false);
    config.getNetworkConfig().addAddress("127.0.0.1:" + server.getCluster().getLocalMember().getAddress().getPort());
    return new SeaTunnelClient(config);
  }

  @Override
  void await() {
    JobResult result = job.waitForJobCompleteV2();
    if (result.getStatus() != JobStatus.FINISHED) throw new IllegalStateException(result.getError());
  }

  @Override
  long recordsRead() {
    return client.getJobMetricsSummary(job.getJobId()).getSourceReadCount();
  }

  @Override
  void cancel() {
    job.cancelJob();
    job.waitForJobCompleteV2();
  }
}
