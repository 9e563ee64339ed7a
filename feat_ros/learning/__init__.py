"""The mathematics of CPO and FEAT. No input or output."""
