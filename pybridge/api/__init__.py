"""The public functions: they check arguments once and call the stages below."""
