#include "cli/program.h"
#include "engine/checkpoint/remote/mounts.h"

int main(int argc, char** argv) { return etl::Main(argc, argv, etl::checkpoint::MountedFiles()); }
