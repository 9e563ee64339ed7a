"""The format version of recordings, apart from the libraries that write and read them."""

# Of the topics in a bag. It is on `safety/settings`, whoever records them.
RECORDING_VERSION = 2  # version 1 has neither `safety/period` nor `safety/summary`
