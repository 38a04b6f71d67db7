# One source feeds two branches: every visit goes to a folder, and the failed ones also to the console.
#
#   etl-engine --config job.yaml -i input=visits.jsonl -i output=out

env:
  job.mode: BATCH

source:
  - plugin_name: LocalFile
    plugin_output: visits
    path: "${input}"
    file_format_type: json
    schema:
      fields:
        at: timestamp
        request:
          path: string
          status: int

transform:
  - plugin_name: Sql
    plugin_input: visits
    plugin_output: flat
    query: select at, lower(request.path) as path, request.status from visits
  - plugin_name: Sql
    plugin_input: flat
    plugin_output: failed
    query: select path, status from flat where status between 400 and 599

sink:
  - plugin_name: LocalFile
    plugin_input: flat
    path: "${output}"
    file_format_type: json
  - plugin_name: Console
    plugin_input: failed
