#include "cli/program.h"

int main(int argc, char** argv) { return etl::Main(argc, argv, etl::LocalFileSystem()); }
