import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;

/** Runs jobs one after another in one JVM, by the commands that engines.py describes. */
abstract class Driver {
  /** Returns when the job is planned, compiled and deployed, and begins to read. */
  abstract void start(Path script) throws Exception;

  /** Returns when the job has ended by itself, and its output is committed. */
  abstract void await() throws Exception;

  /** The records that the job has read. It has ended. */
  abstract long recordsRead() throws Exception;

  abstract void cancel() throws Exception;

  /** Ends the JVM, whose other threads would keep it alive, at the end of the commands or at a failure. */
  final void serve() {
    try (var commands = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = commands.readLine()) != null; ) {
        System.out.println("answer " + obey(line.split(" ", 2)));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  private long obey(String[] command) throws Exception {
    switch (command[0]) {
      case "start" -> start(Path.of(command[1]));
      case "await" -> await();
      case "cancel" -> cancel();
      case "count" -> {
        return recordsRead();
      }
      default -> throw new IllegalArgumentException("there is no command " + command[0]);
    }
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionTime)
        .sum();
  }
}
