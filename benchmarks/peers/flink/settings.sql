SET 'parallelism.default' = '${lanes}';
SET 'pipeline.object-reuse' = 'true';
SET 'execution.checkpointing.interval' = '${interval} ms';
SET 'execution.checkpointing.dir' = 'file://${folder}/checkpoints';
SET 'restart-strategy.type' = 'none';
SET 'table.local-time-zone' = 'UTC';

-- The cluster takes these from the first script of a process.
SET 'taskmanager.memory.network.min' = '${network_memory}';
SET 'taskmanager.memory.network.max' = '${network_memory}';
