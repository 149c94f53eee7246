"""Each module has `run(folder)`, which yields `Row`s and leaves out peers that are not installed."""
