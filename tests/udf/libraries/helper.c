// A library without the entry point.

int helper_factor(void) { return 3; }
