#include "cli/program.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <exception>
#include <functional>
#include <string>
#include <utility>

#include "cli/catalog/commands.h"
#include "cli/check_command.h"
#include "cli/convert_command.h"
#include "cli/diagnostics.h"
#include "cli/flink_command.h"
#include "cli/infer/infer_command.h"
#include "cli/new_udf/new_udf_command.h"
#include "cli/preview/commands.h"
#include "cli/replay_command.h"
#include "cli/rewind_command.h"
#include "cli/run_command.h"
#include "cli/show_command.h"
#include "cli/testing/test_command.h"
#include "config/job_error.h"
#include "engine/data/text.h"
#include "engine/log.h"
#include "engine/log_format.h"

namespace etl {
namespace {

/// Each value is taken whole: CLI11 would otherwise split it at brackets, and take the next words too.
CLI::Option* AddRepeated(CLI::App& app, const char* names, std::vector<std::string>& values, const char* description) {
  return app
      .add_option_function<std::string>(
          names, [&](const std::string& value) { values.push_back(value); }, description)
      ->trigger_on_parse();
}

/// A whole number from 1 to `most`.
void AddCount(CLI::App& app, const char* name, int64_t& count, int64_t most, const char* description) {
  const auto set = [name, &count, most](const std::string& text) {
    if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= most) return;
    throw CLI::ValidationError(name, fmt::format("it takes a whole number from 1 to {}", most));
  };
  app.add_option_function<std::string>(name, set, description)->option_text("N");
}

void DeclareUdfFolders(CLI::App& app, JobArguments& arguments) {
  AddRepeated(app, "--lib", arguments.udf_folders, "A further folder of UDF libraries; may be repeated")
      ->option_text("FOLDER")
      ->check(CLI::ExistingDirectory);
}

void DeclareJobOptions(CLI::App& app, JobArguments& arguments) {
  app.add_option("-c,--config", arguments.job_file, "The job: HOCON, YAML, JSON, SQL or an InLong group")
      ->option_text("FILE");
  AddRepeated(app, "-i,--variable", arguments.variables, "A value for ${KEY} in the job; may be repeated")
      ->option_text("KEY=VALUE");
  AddRepeated(app, "--secrets", arguments.secret_folders,
              "A folder with a file for each secret ${NAME}; may be repeated")
      ->option_text("FOLDER")
      ->check(CLI::ExistingDirectory);
  AddRepeated(app, "--secret-env", arguments.secret_env,
              "Let the environment fill ${NAME} inside strings too, as a secret; may be repeated")
      ->option_text("NAME");
  app.add_option_function<std::string>(
         "-n,--name",
         [&](const std::string& name) {
           if (name.empty()) throw CLI::ValidationError("--name", "the name is empty");
           arguments.name = name;
         },
         "The job's name, which also names its checkpoint folder")
      ->option_text("NAME");
  app.add_flag("--strict", arguments.strict, "Make warnings about the job errors");
  DeclareUdfFolders(app, arguments);
  AddRepeated(app, "--embedded-kafka", arguments.embedded_topics,
              "Load a file's lines into a Kafka cluster inside this process, and read from that; may be repeated")
      ->option_text("TOPIC=FILE");
  app.add_option_function<std::string>(
         "--log-format",
         [](const std::string& name) {
           SetLogFormat(EqualsIgnoringCase(name, "json") ? LogFormat::kJson : LogFormat::kText);
         },
         "With json, each line of the log is one object")
      ->option_text("text|json")
      ->check(CLI::IsMember({"text", "json"}, CLI::ignore_case));
  app.add_option("-m,--master,-e,--deploy-mode", "Accepted as in SeaTunnel; jobs always run in this process")
      ->option_text("local")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->check(CLI::IsMember({"local"}, CLI::ignore_case));
}

void DeclareWatchOptions(CLI::App& app, WatchArguments& arguments) {
  app.add_option("--progress-interval", arguments.progress_seconds,
                 "Between lines of progress in the log, by default 30; with 0, not even a terminal shows any")
      ->option_text("SECONDS");
  app.add_option_function<std::string>(
         "--summary", [&](const std::string& path) { arguments.summary_file = path; },
         "Write the run's counts there as JSON, also if it fails")
      ->option_text("FILE");
  app.add_option_function<std::string>(
         "--http", [&](const std::string& address) { arguments.http_address = address; },
         "Serve a status page, /metrics and health checks; without a host, on loopback")
      ->option_text("[HOST:]PORT");
}

void DeclareJavaOptions(CLI::App& app, FlinkArguments& arguments) {
  AddRepeated(app, "--java-udf", arguments.java_udfs, "On Flink, this class stands for the UDF; may be repeated")
      ->option_text("NAME=CLASS");
  AddRepeated(app, "--jar", arguments.jars, "A jar with such classes, as the gateway finds it; may be repeated")
      ->option_text("URI");
}

void DeclareFlinkOptions(CLI::App& app, std::string& engine, FlinkArguments& arguments) {
  app.add_option("--engine", engine, "With flink, the job runs on a cluster of Apache Flink")
      ->option_text("local|flink")
      ->transform(CLI::IsMember({"local", "flink"}, CLI::ignore_case));
  app.add_option("--gateway", arguments.gateway, "The address of Flink's SQL Gateway")->option_text("URL");
  app.add_option("--savepoint-dir", arguments.savepoint_folder, "Where Flink puts the savepoint of a stop")
      ->option_text("URI");
  app.add_option("--from-savepoint", arguments.savepoint, "The savepoint from which Flink starts the job")
      ->option_text("URI");
  DeclareJavaOptions(app, arguments);
}

void DeclareRewindOptions(CLI::App& app, RewindArguments& arguments) {
  app.add_flag("--to-earliest", arguments.earliest, "To the first record that the input still has");
  app.add_flag("--to-latest", arguments.latest, "To the input's present end");
  app.add_option("--to-time", arguments.time, "To a time: ISO 8601 with its zone, or milliseconds since 1970")
      ->option_text("TIME");
  AddRepeated(app, "--to-offset", arguments.offsets, "Move one split, such as orders-2=17; may be repeated")
      ->option_text("SPLIT=NUMBER");
  const auto set_epoch = [&](const std::string& text) {  // CLI11 would read 010 as octal.
    if (!absl::SimpleAtoi(text, &arguments.epoch.emplace())) {
      throw CLI::ValidationError("--to-epoch", "it takes a number; `checkpoint show` lists the retained epochs");
    }
  };
  app.add_option_function<std::string>("--to-epoch", set_epoch, "To a retained epoch; 0 is the job's first start")
      ->option_text("N");
  app.add_option("--source", arguments.source, "Move only this source")->option_text("NAME");
  app.add_flag("--abandon-pending", arguments.abandon_pending,
               "Give up rows of the last epoch that cannot be committed");
  app.add_flag("--drop-state", arguments.drop_state, "Forget the state of the job's queries");
  app.add_flag("--keep-state", arguments.keep_state, "Go on with the present state, as far as it fits the job");
  app.add_flag("--replay", arguments.replay, "Move the checkpoint of the job's replays, with --to-epoch");
  app.add_flag("--dry-run", arguments.dry_run, "Only say what would be repeated or skipped");
  app.add_flag("-y,--yes", arguments.yes, "Do it without asking");
}

/// Reads the command line, and runs the command that it names.
class CommandLine {
 public:
  explicit CommandLine(FileSystem& files) : files_(files) {
    app_.set_version_flag("--version", "etl-engine " ETL_VERSION);
    app_.footer("Exit status: 0 success, 1 a failure while running, 2 a wrong job or command line.");
    app_.get_formatter()->column_width(36);
    app_.allow_extras();
    app_.require_subcommand(0, 1);
    DeclareJobOptions(app_, job_);
    DeclareWatchOptions(app_, watch_);
    app_.add_flag("--check", check_, "Check the job, print its guarantees and whether it can resume, and exit");
    app_.add_flag("--connect", connect_, "With --check: also try servers, logins, topics, tables and folders");
    DeclareFlinkOptions(app_, engine_, flink_);
    AddPreviewCommands();
    AddCatalogCommands();
    AddCheckpointCommands();
    AddReplayCommand();
    AddNewUdfCommand();
    AddTestCommand();
    AddInferCommand();
    AddConvertCommand();
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      Validate();
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kSuccess : kJobIsWrong;
    }
    if (command_) return command_();
    if (engine_ == "flink") return RunOnFlinkCommand(job_, flink_, check_);
    return check_ ? CheckCommand(job_, connect_, files_) : RunCommand(job_, watch_, files_);
  }

 private:
  /// Declares a subcommand that takes the job's options. Returns it, for options of its own.
  CLI::App& AddCommand(CLI::App& parent, const char* name, const char* description, std::function<ExitStatus()> run) {
    CLI::App& command = *parent.add_subcommand(name, description);
    DeclareJobOptions(command, job_);
    command.callback([this, run = std::move(run)] { command_ = run; });
    return command;
  }

  /// Declares a subcommand that is not about a job.
  CLI::App& AddCommandWithoutJob(const char* name, const char* description, std::function<ExitStatus()> run) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.callback([this, run = std::move(run)] {
      command_ = run;
      needs_job_ = false;
    });
    return command;
  }

  void AddCheckpointCommands() {
    CLI::App& group = *app_.add_subcommand("checkpoint", "Show or move a job's checkpoint")->require_subcommand(1);
    CLI::App& show = AddCommand(group, "show", "Show positions, lag and the ledger",
                                [this] { return ShowCommand(job_, show_, files_); });
    show.add_flag("--json", show_.json, "As one JSON object");
    show.add_flag("--replay", show_.replay, "Show the checkpoint of the job's replays");
    DeclareRewindOptions(AddCommand(group, "rewind", "Move a stopped job to other positions in its input",
                                    [this] { return RewindCommand(job_, rewind_, files_); }),
                         rewind_);
  }

  void AddPreviewCommands() {
    CLI::App& preview = AddCommand(app_, "preview", "Show the first rows after each step; writes and commits nothing",
                                   [this] { return PreviewCommand(job_, preview_); });
    AddCount(preview, "--rows", preview_.rows, 10'000, "How many rows to show of each step; by default 10");
    preview.add_option("--step", preview_.step, "Show only this step, by its name, its output table or its plugin")
        ->option_text("NAME");
    AddCount(preview, "--max-records", preview_.max_records, INT64_MAX,
             "Read no more of a source's table than this; by default 100000");
    AddCount(preview, "--max-seconds", preview_.max_seconds, 86'400, "Read for no longer than this; by default 5");
    CLI::App& explain = AddCommand(app_, "explain", "Print the job's plan with its schemas", [this] {
      return explain_.format == "flink-sql" ? PrintFlinkSqlCommand(job_, flink_) : ExplainCommand(job_, explain_);
    });
    explain.add_option("--format", explain_.format, "Text for a terminal, a Mermaid diagram, or the job as Flink SQL")
        ->option_text("text|mermaid|flink-sql")
        ->transform(CLI::IsMember({"text", "mermaid", "flink-sql"}, CLI::ignore_case));
    DeclareJavaOptions(explain, flink_);
  }

  void AddCatalogCommands() {
    CLI::App& list = AddCommandWithoutJob("list", "List the plugins, formats and SQL functions",
                                          [this] { return ListCommand(job_, subject_); });
    list.add_option("KIND", subject_, "sources, transforms, sinks, formats or functions; by default all")
        ->option_text(" ");
    CLI::App& describe = AddCommandWithoutJob("describe", "Show a plugin, an option, a format or a SQL function",
                                              [this] { return DescribeCommand(job_, subject_); });
    describe.add_option("NAME", subject_, "Such as Kafka, Kafka.start_mode, env, csv or LPAD")
        ->option_text(" ")
        ->required();
    for (CLI::App* command : {&list, &describe}) {
      DeclareUdfFolders(*command, job_);
      command->add_option("-c,--config", job_.job_file, "A job, for the UDFs in the lib/ folder beside it")
          ->option_text("FILE")
          ->check(CLI::ExistingFile);
    }
    AddCommandWithoutJob("json-schema", "Print a JSON Schema of YAML and JSON jobs, for editors", JsonSchemaCommand);
  }

  void AddInferCommand() {
    CLI::App& infer = AddCommandWithoutJob("infer", "Sample a topic or a file, and print a job that reads it",
                                           [this] { return InferCommand(infer_); });
    CLI::Option* path = infer.add_option("PATH", infer_.path, "A file or a folder of JSON Lines, CSV or TSV");
    path->option_text(" ");
    CLI::Option* brokers = infer.add_option("--brokers", infer_.brokers, "Kafka's bootstrap servers");
    CLI::Option* topic = infer.add_option("--topic", infer_.topic, "A topic of JSON records");
    brokers->option_text("HOST:PORT")->needs(topic)->excludes(path);
    topic->option_text("NAME")->needs(brokers);
    infer.add_option("--kafka-config", infer_.kafka_config, "A client properties file with the security settings")
        ->option_text("FILE")
        ->needs(brokers);
    infer.add_option("--encoding", infer_.encoding, "The charset of the files; by default UTF-8")
        ->option_text("NAME")
        ->needs(path);
    infer.add_option("--sample", infer_.sample, "How many records to look at; by default 10000")
        ->option_text("N")
        ->check(CLI::Range(1, 1'000'000));
  }

  void AddConvertCommand() {
    AddCommand(app_, "convert", "Print a job of any language as HOCON or YAML",
               [this] { return ConvertCommand(job_, language_); })
        .add_option("--to", language_, "By default hocon")
        ->option_text("hocon|yaml")
        ->transform(CLI::IsMember({"hocon", "yaml"}, CLI::ignore_case));
  }

  void AddReplayCommand() {
    CLI::App& replay = AddCommand(app_, "replay", "Send the job's dead letters through it again, each once",
                                  [this] { return ReplayCommand(job_, replay_, watch_, files_); });
    DeclareWatchOptions(replay, watch_);
    replay.add_flag("--dry-run,--check", replay_.dry_run, "Say what is waiting, by stage and cause, and write nothing");
    replay.add_flag("--afresh", replay_.afresh, "Replay although the job's checkpoint folder is missing");
    AddRepeated(replay, "--stage", replay_.stages, "Replay only what this step rejected; may be repeated")
        ->option_text("STEP");
    AddRepeated(replay, "--rename", replay_.renames, "The letters' step OLD is the job's step NEW; may be repeated")
        ->option_text("OLD=NEW");
  }

  void AddNewUdfCommand() {
    CLI::App& command = AddCommandWithoutJob("new-udf", "Write a C++ project for a SQL function of your own",
                                             [this] { return NewUdfCommand(new_udf_, files_); });
    command.add_option("NAME", new_udf_.name, "The function's name in SQL")->option_text(" ")->required();
    command.add_option("FOLDER", new_udf_.folder, "Where the project goes; by default, NAME")->option_text(" ");
  }

  void AddTestCommand() {
    CLI::App& test =
        AddCommand(app_, "test", "Run the job on the files under tests/, and compare its rows; needs no server",
                   [this] { return TestCommand(job_, test_, files_); });
    test.add_option("CASE", test_.cases, "The names or folders of the cases to run; by default all")
        ->option_text("...");
    test.add_flag("--update", test_.update, "Write the rows that the job gives as the expected ones");
    test.add_option("--junit", test_.junit_file, "Also write the results as JUnit XML")->option_text("FILE");
  }

  void Validate() const {
    for (const std::string& word : app_.remaining()) {
      for (const char* command : {"checkpoint show", "checkpoint rewind", "replay"}) {
        const std::string_view words = command;
        if (!command_ && EqualsIgnoringCase(word, words.substr(words.find(' ') + 1))) {
          throw CLI::ValidationError(fmt::format("did you mean `etl-engine {}`?", words));
        }
      }
    }
    // Stray words are counted and not echoed: one may be the rest of a password that lacked its quotes.
    for (const std::string& word : app_.remaining(/*recurse=*/true)) {
      if (word.starts_with("-")) throw CLI::ExtrasError({word.substr(0, word.find('='))});
    }
    if (app_.remaining_size(/*recurse=*/true) > 0) {
      throw CLI::ValidationError(
          "an argument belongs to no option; give each variable its own -i, and quote values with spaces");
    }
    if (needs_job_ && job_.job_file.empty()) throw CLI::RequiredError("--config");
    if (connect_ && !check_)
      throw CLI::ValidationError("--connect", "it goes only with --check; write --check --connect");
    if (check_ || (command_ && !app_.got_subcommand("replay"))) {
      if (watch_.summary_file) throw CLI::ValidationError("--summary", "only a run or a replay has one");
      if (watch_.http_address) throw CLI::ValidationError("--http", "only a run or a replay is served");
    }
    if (check_ && command_) throw CLI::ValidationError("--check", "it does not go with a subcommand");
    ValidateFlinkOptions();
  }

  void ValidateFlinkOptions() const {
    if (engine_ == "flink" && command_) throw CLI::ValidationError("--engine", "it does not go with a subcommand");
    for (const char* option : {"--gateway", "--savepoint-dir", "--from-savepoint", "--java-udf", "--jar"}) {
      if (engine_ != "flink" && app_.count(option) > 0) throw CLI::ValidationError(option, "it needs --engine flink");
    }
    for (const char* option : {"--connect", "--summary", "--http"}) {
      if (engine_ == "flink" && app_.count(option) > 0)
        throw CLI::ValidationError(option, "it is not for a job on Flink");
    }
  }

  FileSystem& files_;
  CLI::App app_{"Runs a SeaTunnel job file: a streaming ETL engine in one binary.", "etl-engine"};
  JobArguments job_;
  bool check_ = false;
  bool connect_ = false;
  std::string engine_;
  FlinkArguments flink_;
  PreviewArguments preview_;
  ExplainArguments explain_;
  std::string subject_;   // Of list or describe.
  std::string language_;  // Of convert.
  ShowArguments show_;
  RewindArguments rewind_;
  ReplayArguments replay_;
  NewUdfArguments new_udf_;
  InferArguments infer_;
  bool needs_job_ = true;
  WatchArguments watch_;
  TestArguments test_;
  std::function<ExitStatus()> command_;  // Set if the command line names a subcommand.
};

/// Batches are freed about as fast as they are made. By default glibc would hand that memory back to the kernel, and
/// fault it in again, for every batch.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

/// The next file or socket would take the number of a closed standard stream, and receive the log or the rows. So each
/// gets a stand-in, to which writing fails as before.
void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int Main(int argc, char** argv, FileSystem& files) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe or socket is an error like any other.
  ReserveStandardStreams();
  KeepFreedMemory();
  try {
    return CommandLine(files).Run(argc, argv);
  } catch (const JobError& error) {
    LogJobError(error);
    return kJobIsWrong;
  } catch (const std::exception& error) {
    Log(LogLevel::kError, error.what());
    return kRunFailed;
  }
}

}  // namespace etl
