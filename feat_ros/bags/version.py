"""The format version of recordings, apart from the libraries that write and read them."""

RECORDING_VERSION = 1  # of the topics in a bag; it is on `safety/settings`, whoever records them
