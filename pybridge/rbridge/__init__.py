"""The Python half of the R bridge: plain values in and out. It needs neither R nor rpy2."""
