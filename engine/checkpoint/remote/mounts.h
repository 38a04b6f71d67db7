#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/job_error.h"
#include "config/node.h"
#include "config/options_doc.h"
#include "engine/io/file_system.h"

namespace etl::checkpoint {

/// The files of this machine, and those of the checkpoint folders in stores that this process has mounted.
FileSystem& MountedFiles();
/// The same, with `local` for this machine.
std::unique_ptr<FileSystem> WithMounts(FileSystem& local);

/// If the job's `env` puts its checkpoint folder in a store, mounts that and returns its path. Connects to nothing.
/// Throws JobError.
std::optional<std::string> MountFolderOfJob(const Node& env, Warnings& warnings);

/// Of `env.checkpoint.storage`.
OptionsDoc StorageOptionsDoc();

/// Whether a process seems to hold the lease on a mounted folder.
bool IsLeased(const std::string& folder);

/// Throws RunError if another process has taken over the mounted folder that `path` is in. A target knows nothing of
/// leases, so call it just before a step that could harm that process. Does nothing for a path on this machine.
void ConfirmLease(const std::string& path);

/// Stands for the last lease that this process had on the folder; 0 for none. A process that executes itself again
/// passes it on to RecallLeaseTerm, or else it would take the job back from one that has replaced it.
int64_t LeaseTerm(const std::string& folder);
void RecallLeaseTerm(const std::string& folder, int64_t term);

/// Has the handler called, on any thread, if this process loses the lease that it holds on the folder. A local folder's
/// lock is never lost.
void OnLossOfLease(const std::string& folder, std::function<void(const std::exception_ptr& cause)> handler);

}  // namespace etl::checkpoint
